//go:build unix

package launch_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch/launchtest"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// tidy exits 0 when it is told to end, as many programs do.
const tidy = "trap 'exit 0' TERM; echo x >work; echo ready; while :; do sleep 0.02; done"

func TestTheStoredOutcomeIsTheTrueOne(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		timeout time.Duration
		stop    func(*launch.Run)
		status  run.Status
		code    int
	}{
		"it succeeds":      {script: "echo x >work; echo ready", status: run.Completed},
		"it fails":         {script: "echo x >work; echo ready; exit 3", status: run.Failed, code: 3},
		"it is killed":     {script: tidy, stop: func(r *launch.Run) { r.Cancel("killed") }, status: run.Cancelled, code: 143},
		"it gets a signal": {script: tidy, stop: func(r *launch.Run) { r.Signal(sandbox.SIGTERM) }, status: run.Cancelled},
		"it times out":     {script: tidy, timeout: 3 * time.Second, status: run.TimedOut, code: run.ExitTimeout},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, p := is.New(t), launchtest.New(t)
			p.Timeout = c.timeout
			r, started := p.Open(launchtest.Script(c.script)), launchtest.NewStarted()
			if c.stop != nil {
				go func() {
					<-started.C
					c.stop(r)
				}()
			}
			r.Execute(t.Context(), sandbox.Command{Stdout: started})
			returned := r.Finish()
			stored, err := r.Folder.Load()
			is.NoErr(err)
			for _, record := range []run.Record{returned, stored} {
				is.Equal(record.Status, c.status)
				is.Equal(*record.ExitCode, c.code)
				is.Equal(record.Success, c.status == run.Completed)
			}
			is.Equal(p.Sh("git show work:work"), "x")
			is.True(stored.Settled && !r.Folder.IsHeld())
		})
	}
}

func TestOnlyARunWithoutAJobSucceedsWhenStoppedAtOnce(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), launchtest.New(t)
	for want, task := range map[run.Status]launch.Task{run.Cancelled: launchtest.Script("true"), run.Completed: {}} {
		r := p.Open(task)
		r.Cancel("killed")
		is.Equal(r.Finish().Status, want)
	}
}

func TestALogGetsTheOutputAndTheErrorWhenNobodyWatches(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), launchtest.New(t)
	task := launchtest.Script("echo out; echo err >&2; echo x >work")
	task.Logged = true
	r := p.Open(task)
	gone, watcher := io.Pipe()
	is.NoErr(gone.Close())
	r.Execute(t.Context(), sandbox.Command{Stdout: watcher})
	p.Sh(": >.git/refs/heads/work.lock")
	is.Equal(r.Finish().Status, run.Failed) // the job succeeded, but its work did not arrive
	log := p.Sh(`cat "$1"`, r.Folder.LogFile())
	is.True(strings.Contains(log, "out\n") && strings.Contains(log, "err\n") && strings.Contains(log, "work.lock"))
}

func TestATaskThatNoProviderCouldRunIsRefusedBeforeAnyStarts(t *testing.T) {
	t.Parallel()
	is, p := is.New(t), launchtest.New(t)
	p.Sh("git branch work")
	_, err := p.Launcher(launch.Task{Argv: []string{"true"}, Branch: "free"}, launchtest.Script("true"))
	is.True(err != nil && strings.Contains(err.Error(), "already exists"))
	is.Equal(p.Sh("ls ../state/runs 2>/dev/null || true"), "")
}
