package config

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/providers"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/core/agent"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestFlags(t *testing.T) {
	h := newHost(t)
	h.Flags = schema.Flags{
		"provider": {"Docker"}, "fallback": {" E2B, native,"}, "timeout": {"90S"}, "memory": {"4gb"}, "cpus": {"2"}, "processes": {"64"}, "tmp-size": {"2M"},
		"model": {"opus"}, "max-turns": {"7"}, "budget": {"$1.50"}, "auth-method": {"OAuth"},
		"git-user": {"Test Author"}, "git-email": {"test@example.com"}, "log-level": {"TRACE"}, "engine": {"bwrap"},
		"docker-image": {"localhost:5000/a/b:c"}, "docker-network": {"Host"}, "docker-memory": {"4G"}, "docker-cpus": {".5"}, "e2b-template": {"t"},
		"deny-write": {"../a,b "}, "allow-read": {"~/x"}, "offline": {"true"}, "allow-unix-sockets": {"true"}, "no-cleanup": {"true"},
	}
	c := h.load()
	h.Equal(h.order(c), "docker e2b native")
	h.Equal(c.Timeout, 90*time.Second)
	h.Equal(c.Policy.Limits, policy.Limits{MemoryBytes: 4 << 30, CPUs: 2, Processes: 64, TempBytes: 2 << 20})
	h.Equal(c.AgentSettings, agent.Settings{Model: "opus", MaxTurns: 7, BudgetUSD: 1.5})
	h.Equal(stated(c, "agent.auth_method"), "=oauth")
	h.Equal(list(c.GitUser, c.GitEmail), list("Test Author", "test@example.com"))
	h.Equal(c.LogLevel, LevelTrace)
	h.Equal(stated(c, "provider."), "native.engine=bwrap docker.image=localhost:5000/a/b:c docker.network=host docker.memory=4GiB docker.cpus=0.5 e2b.template=t")
	h.Equal(joined(h, c.Policy.Filesystem.DenyWrite), "./a,b ")
	h.Equal(joined(h, c.Policy.Filesystem.AllowRead), "~/x")
	h.True(c.TimeoutSet && c.Policy.Network.Offline && c.Policy.Filesystem.AllowUnixSockets && !c.AutoCleanup)
	h.Equal(len(c.Notices), 0)
}

func TestBadFlagsAreNamed(t *testing.T) {
	h := newHost(t)
	for want, flags := range map[string]schema.Flags{
		`--provider: unknown value "dokcer"; the nearest known one is "docker"`: {"provider": {"dokcer"}},
		`--provider: the value is empty`:                                        {"provider": {" "}},
		`--fallback: unknown value "auto"`:                                      {"fallback": {"auto"}},
		`--timeout: 30 is ambiguous`:                                            {"timeout": {"30"}},
		`--timeout: "-1s" is not a duration`:                                    {"timeout": {"-1s"}},
		`--memory: "four" is not a memory size`:                                 {"memory": {"four"}},
		`--memory: "1e30g" is not a memory size`:                                {"memory": {"1e30g"}},
		`--docker-memory: "512" is 512 bytes`:                                   {"docker-memory": {"512"}},
		`--processes: "0" is not a number of processes`:                         {"processes": {"0"}},
		`--processes: "2.5" is not`:                                             {"processes": {"2.5"}},
		`--tmp-size: "512" is 512 bytes`:                                        {"tmp-size": {"512"}},
		`--tmp-size: "large" is not a size`:                                     {"tmp-size": {"large"}},
		`--cpus: "NaN" is not`:                                                  {"cpus": {"NaN"}},
		`--docker-cpus: "1,5" is not`:                                           {"docker-cpus": {"1,5"}},
		`--max-turns: "1.5" is not`:                                             {"max-turns": {"1.5"}},
		`--budget: "0" is not`:                                                  {"budget": {"0"}},
		`--auth-method: unknown value`:                                          {"auth-method": {"password"}},
		`--log-level: unknown value`:                                            {"log-level": {"loud"}},
		`--git-user: "A <a@example.com>" is not`:                                {"git-user": {"A <a@example.com>"}},
		`--engine: unknown value`:                                               {"engine": {"none"}},
		`--docker-image: "My Image" is not`:                                     {"docker-image": {"My Image"}},
		`--docker-network: unknown value`:                                       {"docker-network": {"container:x"}},
		`--model: the value is over 4,096 bytes`:                                {"model": {strings.Repeat("m", 5000)}},
		`--allow-host: a URL stands where a host belongs`:                       {"allow-host": {"https://example.net/x"}},
		`--deny-host: a user name or password`:                                  {"deny-host": {"git@example.net"}},
		`--publish: "70000" is not a port`:                                      {"publish": {"70000"}},
		`--deny-read: "$HOME/x" starts with a variable`:                         {"deny-read": {"$HOME/x"}},
		`--allow-write: the value is empty`:                                     {"allow-write": {""}},
		`--setup: a set-up command is empty`:                                    {"setup": {" "}},
		`--srt-settings: cannot read`:                                           {"srt-settings": {"gone.json"}},
	} {
		h.Flags = flags
		h.loadFails(want)
	}
}

func TestTimeouts(t *testing.T) {
	h := newHost(t)
	h.Flags["timeout"] = list("0")
	h.True(h.load().Timeout == 0 && h.load().TimeoutSet)
	h.Legacy = true
	for text, want := range map[string]time.Duration{"30": 30 * time.Minute, "0.5": 30 * time.Second, "10s": 10 * time.Second} {
		h.Flags["timeout"] = list(text)
		h.Equal(h.load().Timeout, want)
	}
}

func TestVariables(t *testing.T) {
	h := newHost(t)
	clean := list("SANDBOX_PROVIDER=docker", "PARALLEL_CC_NATIVE_ALLOWED_DOMAINS=github.com,@pip",
		"PARALLEL_CC_NATIVE_ALLOW_WRITE_PATHS=out,~/my files", "PARALLEL_CC_NATIVE_DENY_READ_PATHS=.env",
		"PARALLEL_CC_NATIVE_SRT_PATH=~/bin/srt", "PARALLEL_CC_NATIVE_ENGINE=srt", "DOCKER_IMAGE=img", "DOCKER_NETWORK=bridge",
		"PARALLEL_CC_DOCKER_MEMORY_LIMIT=1g", "PARALLEL_CC_DOCKER_CPU_LIMIT=2", "DOCKER_HOST=unix:///made/up.sock", "DOCKER_CONTEXT=ctx",
		"E2B_API_KEY=key", "E2B_TEMPLATE=tpl", "PARALLEL_CC_E2B_TIMEOUT=5", "E2B_DOMAIN=e2b.test",
		"E2B_API_URL=http://api.e2b.test", "E2B_SANDBOX_URL=http://box.e2b.test",
		"PARALLEL_CC_GIT_USER=Test Author", "PARALLEL_CC_GIT_EMAIL=test@example.com", "PARALLEL_CC_LOG_LEVEL=debug")
	h.Environ = clean
	c := h.load()
	h.Equal(h.order(c), "docker")
	h.Equal(joined(h, c.Policy.Network.Allow), "github.com @pip")
	h.Equal(joined(h, c.Policy.Filesystem.AllowWrite), "./out ~/my files")
	h.Equal(joined(h, c.Policy.Filesystem.DenyRead), "./.env")
	h.Equal(stated(c, "provider.native."), "engine=srt srt_path="+filepath.Join(h.Home, "bin", "srt"))
	h.Equal(stated(c, "provider.docker."), "image=img network=bridge memory=1GiB cpus=2 host=unix:///made/up.sock context=ctx")
	h.Equal(stated(c, "provider.e2b."), "api_key=(hidden) template=tpl timeout=5m domain=e2b.test api_url=http://api.e2b.test sandbox_url=http://box.e2b.test")
	h.Equal(list(c.GitUser, c.GitEmail), list("Test Author", "test@example.com"))
	h.Equal(c.LogLevel, slog.LevelDebug)

	h.Environ = append(h.Environ, "PARALLEL_CC_PROVIDER=", "PARALLEL_CC_SANDBOX_PROVIDER= Docker\r", "SANDBOX_PROVIDER=e2b",
		"PARALLEL_CC_NATIVE_ALLOWED_DOMAINS= GitHub.com. , @PIP,", "PARALLEL_CC_NATIVE_ALLOW_WRITE_PATHS=out, ~/my files ,,",
		"PARALLEL_CC_DOCKER_IMAGE= ", "PARALLEL_CC_DOCKER_NETWORK=Bridge", "DOCKER_NETWORK=other", "PARALLEL_CC_E2B_TIMEOUT=5M", "PARALLEL_CC_CONFIG=")
	h.Equal(withoutSources(h.load()), withoutSources(c))

	h.Environ = list("PARALLEL_CC_NATIVE_ALLOWED_DOMAINS= , ", "PARALLEL_CC_NATIVE_SRT_PATH=srt")
	h.True(!h.load().Policy.Network.Stated)
	h.Equal(stated(h.load(), "provider.native."), "srt_path=srt")
	h.Environ = list("DOCKER_NETWORK=shop_default")
	h.loadFails("DOCKER_NETWORK: unknown value", "none, bridge, host")
	h.Flags["docker-network"] = list("none")
	h.Equal(stated(h.load(), "provider.docker."), "network=none")
}

func TestChoosingAProvider(t *testing.T) {
	const (
		chained = "sandbox {\n default_provider = \"native\"\n fallback_chain = [\"docker\", \"e2b\"]\n}"
		chain   = `sandbox { fallback_chain = ["docker"] }`
		key     = "E2B_API_KEY=made-up"
	)
	for name, tc := range map[string]struct {
		file, variable string
		flags          schema.Flags
		legacy         bool
		want           string
	}{
		"a key alone":                {variable: key, want: "native docker"},
		"an empty block for e2b":     {file: `provider "E2B" {}`, want: "native docker e2b"},
		"auto with a chain":          {file: chain, want: "docker"},
		"a named default":            {file: `sandbox { default_provider = "Docker" }`, want: "docker"},
		"default and chain":          {file: chained, want: "native docker e2b"},
		"a variable keeps the chain": {file: chained, variable: "SANDBOX_PROVIDER=e2b", want: "e2b docker"},
		"--provider drops the chain": {file: chained, flags: schema.Flags{"provider": {"docker"}}, want: "docker"},
		"--provider auto keeps it":   {file: chained, flags: schema.Flags{"provider": {"auto"}}, want: "docker e2b"},
		"--fallback replaces it":     {file: chained, flags: schema.Flags{"fallback": {"e2b"}}, want: "native e2b"},
		"an own flag":                {file: chained, flags: schema.Flags{"docker-cpus": {"1"}, "docker-image": {"a"}}, want: "docker"},
		"an own flag of e2b":         {flags: schema.Flags{"e2b-template": {"t"}, "fallback": {"native"}}, want: "e2b native"},
		"an own variable":            {variable: "DOCKER_IMAGE=a", want: "native docker"},
		"two own flags and an order": {flags: schema.Flags{"engine": {"srt"}, "docker-image": {"a"}, "fallback": {"Native"}}, want: "docker native"},
		"both named by --fallback":   {flags: schema.Flags{"engine": {"srt"}, "docker-image": {"a"}, "fallback": {"docker,native"}}, want: "docker native"},
		"alias with a key":           {legacy: true, variable: key, want: "e2b"},
		"alias with --fallback":      {legacy: true, variable: key, flags: schema.Flags{"fallback": {"docker"}}, want: "e2b docker"},
		"alias without a key":        {legacy: true, want: "native docker"},
		"alias with a named default": {legacy: true, variable: key, file: chained, want: "native docker e2b"},
		"alias with a chain":         {legacy: true, variable: key, file: chain, want: "docker"},
		"alias with an own flag":     {legacy: true, variable: key, flags: schema.Flags{"engine": {"srt"}}, want: "native"},
		"alias with --provider auto": {legacy: true, variable: key, flags: schema.Flags{"provider": {"auto"}}, want: "native docker"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.user("# test\n" + tc.file)
			h.Environ, h.Flags, h.Legacy = list(tc.variable), tc.flags, tc.legacy
			h.Equal(h.order(h.load()), tc.want)
		})
	}
}

func TestFlagsOfTwoProviders(t *testing.T) {
	h := newHost(t)
	h.Flags = schema.Flags{"engine": {"srt"}, "docker-memory": {"1g"}}
	h.loadFails("--engine selects native, but --docker-memory selects docker", "--provider native --fallback docker")
	h.Flags["provider"] = list("native")
	h.Equal(h.load().Notices, list("--docker-memory has no effect, because docker is not among the providers to try"))
}

func TestAProviderWithoutSettingsCanBeChosen(t *testing.T) {
	h := newHost(t)
	h.Providers = append(h.Providers, func() providers.Descriptor { return providers.Descriptor{Name: "other"} })
	h.Flags["provider"] = list("Other")
	h.Equal(h.order(h.load()), "other")
}

func TestADemandedLimitPutsAProviderFirst(t *testing.T) {
	h := newHost(t)
	h.Flags["memory"] = list("1g")
	h.Equal(h.order(h.load()), "docker native")
}
