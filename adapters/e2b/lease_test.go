package e2b

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/control"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func (f *fixture) isExpiring() bool {
	select {
	case <-f.box.Info().Expiring:
		return true
	default:
		return false
	}
}

func (f *fixture) status() sandbox.State {
	f.Helper()
	state, err := f.box.Status(f.ctx)
	f.NoErr(err)
	return state
}

func TestLeaseIsRenewed(t *testing.T) {
	f := newFixture(t, standin.Options{MaxLease: 4 * time.Second}).create()
	f.server.Inject(standin.Fault{Kind: standin.Unavailable, On: "/timeout", Count: 2})
	first := f.server.VMs()[0]
	testkit.Eventually(t, "the first lease is over", func() bool { return time.Since(first.EndAt) > time.Second })
	f.Equal(f.status(), sandbox.Running)
	f.Equal(f.server.VMs()[0].StartedAt, first.StartedAt) // it never paused
	f.True(!f.isExpiring())                               // a short lease is not the plan's limit
	f.Equal(f.notices.String(), "")
	f.allFaultsStruck()
}

func TestDeadHoldersWorkIsPausedAndThenRecovered(t *testing.T) {
	f := newFixture(t, standin.Options{})
	f.reconfigure(func(c *Config) { c.Lease = 2 * time.Second })
	f.create().start(f.ctx, shell(`(setsid sh -c "$1" &); sleep 300`, heartbeat)).printed("ready")
	// Like a killed process, the holder stops renewing and says nothing to the VM.
	f.box.(*box).release(errors.New("killed"))
	testkit.Eventually(t, "the VM pauses", func() bool { return f.state() == standin.Paused })

	f.reopen()
	f.Equal(f.status(), sandbox.Paused)
	metrics, err := f.box.Metrics(f.ctx)
	f.NoErr(err)
	f.True(metrics.CostUSD > 0 && metrics.MemoryBytes > 0)
	f.Equal(f.state(), standin.Paused) // looking does not wake it

	f.sh(stillness)
	f.Equal(f.state(), standin.Running)
	end := f.server.VMs()[0].EndAt
	testkit.Eventually(t, "the lease is renewed", func() bool { return f.server.VMs()[0].EndAt.After(end) || f.state() != standin.Running })
	f.Equal(f.state(), standin.Running)
}

func TestTakeoverEndsTheEarlierHoldersCommands(t *testing.T) {
	f := started(t)
	earlier := f.start(f.ctx, shell(heartbeat)).printed("ready")
	f.reopen()
	f.NoErr(f.box.Download(f.ctx, "beat", io.Discard))
	f.sh(stillness)
	f.explains(earlier.wait(), "supervisor", "took the sandbox over")
}

func TestCommandGoesOnAfterItsLeaseRanOut(t *testing.T) {
	f := started(t)
	stdin, typed := io.Pipe()
	cmd := shell(`echo one; cat; echo three`)
	cmd.Stdin = stdin
	r := f.start(f.ctx, cmd).printed("one")
	first := f.server.VMs()[0].StartedAt
	f.server.PauseAll()
	_, err := io.WriteString(typed, "two\n")
	f.NoErr(errors.Join(err, typed.Close()))
	f.Equal(r.exits(0), "one\ntwo\nthree\n")
	f.True(f.server.VMs()[0].StartedAt.After(first))
}

func TestPause(t *testing.T) {
	f := started(t)
	r := f.start(f.ctx, shell(heartbeat)).printed("ready")
	pauser := f.box.(sandbox.Pauser)
	f.NoErr(pauser.Pause(f.ctx))
	f.NoErr(pauser.Pause(f.ctx))
	f.explains(r.wait(), "paused", "work is kept")
	f.Equal(f.status(), sandbox.Paused)

	f.sh(stillness)
	f.NoErr(pauser.Pause(f.ctx))
	lastStart := f.server.VMs()[0].StartedAt
	f.reopen()
	f.NoErr(f.box.Destroy(f.ctx))
	f.Equal(f.state(), standin.Killed)
	f.Equal(f.server.VMs()[0].StartedAt, lastStart) // it was not woken to be destroyed
	f.True(errors.Is(pauser.Pause(f.ctx), sandbox.ErrGone))
}

func TestFailedDestroyCanBeRepeated(t *testing.T) {
	f := started(t)
	f.server.Inject(standin.Fault{Kind: standin.Unavailable, Count: 100})
	f.explains(f.box.Destroy(f.ctx), f.box.Info().ID, "Try again")
	_, err := f.box.Status(f.ctx)
	f.explains(err, "no capacity", "Try again")
	f.server.Heal()
	f.NoErr(f.box.Destroy(f.ctx))
	f.Equal(f.state(), standin.Killed)
}

func TestExpiringComesBeforeThePlansLimit(t *testing.T) {
	f := newFixture(t, standin.Options{MaxLease: 7 * time.Second, PlanLimit: 8 * time.Second})
	f.reconfigure(func(c *Config) { c.Timeout = time.Hour })
	f.create()
	testkit.Eventually(t, "the sandbox expires", f.isExpiring)
	f.Equal(f.state(), standin.Running)
	f.True(strings.Contains(f.notices.String(), "plan's limit"))
	f.Equal(strings.Count(f.notices.String(), "\n"), 1)

	// Collecting that overruns the limit still succeeds.
	testkit.Eventually(t, "the VM pauses", func() bool { return f.state() == standin.Paused })
	f.Equal(f.sh("echo collected"), "collected\n")
}

func TestExpiringComesBeforeTheConfiguredTimeout(t *testing.T) {
	f := newFixture(t, standin.Options{})
	f.reconfigure(func(c *Config) { c.Timeout = 2 * time.Second })
	testkit.Eventually(t, "the sandbox expires", f.create().isExpiring)
	testkit.Eventually(t, "the timeout is announced", func() bool { return strings.Contains(f.notices.String(), "provider's timeout is near") })
}

func TestMetricsArithmetic(t *testing.T) {
	is := is.New(t)
	start := time.Unix(1000, 0)
	vm := control.VM{StartedAt: start, EndAt: start.Add(time.Hour), Now: start.Add(5 * time.Hour), CPUs: 2, MemoryMiB: 512}
	got := summarize(vm, []control.Sample{
		{Unix: 900, CPUs: 2, CPUPercent: 100, MemoryBytes: 1},
		{Unix: 1005, CPUs: 2, CPUPercent: 50, MemoryBytes: 2},
		{Unix: 1010, CPUs: 2, CPUPercent: 10, MemoryBytes: 3},
	})
	is.Equal(got.Uptime, time.Hour) // time after the pause is free
	is.Equal(got.CPUTime, 6*time.Second)
	is.Equal(got.MemoryBytes, int64(3))
	is.Equal(int(got.CostUSD*1e4+0.5), 1089)
}
