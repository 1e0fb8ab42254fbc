// Package launch joins core's use case to the app's store, workspace, proxy and agent.
package launch

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Options are what all runs of one command line share.
type Options struct {
	Host     host.Host
	Config   *config.Config
	Location workspace.Location
	Registry *fallback.Registry
	Agent    outfit.AgentUse

	WithChanges bool
	// Track records changes made in place, and the sandbox's metrics.
	Track bool
	// OnTerminal lifts the default timeout of a local command.
	OnTerminal bool

	Notify func(string)
	Log    *slog.Logger
}

// Task is what one run does: a command, a prompt, or neither for a sandbox that only stays.
type Task struct {
	Argv   []string
	Prompt string
	Branch string
	// Logged keeps the output for `logs`. A prompt's always is.
	Logged bool
}

// Title names a task in lists.
func (t Task) Title() string {
	if len(t.Argv) > 0 {
		return ui.Line(filepath.Base(t.Argv[0]), 200)
	}
	return ui.Line(t.Prompt, 200)
}

// UsesAgent says what a task needs of Claude Code.
func (t Task) UsesAgent() outfit.AgentUse {
	switch {
	case t.Prompt != "":
		return outfit.Unattended
	case agent.IsProgram(t.Argv):
		return outfit.Attended
	default:
		return outfit.NoAgent
	}
}

// Launcher begins runs.
type Launcher struct {
	Options
	Outfit *outfit.Outfit
	// Order is the providers to try.
	Order []string
	// base is the commit that all branches start from, once pinned.
	base string
}

// New refuses whatever would fail on every provider, before anything starts.
func New(ctx context.Context, opts Options, tasks []Task) (*Launcher, error) {
	l := &Launcher{Options: opts}
	var err error
	if l.Order, err = opts.Registry.Order(opts.Config.Preference); err != nil {
		return nil, err
	}
	checked := map[string]bool{}
	for _, task := range tasks {
		if !checked[task.Branch] {
			checked[task.Branch] = true
			if err := workspace.New(l.workspaceOptions(task, "", "", opts.Notify)).Check(ctx); err != nil {
				return nil, err
			}
		}
	}
	if len(tasks) > 1 {
		if l.base, err = workspace.Head(ctx, l.workspaceOptions(tasks[0], "", "", opts.Notify)); err != nil {
			return nil, err
		}
	}
	l.Outfit, err = outfit.New(ctx, outfit.Options{
		Host: opts.Host, Config: opts.Config, Root: opts.Location.Root, Agent: opts.Agent, Notify: opts.Notify, Log: opts.Log,
	})
	return l, err
}

func (l *Launcher) workspaceOptions(task Task, id sandbox.RunID, dir string, notify func(string)) workspace.Options {
	return workspace.Options{
		Location: l.Location, Run: id, RunDir: dir,
		StateDir: l.Host.StateDir, Home: l.Host.Home, Environ: l.Host.Environ,
		Rules: l.Config.Policy.Filesystem, ConfigFiles: l.Config.Files,
		Branch: task.Branch, Title: task.Title(), Base: l.base, WithChanges: l.WithChanges,
		GitUser: l.Config.GitUser, GitEmail: l.Config.GitEmail,
		Track: l.Track, Notify: notify,
	}
}

// Predict returns the provider that a run would get, judged by probes alone.
func (l *Launcher) Predict(ctx context.Context) (sandbox.Provider, []fallback.Skip, error) {
	return l.Registry.Default(ctx, l.Order, l.Outfit.Policy.Needs(l.Location.Root))
}
