// Package config turns flags, variables and files into one checked Config.
//
// Each source becomes a layer of statements about the keys in keys.go. Layers
// are merged as text, and the winning text is parsed once, so a value means the
// same wherever it was written.
package config

import (
	"log/slog"
	"time"

	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Names of the files that Load looks for.
const (
	// UserFile is in StateDir.
	UserFile = "config.hcl"
	// ProjectFile is in the workspace.
	ProjectFile = ".parallel-cc.hcl"
	// earlierFile is the earlier tool's, and stands in for an absent UserFile.
	earlierFile = "config.json"
)

// Log levels beyond slog's own.
const (
	LevelTrace = slog.LevelDebug - 4
	LevelOff   = slog.LevelError + 4
)

// Flags are the command line's settings, as typed. Empty means not given.
type Flags struct {
	Provider, Fallback, Timeout, Memory, CPUs  string
	Processes, TmpSize                         string
	Model, MaxTurns, Budget, AuthMethod        string
	GitUser, GitEmail, LogLevel                string
	Engine, SrtSettings                        string
	DockerImage, DockerNetwork                 string
	DockerMemory, DockerCPUs                   string
	E2BTemplate                                string
	AllowHost, DenyHost, HostPort, Publish     []string
	AllowWrite, DenyWrite, DenyRead, AllowRead []string
	Env, Secret, Setup                         []string
	Offline, AllowUnixSockets, NoCleanup       bool
}

// Input is all that a Config is made from, apart from the files' content.
type Input struct {
	Environ []string
	// Home, Cwd and Workspace are absolute. An empty Workspace means Cwd.
	Home, Cwd, Workspace string
	// File is the value of --config.
	File  string
	Flags Flags
	// Providers are the registered names. Empty means those that have settings.
	Providers []string
	// Legacy is set under the earlier tool's aliases: a bare --timeout is
	// minutes, and e2b is the default when its key is set and no provider is named.
	Legacy bool
}

// Config is the effective configuration.
type Config struct {
	Preference fallback.Preference
	// Policy has its presets unexpanded, and its secrets' hosts are not yet allowed.
	Policy policy.Policy
	// Timeout is zero for none. TimeoutSet is false when it is the default.
	Timeout     time.Duration
	TimeoutSet  bool
	Setup       []string
	AutoCleanup bool
	// Env holds NAME=VALUE, each name once.
	Env               []string
	Agent             Agent
	GitUser, GitEmail string
	LogLevel          slog.Level
	Native            Native
	Docker            Docker
	E2B               E2B
	// Files are the absolute paths of the files in use, lowest layer first.
	Files []string
	// Notices are lines to tell the user.
	Notices []string

	settings     []Setting
	unsetSecrets []string
}

// AuthMethod says which of Claude's credentials to use.
type AuthMethod string

// The methods. AuthAuto takes whichever credential is there.
const (
	AuthAuto   AuthMethod = ""
	AuthAPIKey AuthMethod = "api-key"
	AuthOAuth  AuthMethod = "oauth"
)

// Agent holds Claude Code's settings. A zero field leaves its own default.
type Agent struct {
	Model      string
	MaxTurns   int
	BudgetUSD  float64
	AuthMethod AuthMethod
}

// Native holds the native provider's settings.
type Native struct {
	// Engine is auto, srt or bwrap.
	Engine string
	// SrtPath is absolute, a bare name to look up, or empty.
	SrtPath string
}

// Docker holds the docker provider's settings. A zero field leaves the adapter's default.
type Docker struct {
	Image string
	// Network is none, bridge or host.
	Network       string
	MemoryBytes   int64
	CPUs          float64
	Host, Context string
}

// E2B holds the e2b provider's settings. A zero field leaves the adapter's default.
type E2B struct {
	APIKey, Template           string
	Domain, APIURL, SandboxURL string
	Timeout                    time.Duration
}
