package sandboxtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// holderVariable carries a holderJob to the test binary that is started as a holder.
const holderVariable = "PARALLEL_CC_SANDBOXTEST_HOLDER"

type holderJob[C any] struct {
	Config    C
	Run       sandbox.RunID
	Workspace string
	Script    string
	Timeout   time.Duration
}

// Hold returns at once, unless the suite started this test binary to hold a
// sandbox and be killed or suspended. Then it gives Harness.HolderConfig to
// newProvider, holds the sandbox, and exits. Call it from TestMain or init.
func Hold[C any](newProvider func(config C) sandbox.Provider) {
	encoded := os.Getenv(holderVariable)
	if encoded == "" {
		return
	}
	var job holderJob[C]
	err := json.Unmarshal([]byte(encoded), &job)
	if err == nil {
		err = job.hold(newProvider(job.Config))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (job holderJob[C]) hold(provider sandbox.Provider) error {
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	defer cancel()
	closed := &gateway{}
	closed.network.Store(&policy.Network{})
	box, err := provider.Create(ctx, sandbox.Spec{
		Run: job.Run, Files: sandbox.Files{Workspace: job.Workspace}, Gateway: closed, Notify: func(string) {},
	})
	if err != nil {
		return err
	}
	cmd := shell(job.Script)
	// Hiding the file keeps a provider from handing it in, so the output depends on this process.
	cmd.Stdout, cmd.Timeout = struct{ io.Writer }{os.Stdout}, job.Timeout
	result, err := box.Exec(ctx, cmd)
	fmt.Print(describe(result))
	return errors.Join(err, box.Destroy(context.Background()))
}

func describe(result sandbox.Result) string { return fmt.Sprintf("%+v\n", result) }

// holder is another process, which holds the sandbox of the fixture's run.
type holder struct {
	*process
	cmd *exec.Cmd
}

// startHolder returns once the script has printed "ready".
func (f *fixture) startHolder(script string, timeout time.Duration) holder {
	if f.harness.HolderConfig == nil {
		f.Skip("not checked: without Harness.HolderConfig no other process can hold a sandbox")
	}
	config, err := json.Marshal(f.harness.HolderConfig)
	f.must(err)
	f.spec.Run = newRunID()
	job, err := json.Marshal(holderJob[json.RawMessage]{config, f.spec.Run, f.spec.Files.Workspace, script, timeout})
	f.must(err)
	self, err := os.Executable()
	f.must(err)

	// A test binary that does not call Hold must not run the suite again.
	h := holder{&process{f: f, done: make(chan struct{})}, exec.CommandContext(f.ctx, self, "-test.run=^$")}
	h.cmd.Env = append(os.Environ(), holderVariable+"="+string(job))
	h.cmd.Stdout, h.cmd.Stderr, h.cmd.WaitDelay = &h.stdout, &h.stderr, time.Second
	f.must(h.cmd.Start())
	go func() {
		defer close(h.done)
		if h.err = h.cmd.Wait(); h.err == nil && !strings.Contains(h.stdout.String(), "ready") {
			h.err = errors.New("the test binary does not call sandboxtest.Hold")
		}
	}()
	f.Cleanup(func() {
		h.kill()
		if left, err := f.provider.Reopen(context.Background(), f.spec.Run); err == nil {
			f.must(left.Destroy(context.Background()))
		}
	})
	h.await("ready")
	return h
}

func (h holder) kill() {
	_ = h.cmd.Process.Kill()
	<-h.done
}

func (h holder) wait() {
	h.f.Helper()
	if <-h.done; h.err != nil {
		h.f.Fatalf("the holder failed: %v\n%s", h.err, &h.stderr)
	}
}

// stateOfRun is what another process finds. A sandbox that is gone has stopped.
func (f *fixture) stateOfRun() sandbox.State {
	f.Helper()
	box, err := f.harness.New(f.T).Reopen(f.ctx, f.spec.Run)
	if errors.Is(err, sandbox.ErrGone) {
		return sandbox.Stopped
	}
	f.must(err)
	return f.state(box)
}

func checkHolderDeath(f *fixture) {
	script := `sh -c '` + heartbeat + `' >/dev/null 2>&1 & `
	if f.claims(policy.CapProcessIsolation) {
		script = "setsid " + script
	}
	h := f.startHolder(`echo work >kept; `+script+awaitHeartbeat+`; echo ready; sleep 300`, 0)
	equal(f, "state while the holder lives", f.stateOfRun(), sandbox.Running)
	h.kill()
	testkit.Eventually(f, "the sandbox stops after its holder's death", func() bool { return f.stateOfRun() != sandbox.Running })

	if f.claims(policy.CapLocalFiles) {
		testkit.Eventually(f, "the command ends after its holder's death", func() bool {
			before := f.onHost(f.spec.Files.Workspace, "beat")
			time.Sleep(500 * time.Millisecond)
			return f.onHost(f.spec.Files.Workspace, "beat") == before
		})
		equal(f, "the work", f.onHost(f.spec.Files.Workspace, "kept"), "work\n")
	}
	left, err := f.provider.Reopen(f.ctx, f.spec.Run)
	if errors.Is(err, sandbox.ErrGone) && f.claims(policy.CapLocalFiles) {
		return
	}
	f.must(err)
	if !f.claims(policy.CapLocalFiles) {
		f.expectWork(left)
	}
	f.must(left.Destroy(f.ctx))
	f.expectGone()
}

// expectWork checks that a sandbox which holds the only copy of the file "kept" hands it over.
func (f *fixture) expectWork(box sandbox.Sandbox) {
	f.Helper()
	var work strings.Builder
	f.must(box.Download(f.ctx, "kept", &work))
	equal(f, "the work", work.String(), "work\n")
}

func (f *fixture) expectGone() {
	f.Helper()
	if _, err := f.harness.New(f.T).Reopen(f.ctx, f.spec.Run); !errors.Is(err, sandbox.ErrGone) {
		f.Errorf("Reopen after Destroy = %v, want ErrGone", err)
	}
}
