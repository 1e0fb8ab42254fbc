package launch

import (
	"context"
	"io"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/progress"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Run is a run that this process holds. Its owner must call Finish.
type Run struct {
	*run.Session
	Task   Task
	Folder store.Folder

	launcher *Launcher
	held     *store.Held
	server   *holder.Server
	fittings *outfit.Fittings
	log      *outputLog
}

// Begin gives a task its ID and folder. notify gets the run's own notices.
func (l *Launcher) Begin(task Task, notify func(string)) (_ *Run, err error) {
	held, err := store.New(l.Host.StateDir).Create()
	if err != nil {
		return nil, err
	}
	r := &Run{Task: task, Folder: held.Folder, launcher: l, held: held}
	defer func() {
		if err != nil {
			r.log.close()
			_ = held.Remove()
		}
	}()
	tell := notify
	if task.Logged || task.Prompt != "" {
		if r.log, err = openLog(held.LogFile(), notify); err != nil {
			return nil, err
		}
		tell = func(line string) {
			r.log.notice(line)
			notify(line)
		}
	}

	r.Session = run.New(run.Plan{
		ID: held.ID, Title: task.Title(), Root: l.Location.Root, Dir: l.Location.Subdir,
		Policy: l.Outfit.Policy, Order: l.Order, Setup: l.Config.Setup,
		Timeout: l.Config.Timeout, UntimedIfLocal: l.OnTerminal && !l.Config.TimeoutSet,
		HasJob:    len(task.Argv) > 0 || task.Prompt != "",
		Measure:   l.Track,
		Registry:  l.Registry,
		Workspace: workspace.New(l.workspaceOptions(task, held.ID, held.Dir, tell)),
		Store:     held,
		Fit: func(provider sandbox.Provider) (_ run.Fittings, err error) {
			r.fittings, err = l.Outfit.Fit(provider, tell)
			return r.fittings, err
		},
		Notify:   tell,
		Progress: func(step string) func() { return progress.Step(step, notify) },
		Log:      l.Log,
	})
	r.server, err = holder.Serve(held.Dir, r.Session, r.Execute)
	return r, err
}

// SetUp runs the set-up commands. Their output goes to w, which may be nil, and to the log.
func (r *Run) SetUp(w io.Writer) error { return r.Session.SetUp(r.log.beside(w)) }

// Execute runs the task on the given streams, any of which may be nil. For a
// prompt, standard output carries Claude Code's events, for an agent.Stream.
func (r *Run) Execute(ctx context.Context, streams sandbox.Command) {
	job := run.Job{Command: streams}
	settings := r.launcher.Config.Agent
	if r.Task.Prompt != "" {
		events := agent.NewStream(func(step agent.Step) { _, _ = io.WriteString(r.log, step.Full()) })
		job.Argv = append([]string{r.fittings.Program()}, agent.UnattendedArgs(settings)...)
		job.Stdin, job.Judge = strings.NewReader(r.Task.Prompt), events.Judge
		job.Stdout, job.Stderr = tee{events, streams.Stdout}, r.log.beside(streams.Stderr)
		r.Run(ctx, job)
		return
	}

	job.Argv = r.Task.Argv
	if r.Task.UsesAgent() == outfit.Attended {
		job.Argv = append(job.Argv[:1:1], agent.WithSettings(job.Argv[1:], settings)...)
		if job.Argv[0] == agent.Program {
			job.Argv[0] = r.fittings.Program()
		}
	}
	job.Stdout, job.Stderr = r.log.beside(streams.Stdout), r.log.beside(streams.Stderr)
	r.Run(ctx, job)
}

// Finish collects the work, removes the sandbox and lets go of the run.
func (r *Run) Finish() run.Record {
	record := r.Close()
	if record.Error != "" {
		r.log.notice(record.Error)
	}
	r.log.close()
	r.held.Release()
	r.server.Close()
	return record
}
