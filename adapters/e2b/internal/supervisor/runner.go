// Package supervisor runs commands in an E2B VM without losing a byte.
//
// E2B's daemon discards output while nobody is attached, takes arguments as
// UTF-8, lists every process's environment, and signals single processes. So
// the daemon only ever starts supervisor.pl, which is harmless to start twice.
// That takes the command on its standard input, owns the command's process
// tree, and keeps its output in memory until we have acknowledged it.
package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/backoff"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/envd"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// quitGrace is how long a cancelled Run waits to hear that the command is dead.
const quitGrace = 5 * time.Second

// Runner runs commands in one VM.
type Runner struct {
	Daemon *envd.Client
	// Context is the lifetime of all commands. When it ends, they fail with its cause.
	Context context.Context
	// CheckVM is called when connecting again did not help. Its error ends the command.
	CheckVM func(context.Context) error
	// MaxOutage is how long the VM may be out of reach before a command fails.
	MaxOutage time.Duration
	Log       *slog.Logger
}

// Job is a command whose Dir is absolute.
type Job struct {
	sandbox.Command
	// Label names the job in the daemon's list of processes.
	Label string
	// KillOthers first ends every other job in the VM.
	KillOthers bool
}

// Run returns how the job ended, under the contract of sandbox.Sandbox's Exec.
func (r *Runner) Run(ctx context.Context, job Job) (sandbox.Result, error) {
	launch, err := launchFrames(job)
	if err != nil {
		return sandbox.Result{}, err
	}
	// The connections outlive ctx, because killing the command takes them.
	work, abort := context.WithCancelCause(r.Context)
	s := newSession(r, job, abort)
	detach := context.AfterFunc(ctx, func() { abort(context.Cause(ctx)) })
	stream, err := s.open(work)
	detach()
	if err != nil {
		abort(err)
		return sandbox.Result{}, err
	}

	active, stop := context.WithCancel(ctx)
	defer stop()
	go s.feed(active, launch)
	go func() { abort(s.receive(work, active, stream)) }()

	select {
	case <-s.exited:
	case <-work.Done():
	case <-ctx.Done():
	}
	stop()
	go s.quit(work)
	select {
	case <-s.exited:
		return s.result, nil
	default:
	}
	if ctx.Err() == nil {
		return sandbox.Result{}, context.Cause(work)
	}
	_ = backoff.Sleep(work, quitGrace)
	return sandbox.Result{}, context.Cause(ctx)
}

// retry calls attempt until it succeeds, fails for good, or has made no
// progress for MaxOutage.
func (r *Runner) retry(ctx context.Context, attempt func() (progress bool, err error)) error {
	var since time.Time
	for failures := 0; ; failures++ {
		progress, err := attempt()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, envd.ErrInterrupted):
			return err
		case progress || failures == 0:
			since, failures = time.Now(), 0
		case time.Since(since) > r.MaxOutage:
			return advice.Wrap(err, "the E2B sandbox is out of reach",
				"Check your network. The sandbox pauses by itself and keeps the work, so `parallel-cc kill` can still collect it.")
		}
		r.Log.Debug("reconnecting to the E2B sandbox", "error", err)
		if failures == 0 {
			continue
		}
		if err := r.CheckVM(ctx); err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(failures-1)); err != nil {
			return err
		}
	}
}
