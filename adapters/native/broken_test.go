//go:build unix

package native

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

type fault string

const (
	noTimeout     fault = "no timeout"
	timerInHolder fault = "the holder keeps the time"
	noTLSProxy    fault = "HTTPS skips the proxy"
	noPortProxy   fault = "a port skips the proxy"
	noPrivate     fault = "a private address skips the proxy"
)

// faultyConfig is a Config with a fault to put into the provider, if any.
type faultyConfig struct {
	Config
	Fault fault
}

func (c faultyConfig) provider() sandbox.Provider {
	if c.Fault == "" {
		return New(c.Config)
	}
	return faultyProvider{New(c.Config), c.Fault}
}

type faultyProvider struct {
	sandbox.Provider
	fault fault
}

func (p faultyProvider) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	box, err := p.Provider.Create(ctx, spec)
	return faultyBox{box, p.fault}, err
}

type faultyBox struct {
	sandbox.Sandbox
	fault fault
}

func (b faultyBox) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Result, error) {
	switch b.fault {
	case noTimeout:
		cmd.Timeout = 0
	case timerInHolder:
		signals := make(chan sandbox.Signal, 1)
		timer := time.AfterFunc(cmd.Timeout, func() { signals <- sandbox.SIGTERM })
		cmd.Timeout, cmd.Signals = 0, signals
		result, err := b.Sandbox.Exec(ctx, cmd)
		result.TimedOut = !timer.Stop()
		return result, err
	case noTLSProxy:
		cmd.Env = append(cmd.Env, "https_proxy=", "HTTPS_PROXY=", "all_proxy=", "ALL_PROXY=")
	case noPortProxy:
		cmd.Env = append(cmd.Env, "no_proxy=ports.example.test")
	case noPrivate:
		cmd.Env = append(cmd.Env, "no_proxy=127.0.0.2")
	}
	return b.Sandbox.Exec(ctx, cmd)
}

func TestSuiteCatchesAFault(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("these faults are harmless only in a network namespace")
	}
	config := engines(t)["bwrap"]
	for _, c := range []struct {
		fault            fault
		check, complaint string
	}{
		{noTimeout, "timeout", "exit code = 0, want 143"},
		{timerInHolder, "timeout with a suspended holder", "ran on"},
		{noTLSProxy, "secrets", "what the gateway saw"},
		{noPortProxy, "port rules", "reply of the allowed ports.example.test:8081"},
		{noPrivate, "private addresses", "reply of the allowed 127.0.0.2"},
	} {
		t.Run(string(c.fault), func(t *testing.T) {
			t.Parallel()
			faulty := faultyConfig{config, c.fault}
			h := sandboxtest.Harness{New: func(*testing.T) sandbox.Provider { return faulty.provider() }, HolderConfig: faulty}
			guesttest.Fails(t, h, c.check, c.complaint)
		})
	}
	t.Run("a claim without a check", func(t *testing.T) {
		boastful := func(*testing.T) sandbox.Provider { return guesttest.Claiming{Provider: New(config), Claim: "magic"} }
		guesttest.Fails(t, sandboxtest.Harness{New: boastful}, "probe", `claims "magic", which the suite has no check for`)
	})
}
