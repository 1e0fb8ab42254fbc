package command

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// options hold every flag's value, as typed.
type options struct {
	settings                  config.Flags
	configFile, repo          string
	json, quiet               bool
	branch                    string
	withChanges               bool
	prompt, promptFile        string
	tasks, taskFiles          []string
	maxConcurrent, outputDir  string
	failFast, multi           bool
	detach, dryRun            bool
	sessionID, lines, output  string
	follow, available         bool
	olderThan                 string
	all, caches, project, yes bool
	image                     ImageOptions
}

func toggle(name, usage string, to *bool) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: to}
}

// A flag's DefaultText holds the word that stands for its value in the help.
func text(name, word, usage string, to *string, aliases ...string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: aliases, DefaultText: word, Usage: usage, Destination: to}
}

func repeated(name, word, usage string, to *[]string) cli.Flag {
	return &cli.GenericFlag{Name: name, DefaultText: word, Usage: usage, Value: (*list)(to)}
}

// list keeps each value whole, where urfave/cli's own lists split and trim.
type list []string

func (l *list) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func (*list) String() string { return "" }

// describe returns what the help shows of a flag.
func describe(flag cli.Flag) (word, usage string, group *string) {
	switch f := flag.(type) {
	case *cli.StringFlag:
		return f.DefaultText, f.Usage, &f.Category
	case *cli.GenericFlag:
		return f.DefaultText, f.Usage + " (repeats)", &f.Category
	case *cli.BoolFlag:
		return "", f.Usage, &f.Category
	}
	panic(fmt.Sprintf("flag %s is of an unknown type", flag.Names()))
}

// placeholder is empty for a flag that takes no value.
func placeholder(flag cli.Flag) string {
	word, _, _ := describe(flag)
	return word
}

func group(name string, flags ...cli.Flag) []cli.Flag {
	for _, flag := range flags {
		_, _, category := describe(flag)
		*category = name
	}
	return flags
}

// count reads a flag's whole number, which must be at least least.
func count(name, value string, least, otherwise int) (int, error) {
	if value == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < least {
		return 0, advice.New(fmt.Sprintf("--%s cannot be %q", name, value), fmt.Sprintf("Give a whole number from %d up.", least))
	}
	return n, nil
}

func (o *options) jsonFlag() cli.Flag { return toggle("json", "print one JSON document", &o.json) }

func (o *options) configFlag() cli.Flag {
	return text("config", "FILE", "use this config file alone", &o.configFile)
}

func (o *options) repoFlag() cli.Flag {
	return text("repo", "DIR", "the folder to work in (default: here)", &o.repo)
}

// commonFlags are those of every command that reads the config.
func (o *options) commonFlags(own ...cli.Flag) []cli.Flag {
	return append(own, o.configFlag(), o.jsonFlag(),
		toggle("quiet", "print no progress or notices", &o.quiet),
		text("log-level", "LEVEL", "trace, debug, info, warn, error or off", &o.settings.LogLevel))
}

// idFlags are those of a command that names a run.
func (o *options) idFlags(own ...cli.Flag) []cli.Flag {
	return o.commonFlags(append(own, text("session-id", "ID", "the ID, in place of the argument", &o.sessionID))...)
}

func (o *options) jobFlags() []cli.Flag {
	return slices.Concat(
		group("Prompt",
			text("prompt", "TEXT", "run Claude Code unattended", &o.prompt),
			text("prompt-file", "FILE", "the same, from a file; - is standard input", &o.promptFile)),
		group("Many prompts",
			repeated("task", "TEXT", "a prompt with a branch of its own", &o.tasks),
			repeated("task-file", "FILE", "a file with one task a line", &o.taskFiles),
			text("max-concurrent", "N", "how many run at once (default: 3)", &o.maxConcurrent),
			toggle("fail-fast", "cancel the others when one fails", &o.failFast),
			text("output-dir", "DIR", "write a report, logs and patches there", &o.outputDir),
			toggle("multi", "accepted, and implied by --task", &o.multi)),
	)
}

// sandboxFlags are those that run and create share.
func (o *options) sandboxFlags() []cli.Flag {
	s := &o.settings
	return slices.Concat(
		group("Where", o.repoFlag(),
			text("branch", "NAME|auto", "work on a private copy; get a new branch", &o.branch),
			toggle("with-changes", "carry uncommitted changes into that copy", &o.withChanges),
			text("git-user", "NAME", "the author of commits", &s.GitUser),
			text("git-email", "EMAIL", "the author's address", &s.GitEmail)),
		group("Provider",
			text("provider", "NAME", "auto, native, docker or e2b", &s.Provider),
			text("fallback", "A,B", "the providers to try next", &s.Fallback)),
		group("Network",
			repeated("allow-host", "RULE", "host, *.host, host:port, * or @npm", &s.AllowHost),
			repeated("deny-host", "RULE", "block a host, whatever allows it", &s.DenyHost),
			toggle("offline", "block every host", &s.Offline),
			repeated("host-port", "N", "bring a host loopback port in", &s.HostPort),
			repeated("publish", "N", "take a port out to host loopback", &s.Publish)),
		group("Files",
			repeated("allow-write", "PATH", "allow writes to a path or glob", &s.AllowWrite),
			repeated("deny-write", "PATH", "make a path read-only", &s.DenyWrite),
			repeated("deny-read", "PATH", "hide a path", &s.DenyRead),
			repeated("allow-read", "PATH", "reopen a hidden path", &s.AllowRead),
			toggle("allow-unix-sockets", "reach any socket that is not hidden", &s.AllowUnixSockets)),
		group("Environment",
			repeated("env", "NAME[=VALUE]", "pass or set a variable", &s.Env),
			repeated("secret", "NAME=HOST[,HOST]", "a variable that only those hosts see", &s.Secret),
			repeated("setup", "COMMAND", "a shell command to run first", &s.Setup)),
		group("Limits",
			text("timeout", "TIME", "90s, 30m, or 0 for none (default: 1h)", &s.Timeout),
			text("memory", "SIZE", "demand a memory limit, such as 4g", &s.Memory),
			text("cpus", "N", "demand a CPU limit", &s.CPUs),
			text("processes", "N", "most processes and threads (default: 4096)", &s.Processes),
			text("tmp-size", "SIZE", "room in each of /tmp, HOME and /dev/shm", &s.TmpSize)),
		group("Agent",
			text("model", "NAME", "Claude Code's model", &s.Model),
			text("max-turns", "N", "stop after so many turns", &s.MaxTurns),
			text("budget", "USD", "stop after spending this much", &s.Budget),
			text("auth-method", "METHOD", "api-key or oauth (default: whichever is set)", &s.AuthMethod)),
		group("Manner", o.commonFlags(
			toggle("detach", "print the ID and go on in the background", &o.detach),
			toggle("dry-run", "print the provider and policy; run nothing", &o.dryRun),
			toggle("no-cleanup", "keep the sandbox afterwards, as create does", &s.NoCleanup))...),
		group("native",
			text("engine", "NAME", "auto, srt or bwrap", &s.Engine),
			text("srt-settings", "FILE", "read srt's settings into the policy", &s.SrtSettings)),
		group("docker",
			text("docker-image", "IMAGE", "default: claude-code:latest", &s.DockerImage),
			text("docker-network", "MODE", "none (default), bridge or host", &s.DockerNetwork),
			text("docker-memory", "SIZE", "default: 4g", &s.DockerMemory),
			text("docker-cpus", "N", "default: 2", &s.DockerCPUs)),
		group("e2b",
			text("e2b-template", "NAME", "default: claude; also --template", &s.E2BTemplate, "template")),
	)
}
