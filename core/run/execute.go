package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Grace is how long a command has between being told to end and SIGKILL.
const Grace = sandbox.Grace

// SetUp runs the set-up commands, with all their output going to w.
func (s *Session) SetUp(w io.Writer) error {
	for i, script := range s.plan.Setup {
		result, _, err := s.supervise(context.Background(), sandbox.Command{Argv: []string{"sh", "-c", script}, Stdout: w, Stderr: w})
		if err == nil && result.ExitCode != 0 {
			err = advice.New(fmt.Sprintf("set-up command %d failed with status %d, so the command did not run", i+1, result.ExitCode),
				"Mend the set-up command. If it was refused a host, allow that with --allow-host.")
		}
		if err != nil {
			s.Fail(err)
			return err
		}
	}
	return nil
}

// Run runs the job, whose end decides the run's status. job.Signals, if set, is
// used in place of the signals that reach Signal.
func (s *Session) Run(ctx context.Context, job Job) {
	if job.Signals == nil {
		job.Signals = s.signals
	}
	s.update(func(r *Record) { s.jobRunning, r.Status = true, Running })
	// Recovery does not depend on this status, so a short command never waits for it to be stored.
	saving := time.AfterFunc(10*time.Millisecond, s.checkpoint)
	result, signalled, err := s.supervise(ctx, job.Command)
	saving.Stop()
	s.update(func(r *Record) { s.jobRunning, r.Status = false, Ready })

	var verdict Verdict
	if job.Judge != nil {
		verdict = job.Judge(result)
		s.update(func(r *Record) { r.Metrics.AgentCostUSD, r.Metrics.AgentTurns = verdict.CostUSD, verdict.Turns })
	}
	code, reason := result.ExitCode, s.stopped()
	switch {
	case err != nil || reason != nil && reason.status == TimedOut:
		s.Fail(err)
	case reason != nil:
		s.conclude(Cancelled, code, reason)
	case result.OutOfMemory:
		s.conclude(Failed, code, advice.New("the command was killed for using too much memory", "Raise the limit with --memory."))
	case code == 0 && verdict.Err == nil:
		s.conclude(Completed, 0, nil)
	case signalled != 0 && code == 0:
		s.conclude(Cancelled, signalled.ExitCode(), nil)
	case signalled != 0:
		s.conclude(Cancelled, code, nil)
	default:
		s.conclude(Failed, max(code, 1), verdict.Err)
	}
}

// Exec runs a further command, which has no say in the run's status. If the
// run times out under it, the exit status is ExitTimeout.
func (s *Session) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Result, error) {
	result, _, err := s.supervise(ctx, cmd)
	if reason := s.stopped(); err == nil && reason != nil && reason.status == TimedOut {
		result.ExitCode = ExitTimeout
	}
	return result, err
}

// supervise runs cmd, and also returns the last signal that the caller sent it.
func (s *Session) supervise(ctx context.Context, cmd sandbox.Command) (sandbox.Result, sandbox.Signal, error) {
	s.mu.Lock()
	p, err := s.place, s.usable()
	if err == nil {
		s.commands.Add(1)
		defer s.commands.Done()
	}
	s.mu.Unlock()
	if err != nil {
		return sandbox.Result{}, 0, err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	in, out := cmd.Signals, make(chan sandbox.Signal, 8)
	last := make(chan sandbox.Signal)
	go func() { last <- s.escalate(ctx, cancel, in, out) }()

	cmd.Dir, cmd.Env, cmd.Signals = cmp.Or(cmd.Dir, s.plan.Dir), slices.Concat(p.env, cmd.Env), out
	result, err := p.box.Exec(ctx, cmd)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	cancel(nil)
	return result, <-last, err
}

// escalate passes signals on until ctx ends. A request to end is followed by
// SIGKILL, and if even that brings no answer the command is given up.
func (s *Session) escalate(ctx context.Context, giveUp context.CancelCauseFunc, in <-chan sandbox.Signal, out chan<- sandbox.Signal) (last sandbox.Signal) {
	var kill, silence <-chan time.Time
	send := func(sig sandbox.Signal, final bool) {
		select {
		case out <- sig:
		default:
		}
		if final && kill == nil {
			kill = time.After(Grace)
		}
	}
	interrupts := 0
	for stopping := s.stopping.Done(); ; {
		select {
		case last = <-in:
			if last == sandbox.SIGINT {
				interrupts++
			}
			send(last, last == sandbox.SIGTERM || last == sandbox.SIGHUP || interrupts > 1)
		case <-stopping:
			stopping = nil
			send(sandbox.SIGTERM, true)
		case <-kill:
			send(sandbox.SIGKILL, true)
			silence = time.After(Grace)
		case <-silence:
			giveUp(advice.New("the sandbox stopped answering", "Run `parallel-cc doctor`, then try again."))
		case <-ctx.Done():
			return last
		}
	}
}
