//go:build unix

package runner_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/runnertest"
	"github.com/parallel-cc/parallel-cc/app/runner/runs"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// tidy exits 0 when it is told to end, as many programs do.
const tidy = "trap 'exit 0' TERM; echo x >work; echo ready; while :; do sleep 0.02; done"

func TestTheStoredOutcomeIsTheTrueOne(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		timeout time.Duration
		stop    func(*runner.Session)
		status  run.Status
		code    int
	}{
		"it succeeds":      {script: "echo x >work; echo ready", status: run.Completed},
		"it fails":         {script: "echo x >work; echo ready; exit 3", status: run.Failed, code: 3},
		"it is killed":     {script: tidy, stop: func(r *runner.Session) { r.Cancel("killed") }, status: run.Cancelled, code: 143},
		"it gets a signal": {script: tidy, stop: func(r *runner.Session) { r.Signal(sandbox.SIGTERM) }, status: run.Cancelled},
		"it times out":     {script: tidy, timeout: 3 * time.Second, status: run.TimedOut, code: run.ExitTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, p := is.New(t), runnertest.New(t)
			p.Timeout = c.timeout
			r, started := p.Open(runnertest.Script(c.script)), runnertest.NewStarted()
			if c.stop != nil {
				go func() {
					<-started.C
					c.stop(r)
				}()
			}
			r.Execute(t.Context(), sandbox.Command{Stdout: started})
			returned := r.Close()
			stored, err := p.Folder(r).Load()
			is.NoErr(err)
			for _, record := range []run.Record{returned, stored} {
				is.Equal(record.Status, c.status)
				is.Equal(*record.ExitCode, c.code)
				is.Equal(record.Success, c.status == run.Completed)
			}
			is.Equal(p.Sh("git show work:work"), "x")
			is.True(stored.Settled && !p.Folder(r).IsHeld())
		})
	}
}

func TestOnlyARunWithoutAJobSucceedsWhenStoppedAtOnce(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	for want, task := range map[run.Status]runner.Task{run.Cancelled: runnertest.Script("true"), run.Completed: {}} {
		r := p.Open(task)
		r.Cancel("killed")
		is.Equal(r.Close().Status, want)
	}
}

func TestALogGetsTheOutputAndTheErrorWhenNobodyWatches(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	task := runnertest.Script("echo out; echo err >&2; echo x >work")
	task.Logged = true
	r := p.Open(task)
	gone, watcher := io.Pipe()
	is.NoErr(gone.Close())
	r.Execute(t.Context(), sandbox.Command{Stdout: watcher})
	p.Sh(": >.git/refs/heads/work.lock")
	is.Equal(r.Close().Status, run.Failed) // the job succeeded, but its work did not arrive
	log := p.Sh(`cat "$1"`, p.Folder(r).LogFile())
	is.True(strings.Contains(log, "out\n") && strings.Contains(log, "err\n") && strings.Contains(log, "work.lock"))
}

func TestATaskThatNoProviderCouldRunIsRefusedBeforeAnyStarts(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	p.Sh("git branch work")
	_, err := runner.StartBatch(t.Context(), p.Options, []runner.Task{{Argv: []string{"true"}, Branch: "free"}, runnertest.Script("true")}, runner.BatchOptions{})
	is.True(err != nil && strings.Contains(err.Error(), "already exists"))
	is.Equal(p.Sh("ls ../state/runs 2>/dev/null || true"), "")
}

func TestTheEndOfItsContextStopsARunAndKeepsItsWork(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	var kinds []runner.EventKind
	p.OnEvent = func(e runner.Event) {
		if e.Kind != runner.Notice {
			kinds = append(kinds, e.Kind)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	started := runnertest.NewStarted()
	go func() {
		<-started.C
		cancel()
	}()
	record, err := runner.Run(ctx, p.Options, runnertest.Script(tidy), sandbox.Command{Stdout: started})
	is.True(err == nil && record.Status == run.Cancelled)
	is.Equal(p.Sh("git show work:work"), "x")
	is.Equal(kinds, []runner.EventKind{runner.Started, runner.Finished})
}

func TestASandboxStaysUntilItIsClosed(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	session := p.Open(runner.Task{Branch: "work"})
	found, err := runs.Manager{StateDir: p.Host.StateDir}.Last(p.Repo)
	is.NoErr(err)
	for _, exec := range []func(context.Context, sandbox.Command) (sandbox.Result, error){session.Exec, found.Exec} {
		_, err := exec(t.Context(), sandbox.Command{})
		is.True(err != nil)
		result, err := exec(t.Context(), sandbox.Command{Argv: []string{"sh", "-c", "echo x >>work; exit 4"}})
		is.True(err == nil && result.ExitCode == 4)
	}
	is.True(session.Close().Success)
	is.Equal(p.Sh("git show work:work"), "x\nx")
}

func TestWhatCannotWorkIsRefusedBeforeARunBegins(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), runnertest.New(t)
	command, unset, alone := runner.Task{Argv: []string{"true"}}, p.Options, p.Options
	unset.Policy.Secrets, alone.Providers = []policy.Secret{{Name: "UNSET"}}, nil
	refusal := func(opts runner.Options, task runner.Task) error {
		_, err := runner.Run(t.Context(), opts, task, sandbox.Command{})
		return err
	}
	_, mixed := runner.StartBatch(t.Context(), p.Options, []runner.Task{{Prompt: "p"}, command}, runner.BatchOptions{})
	for why, err := range map[string]error{
		"nothing to run": refusal(p.Options, runner.Task{}), "both": refusal(p.Options, runner.Task{Argv: command.Argv, Prompt: "p"}),
		"UNSET": refusal(unset, command), "no provider": refusal(alone, command), "mixes": mixed,
	} {
		is.True(err != nil && strings.Contains(err.Error(), why) && advice.Hint(err) != "")
	}
	is.NoErr(refusal(p.Options, command))
}
