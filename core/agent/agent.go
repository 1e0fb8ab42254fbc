// Package agent is the port for a coding agent, such as Claude Code. An adapter
// says how to start its agent and what that needs, and turns its output into events.
package agent

import (
	"io"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Agent is one coding agent. Its methods are safe for concurrent use.
type Agent interface {
	Info() Info

	// Access finds the agent's API and the user's credential for it on the host.
	// Its error carries the user's next step (see package advice).
	Access(getenv func(string) string, home string) (Access, error)

	// PromptArgs are the arguments of an unattended run, which gets its prompt on standard input.
	PromptArgs(Settings) []string

	// SessionArgs adds the settings to arguments that the user gave the agent's
	// program. ok is false if those start no session, as --version does not.
	SessionArgs(args []string, settings Settings) (all []string, ok bool)

	// SetUp returns what the agent needs in a sandbox.
	SetUp(Sandbox) Setup

	// NewParser returns the reader of one unattended run's standard output.
	NewParser(emit func(Event)) Parser
}

// Info holds the facts about an agent that never change.
type Info struct {
	// Title names the agent in messages, and Program is its command.
	Title, Program string
	// InstallHint is the remedy where the host lacks the program.
	InstallHint string
	// HistoryDir is the folder under HOME that lets a session go on with an
	// earlier one. It is slash-separated, and may be empty.
	HistoryDir string
}

// Settings are those that every agent has. A zero field leaves the agent's own default.
type Settings struct {
	Model     string
	MaxTurns  int
	BudgetUSD float64
}

// Access is where an agent's API is, and the credential for it.
type Access struct {
	// Variable is the name under which the agent must find Value.
	Variable, Value string
	// Source says where Value came from, and is safe to show.
	Source string
	// Endpoint is allowed, and is the only host that gets Value.
	Endpoint policy.HostRule
	// Env holds further NAME=VALUE entries that lead the agent to Endpoint. None is secret.
	Env []string
}

// String leaves the credential out, so that printing an Access does no harm.
func (a Access) String() string { return a.Source + " for " + a.Endpoint.String() }

// Sandbox is the place in which an agent is about to start.
type Sandbox struct {
	// Home and Workspace are absolute paths inside it.
	Home, Workspace string
	// Private is set where Home shows the user's own files. The agent's state then
	// belongs in this folder, and Info.HistoryDir is below it.
	Private string
	// Credential is what the agent finds in Access.Variable, which is usually a placeholder.
	Credential string
	// Interactive is false for a run with a prompt.
	Interactive bool
}

// Setup is what is added to a sandbox for an agent.
type Setup struct {
	// Env holds NAME=VALUE entries.
	Env   []string
	Files []File
}

// File is a private file at an absolute path inside the sandbox.
type File struct {
	Path    string
	Content []byte
}

// Parser turns an agent's output into events as it is written. The output is
// untrusted: no write fails, and memory stays bounded.
type Parser interface {
	io.Writer
	// Judge is called once, after the last write, with how the program ended.
	Judge(sandbox.Result) run.Verdict
}
