// Package agent knows how to call Claude Code, and how to read what it says.
package agent

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
)

// Program is the name of Claude Code's command.
const Program = "claude"

// InstallHint is the remedy where the host has no Claude Code.
const InstallHint = "Install it with `npm install -g @anthropic-ai/claude-code`."

// Transcripts is the folder under HOME that --continue reads.
const Transcripts = ".claude/projects"

// IsProgram reports whether a command starts a Claude Code session.
func IsProgram(argv []string) bool {
	if len(argv) == 0 || filepath.Base(argv[0]) != Program {
		return false
	}
	return len(argv) != 2 || !slices.Contains([]string{"--version", "-v", "--help", "-h"}, argv[1])
}

// UnattendedArgs are the arguments of a run whose prompt is on standard input.
func UnattendedArgs(settings config.Agent) []string {
	return WithSettings([]string{"-p", "--dangerously-skip-permissions", "--output-format", "stream-json", "--verbose"}, settings)
}

// WithSettings puts the settings before the user's own arguments, which so have the last word.
func WithSettings(args []string, settings config.Agent) []string {
	var flags []string
	if settings.Model != "" {
		flags = append(flags, "--model", settings.Model)
	}
	// Claude Code takes these two only when it runs unattended.
	if slices.Contains(args, "-p") || slices.Contains(args, "--print") {
		if settings.MaxTurns > 0 {
			flags = append(flags, "--max-turns", strconv.Itoa(settings.MaxTurns))
		}
		if settings.BudgetUSD > 0 {
			flags = append(flags, "--max-budget-usd", strconv.FormatFloat(settings.BudgetUSD, 'f', -1, 64))
		}
	}
	return append(flags, args...)
}

// Env is what Claude Code needs in a sandbox, given the value that stands for its credential.
func (a Access) Env(home, credential string) []string {
	env := []string{
		a.Variable + "=" + credential,
		// Without this it refuses to skip permissions as root.
		"IS_SANDBOX=1",
		"CLAUDE_CODE_TMPDIR=" + home,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"DISABLE_AUTOUPDATER=1",
	}
	if a.BaseURL != "" {
		env = append(env, "ANTHROPIC_BASE_URL="+a.BaseURL)
	}
	return env
}

// StateFile returns the path and content of a state in which every first-run
// question is answered: the sandbox is what makes the folder safe to trust.
func StateFile(home, workspace, credential string) (string, *strings.Reader) {
	type project struct {
		Trusted bool `json:"hasTrustDialogAccepted"`
	}
	type keys struct {
		Approved []string `json:"approved"`
	}
	// Claude Code remembers a key by its last 20 characters.
	const keyTail = 20
	state, _ := json.Marshal(struct {
		Onboarded bool               `json:"hasCompletedOnboarding"`
		Bypass    bool               `json:"bypassPermissionsModeAccepted"`
		Keys      keys               `json:"customApiKeyResponses"`
		Projects  map[string]project `json:"projects"`
	}{true, true, keys{[]string{credential[max(0, len(credential)-keyTail):]}}, map[string]project{workspace: {true}}})
	return path.Join(home, ".claude.json"), strings.NewReader(string(state))
}
