package run

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// tidiesUp is a command that exits 0 at any signal.
func tidiesUp(_ context.Context, cmd sandbox.Command) (sandbox.Result, error) {
	<-cmd.Signals
	return sandbox.Result{}, nil
}

// The job of a sandbox that stays runs beside its owner, who closes the run as soon as it is stopped.
func TestAStoppedJobIsNeverASuccess(t *testing.T) {
	cancel := func(s *Session) { s.Cancel("asked") }
	terminate := func(s *Session) { s.Signal(sandbox.SIGTERM) }
	for name, c := range map[string]struct {
		stop    func(*Session)
		command func(context.Context, sandbox.Command) (sandbox.Result, error)
		code    int
	}{
		"cancelled":             {cancel, diesOf(sandbox.SIGTERM), 143},
		"cancelled, exits 0":    {cancel, tidiesUp, 143},
		"cancelled, killed":     {cancel, diesOf(sandbox.SIGKILL), 137},
		"holder signalled":      {terminate, diesOf(sandbox.SIGTERM), 143},
		"holder signalled, 0":   {terminate, tidiesUp, 0},
		"cancelled, no answers": {cancel, diesOf(0), 143},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{command: c.command}
				s := New(w.plan(t, local()))
				expect(t, "open", s.Open(), nil)
				go s.Run(t.Context(), Job{Command: sandbox.Command{Argv: []string{"job"}, Signals: make(chan sandbox.Signal)}})
				synctest.Wait()
				c.stop(s)
				<-s.Stopping()
				expectEnd(t, s.Close(), Cancelled, c.code)
				expectEnd(t, w.saved, Cancelled, c.code)
			})
		})
	}
}

func TestARunStoppedBeforeItsJobIsCancelled(t *testing.T) {
	for hasJob, want := range map[bool]ending{true: {status: Cancelled, code: 143}, false: {status: Completed}} {
		plan := new(world).plan(t, local())
		plan.HasJob = hasJob
		s := New(plan)
		expect(t, "open", s.Open(), nil)
		s.Cancel("asked")
		expectEnd(t, s.Close(), want.status, want.code)
	}
}

// The holder hears of the end only after its own clock has run out, as one that was suspended does.
func TestASandboxThatKeepsTimeSaysWhetherTheJobTimedOut(t *testing.T) {
	for name, c := range map[string]struct {
		result sandbox.Result
		want   ending
	}{
		"in time":  {sandbox.Result{}, ending{status: Completed}},
		"too late": {sandbox.Result{TimedOut: true}, ending{status: TimedOut, code: ExitTimeout}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &world{command: func(_ context.Context, cmd sandbox.Command) (sandbox.Result, error) {
					expect(t, "the time that is left", cmd.Timeout, 2*time.Second)
					time.Sleep(cmd.Timeout + Grace/2)
					expect(t, "signals from the holder", len(cmd.Signals), 0)
					return c.result, nil
				}}
				p := local()
				p.can = append(p.can, policy.CapTimeout)
				plan := w.plan(t, p)
				plan.Timeout = 3 * time.Second
				s := New(plan)
				expect(t, "open", s.Open(), nil)
				time.Sleep(time.Second)
				s.Run(t.Context(), Job{Command: sandbox.Command{Argv: []string{"job"}}})
				expectEnd(t, s.Close(), c.want.status, c.want.code)
			})
		})
	}
}

func TestAnUnreadNoticeDoesNotHoldTheTimeoutUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := (&world{command: diesOf(sandbox.SIGTERM)}).plan(t, local())
		plan.Timeout, plan.Notify = time.Hour, func(string) { <-t.Context().Done() }
		record := complete(New(plan), Job{})
		expectEnd(t, record, TimedOut, ExitTimeout)
		expect(t, "elapsed", record.ElapsedMS, time.Hour.Milliseconds())
	})
}

func TestAnUnusedSandboxIsRememberedUntilItIsGone(t *testing.T) {
	w := &world{failing: []string{"cloud.send", "cloud.destroy"}}
	plan := w.plan(t, cloud(), local())
	record := complete(New(plan), Job{})
	expectEnd(t, record, Completed, 0)
	expect(t, "saved", w.saved.Provider+" "+strings.Join(w.saved.Leftovers, ","), "local cloud")

	record, err := RemoveLeftovers(t.Context(), record, plan.Registry.Get)
	expect(t, "kept after another failure", err != nil && len(record.Leftovers) == 1, true)
	w.failing, w.calls = nil, nil
	record, err = RemoveLeftovers(t.Context(), record, plan.Registry.Get)
	expect(t, "forgotten", err == nil && len(record.Leftovers) == 0, true)
	expect(t, "calls", w.history(), "cloud.reopen cloud.destroy")
}

func TestEachLongStepIsAnnounced(t *testing.T) {
	w := &world{}
	plan := w.plan(t, cloud())
	plan.Progress = func(step string) func() {
		_ = w.call("(" + strings.Fields(step)[0])
		return func() { _ = w.call(")") }
	}
	complete(New(plan), Job{})
	expect(t, "calls", w.history(),
		"(preparing prepare ) (starting cloud.create ) (setting cloud.send ) cloud.job (collecting collect cloud.destroy release )")
}

func TestALastRecordThatCannotBeSavedIsReported(t *testing.T) {
	w := &world{}
	s := New(w.plan(t, local()))
	expect(t, "open", s.Open(), nil)
	w.failing = []string{"save"}
	record := s.Close()
	expectEnd(t, record, Completed, 0)
	expect(t, "warned", slices.ContainsFunc(record.Warnings, func(line string) bool { return strings.Contains(line, "cannot save") }), true)
}
