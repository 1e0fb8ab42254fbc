package config

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestFlags(t *testing.T) {
	h := newHost(t)
	h.Flags = Flags{
		Provider: "Docker", Fallback: " E2B, native,", Timeout: "90S", Memory: "4gb", CPUs: "2", Processes: "64", TmpSize: "2M",
		Model: "opus", MaxTurns: "7", Budget: "$1.50", AuthMethod: "OAuth",
		GitUser: "Test Author", GitEmail: "test@example.com", LogLevel: "TRACE", Engine: "bwrap",
		DockerImage: "localhost:5000/a/b:c", DockerNetwork: "Host", DockerMemory: "4G", DockerCPUs: ".5", E2BTemplate: "t",
		DenyWrite: list("../a,b "), AllowRead: list("~/x"), Offline: true, AllowUnixSockets: true, NoCleanup: true,
	}
	c := h.load()
	h.Equal(h.order(c), "docker e2b native")
	h.Equal(c.Timeout, 90*time.Second)
	h.Equal(c.Policy.Limits, policy.Limits{MemoryBytes: 4 << 30, CPUs: 2, Processes: 64, TempBytes: 2 << 20})
	h.Equal(c.Agent, Agent{Model: "opus", MaxTurns: 7, BudgetUSD: 1.5, AuthMethod: AuthOAuth})
	h.Equal(list(c.GitUser, c.GitEmail, c.Native.Engine, c.E2B.Template), list("Test Author", "test@example.com", "bwrap", "t"))
	h.Equal(c.LogLevel, LevelTrace)
	h.Equal(c.Docker, Docker{Image: "localhost:5000/a/b:c", Network: "host", MemoryBytes: 4 << 30, CPUs: 0.5})
	h.Equal(joined(h, c.Policy.Filesystem.DenyWrite), "./a,b ")
	h.Equal(joined(h, c.Policy.Filesystem.AllowRead), "~/x")
	h.True(c.TimeoutSet && c.Policy.Network.Offline && c.Policy.Filesystem.AllowUnixSockets && !c.AutoCleanup)
	h.Equal(len(c.Notices), 0)
}

func TestBadFlagsAreNamed(t *testing.T) {
	h := newHost(t)
	for want, flags := range map[string]Flags{
		`--provider: unknown value "dokcer"; the nearest known one is "docker"`: {Provider: "dokcer"},
		`--provider: the value is empty`:                                        {Provider: " "},
		`--fallback: unknown value "auto"`:                                      {Fallback: "auto"},
		`--timeout: 30 is ambiguous`:                                            {Timeout: "30"},
		`--timeout: "-1s" is not a duration`:                                    {Timeout: "-1s"},
		`--memory: "four" is not a memory size`:                                 {Memory: "four"},
		`--memory: "1e30g" is not a memory size`:                                {Memory: "1e30g"},
		`--docker-memory: "512" is 512 bytes`:                                   {DockerMemory: "512"},
		`--processes: "0" is not a number of processes`:                         {Processes: "0"},
		`--processes: "2.5" is not`:                                             {Processes: "2.5"},
		`--tmp-size: "512" is 512 bytes`:                                        {TmpSize: "512"},
		`--tmp-size: "large" is not a size`:                                     {TmpSize: "large"},
		`--cpus: "NaN" is not`:                                                  {CPUs: "NaN"},
		`--docker-cpus: "1,5" is not`:                                           {DockerCPUs: "1,5"},
		`--max-turns: "1.5" is not`:                                             {MaxTurns: "1.5"},
		`--budget: "0" is not`:                                                  {Budget: "0"},
		`--auth-method: unknown value`:                                          {AuthMethod: "password"},
		`--log-level: unknown value`:                                            {LogLevel: "loud"},
		`--git-user: "A <a@example.com>" is not`:                                {GitUser: "A <a@example.com>"},
		`--engine: unknown value`:                                               {Engine: "none"},
		`--docker-image: "My Image" is not`:                                     {DockerImage: "My Image"},
		`--docker-network: unknown value`:                                       {DockerNetwork: "container:x"},
		`--model: the value is over 4,096 bytes`:                                {Model: strings.Repeat("m", 5000)},
		`--allow-host: a URL stands where a host belongs`:                       {AllowHost: list("https://example.net/x")},
		`--deny-host: a user name or password`:                                  {DenyHost: list("git@example.net")},
		`--publish: "70000" is not a port`:                                      {Publish: list("70000")},
		`--deny-read: "$HOME/x" starts with a variable`:                         {DenyRead: list("$HOME/x")},
		`--allow-write: the value is empty`:                                     {AllowWrite: list("")},
		`--setup: a set-up command is empty`:                                    {Setup: list(" ")},
		`--srt-settings: cannot read`:                                           {SrtSettings: "gone.json"},
	} {
		h.Flags = flags
		h.loadFails(want)
	}
}

func TestTimeouts(t *testing.T) {
	h := newHost(t)
	h.Flags.Timeout = "0"
	h.True(h.load().Timeout == 0 && h.load().TimeoutSet)
	h.Legacy = true
	for text, want := range map[string]time.Duration{"30": 30 * time.Minute, "0.5": 30 * time.Second, "10s": 10 * time.Second, "": time.Hour} {
		h.Flags.Timeout = text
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
	h.Equal(c.Native, Native{Engine: "srt", SrtPath: filepath.Join(h.Home, "bin", "srt")})
	h.Equal(c.Docker, Docker{Image: "img", Network: "bridge", MemoryBytes: 1 << 30, CPUs: 2, Host: "unix:///made/up.sock", Context: "ctx"})
	h.Equal(c.E2B, E2B{APIKey: "key", Template: "tpl", Domain: "e2b.test", APIURL: "http://api.e2b.test", SandboxURL: "http://box.e2b.test", Timeout: 5 * time.Minute})
	h.Equal(list(c.GitUser, c.GitEmail), list("Test Author", "test@example.com"))
	h.Equal(c.LogLevel, slog.LevelDebug)

	h.Environ = append(h.Environ, "PARALLEL_CC_PROVIDER=", "PARALLEL_CC_SANDBOX_PROVIDER= Docker\r", "SANDBOX_PROVIDER=e2b",
		"PARALLEL_CC_NATIVE_ALLOWED_DOMAINS= GitHub.com. , @PIP,", "PARALLEL_CC_NATIVE_ALLOW_WRITE_PATHS=out, ~/my files ,,",
		"PARALLEL_CC_DOCKER_IMAGE= ", "PARALLEL_CC_DOCKER_NETWORK=Bridge", "DOCKER_NETWORK=other", "PARALLEL_CC_E2B_TIMEOUT=300s", "PARALLEL_CC_CONFIG=")
	h.Equal(withoutSources(h.load()), withoutSources(c))

	h.Environ = list("PARALLEL_CC_NATIVE_ALLOWED_DOMAINS= , ", "PARALLEL_CC_NATIVE_SRT_PATH=srt")
	h.True(!h.load().Policy.Network.Stated)
	h.Equal(h.load().Native.SrtPath, "srt")
	h.Environ = list("DOCKER_NETWORK=shop_default")
	h.loadFails("DOCKER_NETWORK: unknown value", "none, bridge, host")
	h.Flags.DockerNetwork = "none"
	h.Equal(h.load().Docker.Network, "none")
}

func TestChoosingAProvider(t *testing.T) {
	const (
		chained = "sandbox {\n default_provider = \"native\"\n fallback_chain = [\"docker\", \"e2b\"]\n}"
		chain   = `sandbox { fallback_chain = ["docker"] }`
		key     = "E2B_API_KEY=made-up"
	)
	for name, tc := range map[string]struct {
		file, variable string
		flags          Flags
		legacy         bool
		want           string
	}{
		"a key alone":                {variable: key, want: "native docker"},
		"an empty block for e2b":     {file: `provider "E2B" {}`, want: "native docker e2b"},
		"auto with a chain":          {file: chain, want: "docker"},
		"a named default":            {file: `sandbox { default_provider = "Docker" }`, want: "docker"},
		"default and chain":          {file: chained, want: "native docker e2b"},
		"a variable keeps the chain": {file: chained, variable: "SANDBOX_PROVIDER=e2b", want: "e2b docker"},
		"--provider drops the chain": {file: chained, flags: Flags{Provider: "docker"}, want: "docker"},
		"--provider auto keeps it":   {file: chained, flags: Flags{Provider: "auto"}, want: "docker e2b"},
		"--fallback replaces it":     {file: chained, flags: Flags{Fallback: "e2b"}, want: "native e2b"},
		"an own flag":                {file: chained, flags: Flags{DockerCPUs: "1", DockerImage: "a"}, want: "docker"},
		"an own flag of e2b":         {flags: Flags{E2BTemplate: "t", Fallback: "native"}, want: "e2b native"},
		"an own variable":            {variable: "DOCKER_IMAGE=a", want: "native docker"},
		"two own flags and an order": {flags: Flags{Engine: "srt", DockerImage: "a", Fallback: "Native"}, want: "docker native"},
		"both named by --fallback":   {flags: Flags{Engine: "srt", DockerImage: "a", Fallback: "docker,native"}, want: "docker native"},
		"alias with a key":           {legacy: true, variable: key, want: "e2b"},
		"alias with --fallback":      {legacy: true, variable: key, flags: Flags{Fallback: "docker"}, want: "e2b docker"},
		"alias without a key":        {legacy: true, want: "native docker"},
		"alias with a named default": {legacy: true, variable: key, file: chained, want: "native docker e2b"},
		"alias with a chain":         {legacy: true, variable: key, file: chain, want: "docker"},
		"alias with an own flag":     {legacy: true, variable: key, flags: Flags{Engine: "srt"}, want: "native"},
		"alias with --provider auto": {legacy: true, variable: key, flags: Flags{Provider: "auto"}, want: "native docker"},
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
	h.Flags = Flags{Engine: "srt", DockerMemory: "1g"}
	h.loadFails("--engine selects native, but --docker-memory selects docker", "--provider native --fallback docker")
	h.Flags.Provider = "native"
	h.Equal(h.load().Notices, list("--docker-memory has no effect, because docker is not among the providers to try"))
}

func TestAProviderWithoutSettingsCanBeChosen(t *testing.T) {
	h := newHost(t)
	h.Providers, h.Flags.Provider = append(h.Providers, "other"), "Other"
	h.Equal(h.order(h.load()), "other")
}
