package e2b

import (
	"context"
	"errors"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/envd"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/supervisor"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// outputLimit is how much is kept of what the adapter's own commands print.
const outputLimit = 16 << 10

// Templates put their tools on the PATH of a login shell, which is what E2B's
// own clients run. A profile may print, so the answer follows a NUL.
const prepareScript = `mkdir -p -- "$1" && printf '\0%s\0' "$PATH"`

// tenure is a spell during which this process holds the VM: it renews the lease
// and may run commands.
type tenure struct {
	runner *supervisor.Runner
	end    context.CancelCauseFunc
	env    []string
}

func (t *tenure) run(ctx context.Context, job supervisor.Job) (sandbox.Result, error) {
	result, err := t.runner.Run(ctx, job)
	if err != nil && ctx.Err() == nil && advice.Hint(err) == "" {
		err = advice.Wrap(err, "cannot run a command on E2B",
			"Try again. If it keeps failing, rebuild the template, which needs an account named "+user+".")
	}
	return result, err
}

// hold returns the current tenure, taking the VM over if there is none.
func (b *box) hold(ctx context.Context) (*tenure, error) {
	select {
	case b.taking <- struct{}{}:
		defer func() { <-b.taking }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if b.isDestroyed() {
		return nil, errDestroyed()
	}
	if t := b.current(); t != nil {
		return t, nil
	}
	if err := b.resume(ctx); err != nil {
		return nil, b.provider.explain(err, "resume the sandbox")
	}
	return b.begin(ctx)
}

func (b *box) current() *tenure {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tenure
}

// begin starts a tenure on a running VM. It ends what an earlier holder left
// running, and shows that commands work.
func (b *box) begin(ctx context.Context) (*tenure, error) {
	life, end := context.WithCancelCause(context.Background())
	t := &tenure{
		runner: &supervisor.Runner{Daemon: b.daemon, Life: life, Revive: b.revive, Outage: b.provider.outage, Log: b.provider.config.Log},
		end:    end,
		env:    []string{"HOME=" + home, "TMPDIR=/tmp"},
	}
	b.mu.Lock()
	b.tenure = t
	b.mu.Unlock()
	go b.keepLease(life)

	ctx, cancel := context.WithTimeoutCause(ctx, 3*b.provider.api.Silence,
		advice.New("the E2B sandbox does not answer", "Check your network, and E2B_SANDBOX_URL if you set it."))
	defer cancel()
	stdout, stderr := capped.Tail{Limit: outputLimit}, capped.Tail{Limit: outputLimit}
	result, err := t.run(ctx, supervisor.Job{Label: "prepare", Evict: true, Command: sandbox.Command{
		Argv: []string{"bash", "-l", "-c", prepareScript, "bash", workspace},
		Dir:  "/", Env: t.env, Stdout: &stdout, Stderr: &stderr,
	}})
	fields := strings.Split(stdout.String(), "\x00")
	if err == nil && (result.ExitCode != 0 || len(fields) < 3) {
		err = advice.New("cannot prepare the E2B sandbox: "+envd.Printable([]byte(stderr.String())),
			"The template needs bash, and a writable "+home+". Mend it, or choose another with --e2b-template.")
	}
	if err != nil {
		b.release(err)
		return nil, err
	}
	t.env = append(t.env, "PATH="+fields[len(fields)-2])
	return t, nil
}

// release ends the tenure, and fails its commands with cause.
func (b *box) release(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expiry.stop()
	if b.tenure != nil {
		b.tenure.end(cause)
		b.tenure = nil
	}
}

func (b *box) resume(ctx context.Context) error {
	vm, err := b.provider.api.Resume(ctx, b.id, b.provider.config.Lease)
	if err == nil && vm.Token != "" {
		b.daemon.SetToken(vm.Token)
	}
	return err
}

// revive finds out why a connection failed. A VM whose lease ran out, as it
// does while a laptop sleeps, is woken. Only a VM that is gone is an error.
func (b *box) revive(ctx context.Context) error {
	// The VM may be in reach while the API is not.
	brief, cancel := context.WithTimeout(ctx, b.provider.api.Silence)
	defer cancel()
	vm, err := b.provider.api.Get(brief, b.id)
	if err == nil && vm.State == sandbox.Paused && b.current() != nil {
		err = b.resume(ctx)
	}
	if errors.Is(err, sandbox.ErrGone) {
		return b.provider.explain(err, "go on with the command")
	}
	return nil
}
