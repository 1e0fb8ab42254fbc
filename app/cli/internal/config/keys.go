package config

import (
	"slices"
	"strings"
)

// The providers that have settings of their own.
const (
	native = "native"
	docker = "docker"
	e2b    = "e2b"
)

// Keys that code outside the table refers to.
const (
	keyProvider = "sandbox.default_provider"
	keyChain    = "sandbox.fallback_chain"
	keyTimeout  = "sandbox.timeout"
	keyAllow    = "network.allow"
	keyWrite    = "filesystem.allow_write"
	keyPass     = "environment.pass"
	keySet      = "environment.set"
	keySecret   = "secret"
	keyAPIKey   = "provider.e2b.api_key"
	keyE2BTime  = "provider.e2b.timeout"
	// keyE2BBlock is stated by the mere presence of a block for e2b.
	keyE2BBlock = "provider.e2b"
)

// merging says how a key's statement combines with those of lower layers.
type merging int

const (
	single  merging = iota // one value; the highest wins
	latch                  // one switch; once on, it stays on
	ordered                // a list; the highest wins
	grants                 // a list; the highest wins, but flags add
	denials                // a list; all add
	byName                 // named values; the highest wins for each name
)

// privacy says where a key's value may be shown.
type privacy int

const (
	public     privacy = iota
	reviewOnly         // only to someone deciding whether to trust the file
	credential         // nowhere
)

// key is one setting, with every way to state it.
type key struct {
	// name is the path of blocks and attribute in a file.
	name     string
	parse    parser
	merge    merging
	defaults []string
	// assumed is what the adapter does when the key is unset. It is only shown.
	assumed string
	// variables are tried in order; the first one set counts.
	variables []string
	flag      flag
	privacy   privacy
	// verbatim values keep their spaces, line breaks and repeats.
	verbatim bool
	// noFile keys are not attributes of a file.
	noFile bool
}

func (k key) isList() bool { return k.merge == ordered || k.merge == grants || k.merge == denials }

// provider returns the provider that the key belongs to, or "".
func (k key) provider() string {
	rest, ok := strings.CutPrefix(k.name, "provider.")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, ".")
	return name
}

// keysOf lists every key, bound to the field of c that it fills.
func keysOf(c *Config, in Input) []key {
	return slices.Concat(runKeys(c, in), policyKeys(c, in), agentKeys(c, in), providerKeys(c, in))
}

func list(items ...string) []string { return items }

func runKeys(c *Config, in Input) []key {
	f := in.Flags
	passed, set := envFlags(f.Env)
	timeout := oneFlag("--timeout", f.Timeout)
	if in.Legacy {
		timeout = oneFlag("--timeout", bareAsMinutes(f.Timeout))
	}
	return []key{
		{name: keyProvider, parse: into(&c.Preference.First, oneOf(append(list("auto"), in.Providers...)...)), defaults: list("auto"),
			variables: list("PARALLEL_CC_PROVIDER", "PARALLEL_CC_SANDBOX_PROVIDER", "SANDBOX_PROVIDER"), flag: oneFlag("--provider", f.Provider)},
		{name: keyChain, parse: onto(&c.Preference.Chain, oneOf(in.Providers...)), merge: ordered, flag: commaFlag("--fallback", f.Fallback)},
		{name: keyTimeout, parse: into(&c.Timeout, duration), defaults: list("1h"), flag: timeout},
		{name: "sandbox.setup", parse: onto(&c.Setup, shellCommand), merge: grants, verbatim: true, flag: listFlag("--setup", f.Setup)},
		{name: "sandbox.auto_cleanup", parse: into(&c.AutoCleanup, boolean), defaults: list("true"), flag: switchFlag("--no-cleanup", f.NoCleanup, "false")},
		{name: keyPass, parse: c.passedVariable(in), merge: grants, flag: passed},
		{name: keySet, parse: c.setVariable, merge: byName, verbatim: true, privacy: reviewOnly, flag: set},
		{name: "git.user", parse: into(&c.GitUser, gitIdentity), noFile: true, variables: list("PARALLEL_CC_GIT_USER"), flag: oneFlag("--git-user", f.GitUser)},
		{name: "git.email", parse: into(&c.GitEmail, gitIdentity), noFile: true, variables: list("PARALLEL_CC_GIT_EMAIL"), flag: oneFlag("--git-email", f.GitEmail)},
		{name: "log_level", parse: into(&c.LogLevel, logLevel), noFile: true, defaults: list("warn"),
			variables: list("PARALLEL_CC_LOG_LEVEL"), flag: oneFlag("--log-level", f.LogLevel)},
		{name: "no_color", parse: shownOnly(word), noFile: true, variables: list("NO_COLOR")},
	}
}

func policyKeys(c *Config, in Input) []key {
	f, path := in.Flags, pathRule(in.Home)
	network, files, limits := &c.Policy.Network, &c.Policy.Filesystem, &c.Policy.Limits
	return []key{
		{name: keyAllow, parse: onto(&network.Allow, hostRule), merge: grants, defaults: list("api.anthropic.com", "github.com", "@npm"),
			variables: list("PARALLEL_CC_NATIVE_ALLOWED_DOMAINS"), flag: commaFlag("--allow-host", f.AllowHost...)},
		{name: "network.deny", parse: onto(&network.Deny, hostRule), merge: denials, flag: commaFlag("--deny-host", f.DenyHost...)},
		{name: "network.offline", parse: into(&network.Offline, boolean), merge: latch, defaults: list("false"), flag: switchFlag("--offline", f.Offline, "true")},
		{name: "network.host_ports", parse: onto(&network.HostPorts, port), merge: grants, flag: commaFlag("--host-port", f.HostPort...)},
		{name: "network.publish", parse: onto(&network.Publish, port), merge: grants, flag: commaFlag("--publish", f.Publish...)},
		{name: keyWrite, parse: onto(&files.AllowWrite, path), merge: grants,
			variables: list("PARALLEL_CC_NATIVE_ALLOW_WRITE_PATHS"), flag: listFlag("--allow-write", f.AllowWrite)},
		{name: "filesystem.deny_write", parse: onto(&files.DenyWrite, path), merge: denials, flag: listFlag("--deny-write", f.DenyWrite)},
		{name: "filesystem.deny_read", parse: onto(&files.DenyRead, path), merge: denials,
			variables: list("PARALLEL_CC_NATIVE_DENY_READ_PATHS"), flag: listFlag("--deny-read", f.DenyRead)},
		{name: "filesystem.allow_read", parse: onto(&files.AllowRead, path), merge: grants, flag: listFlag("--allow-read", f.AllowRead)},
		{name: "filesystem.allow_unix_sockets", parse: into(&files.AllowUnixSockets, boolean), defaults: list("false"),
			flag: switchFlag("--allow-unix-sockets", f.AllowUnixSockets, "true")},
		{name: "limits.memory", parse: into(&limits.MemoryBytes, memorySize), flag: oneFlag("--memory", f.Memory)},
		{name: "limits.cpus", parse: into(&limits.CPUs, cpuCount), flag: oneFlag("--cpus", f.CPUs)},
		{name: "limits.processes", parse: into(&limits.Processes, processCount), assumed: "4096", flag: oneFlag("--processes", f.Processes)},
		{name: "limits.tmp_size", parse: into(&limits.TempBytes, tempSize), assumed: "a quarter of memory on native, 16GiB on docker", flag: oneFlag("--tmp-size", f.TmpSize)},
		{name: keySecret, parse: c.secret(in), merge: byName, noFile: true, flag: secretFlag(f.Secret)},
	}
}

func agentKeys(c *Config, in Input) []key {
	f := in.Flags
	return []key{
		{name: "agent.model", parse: into(&c.Agent.Model, word), flag: oneFlag("--model", f.Model)},
		{name: "agent.max_turns", parse: into(&c.Agent.MaxTurns, turnCount), flag: oneFlag("--max-turns", f.MaxTurns)},
		{name: "agent.budget_usd", parse: into(&c.Agent.BudgetUSD, dollars), flag: oneFlag("--budget", f.Budget)},
		{name: "agent.auth_method", parse: into(&c.Agent.AuthMethod, oneOf(AuthAPIKey, AuthOAuth)), noFile: true, flag: oneFlag("--auth-method", f.AuthMethod)},
		{name: "agent.api_key", parse: shownOnly(word), noFile: true, privacy: credential, variables: list("ANTHROPIC_API_KEY")},
		{name: "agent.auth_token", parse: shownOnly(word), noFile: true, privacy: credential, variables: list("ANTHROPIC_AUTH_TOKEN")},
		{name: "agent.oauth_token", parse: shownOnly(word), noFile: true, privacy: credential, variables: list("CLAUDE_CODE_OAUTH_TOKEN")},
		{name: "agent.base_url", parse: shownOnly(address), noFile: true, variables: list("ANTHROPIC_BASE_URL")},
	}
}

func providerKeys(c *Config, in Input) []key {
	f := in.Flags
	return []key{
		{name: "provider.native.engine", parse: into(&c.Native.Engine, oneOf("auto", "srt", "bwrap")), defaults: list("auto"),
			variables: list("PARALLEL_CC_NATIVE_ENGINE"), flag: oneFlag("--engine", f.Engine)},
		{name: "provider.native.srt_path", parse: into(&c.Native.SrtPath, program(in.Home)), variables: list("PARALLEL_CC_NATIVE_SRT_PATH")},

		{name: "provider.docker.image", parse: into(&c.Docker.Image, imageName), assumed: "claude-code:latest",
			variables: list("PARALLEL_CC_DOCKER_IMAGE", "DOCKER_IMAGE"), flag: oneFlag("--docker-image", f.DockerImage)},
		{name: "provider.docker.network", parse: into(&c.Docker.Network, oneOf("none", "bridge", "host")), defaults: list("none"),
			variables: list("PARALLEL_CC_DOCKER_NETWORK", "DOCKER_NETWORK"), flag: oneFlag("--docker-network", f.DockerNetwork)},
		{name: "provider.docker.memory", parse: into(&c.Docker.MemoryBytes, memorySize), assumed: "4GiB",
			variables: list("PARALLEL_CC_DOCKER_MEMORY_LIMIT"), flag: oneFlag("--docker-memory", f.DockerMemory)},
		{name: "provider.docker.cpus", parse: into(&c.Docker.CPUs, cpuCount), assumed: "2",
			variables: list("PARALLEL_CC_DOCKER_CPU_LIMIT"), flag: oneFlag("--docker-cpus", f.DockerCPUs)},
		{name: "provider.docker.host", parse: into(&c.Docker.Host, address), noFile: true, variables: list("DOCKER_HOST")},
		{name: "provider.docker.context", parse: into(&c.Docker.Context, word), noFile: true, variables: list("DOCKER_CONTEXT")},

		{name: keyE2BBlock, parse: shownOnly(word), noFile: true},
		{name: keyAPIKey, parse: into(&c.E2B.APIKey, word), privacy: credential, variables: list("E2B_API_KEY")},
		{name: "provider.e2b.template", parse: into(&c.E2B.Template, word), assumed: "claude",
			variables: list("E2B_TEMPLATE"), flag: oneFlag("--e2b-template", f.E2BTemplate)},
		{name: keyE2BTime, parse: into(&c.E2B.Timeout, duration), variables: list("PARALLEL_CC_E2B_TIMEOUT")},
		{name: "provider.e2b.domain", parse: into(&c.E2B.Domain, address), noFile: true, variables: list("E2B_DOMAIN")},
		{name: "provider.e2b.api_url", parse: into(&c.E2B.APIURL, address), noFile: true, variables: list("E2B_API_URL")},
		{name: "provider.e2b.sandbox_url", parse: into(&c.E2B.SandboxURL, address), noFile: true, variables: list("E2B_SANDBOX_URL")},
	}
}
