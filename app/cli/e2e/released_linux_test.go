package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// releasedProgram, if set, is a build of the release. The TestReleased tests
// then run it, and write what it does to the lists in testdata/released.
// Otherwise the current program must do all that is listed, and may do more.
var releasedProgram = os.Getenv("PARALLEL_CC_TEST_RELEASED")

func withRelease(t *testing.T, test func(*world)) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.program = cmp.Or(releasedProgram, w.program)
		test(w)
	})
}

func releasedFile(name string) string { return filepath.Join("testdata", "released", name) }

func (w *world) releasedList(name string) []string {
	data, err := os.ReadFile(releasedFile(name))
	w.is.NoErr(err)
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

// keepsReleased fails for each line of a list that is not among the facts.
func (w *world) keepsReleased(name string, facts []string) {
	w.Helper()
	if releasedProgram != "" {
		slices.Sort(facts)
		w.is.NoErr(os.WriteFile(releasedFile(name), []byte(strings.Join(slices.Compact(facts), "\n")+"\n"), 0o644))
	}
	for _, line := range w.releasedList(name) {
		if !slices.Contains(facts, line) {
			w.Errorf("this was released, and no longer holds (%s): %s", releasedFile(name), line)
		}
	}
}

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
	helpFlag    = regexp.MustCompile(`(?m)^  (--[a-z0-9-]+)( [A-Z])?`)
)

// helpLines lists a command, its flags and its subcommands, as its help shows them.
func (w *world) helpLines(command string) []string {
	help := w.ok(append(strings.Fields(command), "--help")...)
	lines := []string{command + " --help"}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		line := command + " --help " + flag[1]
		if flag[2] != "" {
			// The dash makes this an unknown flag if the one before it stops taking a value.
			line += " -VALUE"
		}
		lines = append(lines, line)
	}
	_, commands, _ := strings.Cut(help, "\nCommands:\n")
	for _, sub := range helpCommand.FindAllStringSubmatch(commands, -1) {
		lines = append(lines, w.helpLines(command+" "+sub[1])...)
	}
	return lines
}

// With --help a command line is parsed in full, and nothing is run.
func TestReleasedCommandsAndFlags(t *testing.T) {
	withRelease(t, func(w *world) {
		var lines []string
		if releasedProgram == "" {
			lines = w.releasedList("commands.txt")
		} else {
			// The help does not list the other spellings.
			lines = append(w.helpLines(""), "--version", "-h", "help run", "destroy --help", "run --help --template -VALUE",
				"create --help --template -VALUE", "--json --quiet --config -VALUE --log-level -VALUE list --help")
			for _, alias := range []string{"run", "list", "status", "logs", "download", "kill"} {
				lines = append(lines, "sandbox "+alias+" --help", "sandbox-"+alias+" --help")
			}
		}
		var accepted []string
		for _, line := range lines {
			if w.start(strings.Fields(line)...).wait() == 0 {
				accepted = append(accepted, strings.TrimSpace(line))
			}
		}
		w.keepsReleased("commands.txt", accepted)
		for _, wrong := range []string{"nonesuch --help", "run --help --nonesuch", "run --help --offline -VALUE", "run --help --branch"} {
			w.refused(strings.Fields(wrong)...)
		}
	})
}

type shownSetting struct{ Key, Value, Source string }

// shownSettings runs config show with no variables but the scratch HOME, PATH and those given.
func (w *world) shownSettings(variables ...string) []shownSetting {
	cmd := w.command(w.program, "config", "show", "--json")
	cmd.Env = append([]string{"HOME=" + w.home, "PATH=" + systemPath(), "GOCOVERDIR=" + coverDir}, variables...)
	shown := w.launch(cmd).exits(0).stdout.String()
	return decode[struct{ Settings []shownSetting }](w, strings.ReplaceAll(shown, w.root, "ROOT")).Settings
}

func TestReleasedConfigKeys(t *testing.T) {
	withRelease(t, func(w *world) {
		everyKey, err := os.ReadFile(releasedFile("config.hcl"))
		w.is.NoErr(err)
		named := w.write("../named.hcl", string(everyKey))
		w.write("../moved/config.hcl", string(everyKey))
		var facts []string
		for _, variable := range []string{"PARALLEL_CC_CONFIG=" + named, "PARALLEL_CC_HOME=" + w.at("moved")} {
			name, _, _ := strings.Cut(variable, "=")
			for _, s := range w.shownSettings(variable, "TOKEN=made-up", "CI=1") {
				if strings.Contains(s.Source, ".hcl") {
					facts = append(facts, s.Key+" = "+s.Value, "the file is found through "+name)
				}
			}
		}
		w.keepsReleased("keys.txt", facts)
	})
}

// config show contacts nothing, so no address here is reached.
var settingVariables = []string{
	"ANTHROPIC_API_KEY=made-up", "ANTHROPIC_AUTH_TOKEN=made-up", "ANTHROPIC_BASE_URL=http://127.0.0.1:1", "CLAUDE_CODE_OAUTH_TOKEN=made-up",
	"DOCKER_CONTEXT=other", "DOCKER_HOST=unix:///no-engine", "DOCKER_IMAGE=team/agent:3", "DOCKER_NETWORK=bridge",
	"E2B_API_KEY=made-up", "E2B_API_URL=http://127.0.0.1:1", "E2B_DOMAIN=example.test", "E2B_SANDBOX_URL=http://127.0.0.1:2", "E2B_TEMPLATE=team",
	"NO_COLOR=1", "SANDBOX_PROVIDER=docker", "PARALLEL_CC_PROVIDER=docker", "PARALLEL_CC_SANDBOX_PROVIDER=docker",
	"PARALLEL_CC_DOCKER_CPU_LIMIT=3", "PARALLEL_CC_DOCKER_IMAGE=team/agent:3", "PARALLEL_CC_DOCKER_MEMORY_LIMIT=1g", "PARALLEL_CC_DOCKER_NETWORK=host",
	"PARALLEL_CC_E2B_TIMEOUT=15", "PARALLEL_CC_GIT_EMAIL=a@example.test", "PARALLEL_CC_GIT_USER=Author", "PARALLEL_CC_LOG_LEVEL=error",
	"PARALLEL_CC_NATIVE_ALLOWED_DOMAINS=a.example.test,b.example.test", "PARALLEL_CC_NATIVE_ALLOW_WRITE_PATHS=out,build",
	"PARALLEL_CC_NATIVE_DENY_READ_PATHS=.env", "PARALLEL_CC_NATIVE_ENGINE=srt", "PARALLEL_CC_NATIVE_SRT_PATH=/opt/srt",
}

func TestReleasedVariables(t *testing.T) {
	withRelease(t, func(w *world) {
		var facts []string
		for _, variable := range settingVariables {
			name, _, _ := strings.Cut(variable, "=")
			for _, s := range w.shownSettings(variable) {
				if s.Source == name {
					facts = append(facts, variable+" sets "+s.Key+" = "+s.Value)
				}
			}
		}
		w.keepsReleased("variables.txt", facts)
	})
}
