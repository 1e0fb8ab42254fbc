package e2b

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

// faultyProvider is the real one, apart from the faults that are set.
type faultyProvider struct {
	sandbox.Provider
	claim                    policy.Capability
	openFirewall, falsePause bool
}

func (p faultyProvider) Capabilities() policy.Capabilities {
	if p.claim == "" {
		return p.Provider.Capabilities()
	}
	return append(p.Provider.Capabilities(), p.claim)
}

func (p faultyProvider) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if p.openFirewall {
		spec.Policy.Network = policy.Network{Allow: []policy.HostRule{{Wildcard: true}}}
	}
	box, err := p.Provider.Create(ctx, spec)
	if p.falsePause {
		box = neverPaused{box}
	}
	return box, err
}

type neverPaused struct{ sandbox.Sandbox }

func (neverPaused) Pause(context.Context) error { return nil }

// rerunVariable is set in the process whose test is meant to fail.
const rerunVariable = "PARALLEL_CC_TEST_BROKEN"

func TestSuiteCatchesAFault(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault            faultyProvider
		holderLease      time.Duration
		check, complaint string
	}{
		"open firewall":     {fault: faultyProvider{openFirewall: true}, check: "allow list", complaint: "reached the forbidden other.example.test"},
		"deny rules":        {fault: faultyProvider{claim: policy.CapDenyRules}, check: "deny rules", complaint: "reached the forbidden denied.example.test"},
		"port rules":        {fault: faultyProvider{claim: policy.CapPortRules}, check: "port rules", complaint: "reached the forbidden ports.example.test:80"},
		"private addresses": {fault: faultyProvider{claim: policy.CapPrivateAddresses}, check: "private addresses", complaint: "reply of the allowed 127.0.0.2"},
		"secrets":           {fault: faultyProvider{claim: policy.CapSecrets}, check: "secrets", complaint: "what the gateway saw"},
		"false pause":       {fault: faultyProvider{falsePause: true}, check: "pause", complaint: "requests from the paused sandbox"},
		"endless lease":     {holderLease: time.Hour, check: "death of the holder", complaint: "never happened that the sandbox stops"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := standinHarness(t)
			if os.Getenv(rerunVariable) != "" {
				holder := h.HolderConfig.(Config)
				holder.Lease, c.fault.Provider = c.holderLease, h.New(t)
				h.HolderConfig, h.New = holder, func(*testing.T) sandbox.Provider { return c.fault }
				sandboxtest.Run(t, h)
				return
			}
			pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()+"/"+c.check), "/", "$/^") + "$"
			rerun := exec.Command(os.Args[0], "-test.run", pattern)
			rerun.Env = append(os.Environ(), rerunVariable+"=1")
			if out, err := rerun.CombinedOutput(); err == nil || !strings.Contains(string(out), c.complaint) {
				t.Fatalf("want the check %q to fail with %q, got %v:\n%s", c.check, c.complaint, err, out)
			}
		})
	}
}

// An adapter that was written when New was all of the harness still passes.
func TestSuiteWithOnlyNew(t *testing.T) {
	t.Parallel()
	if os.Getenv(rerunVariable) != "" {
		sandboxtest.Run(t, sandboxtest.Harness{New: standinHarness(t).New})
		return
	}
	standinHarness(t)
	rerun := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$/allow list|^"+t.Name()+"$/holder|^"+t.Name()+"$/pause")
	rerun.Env = append(os.Environ(), rerunVariable+"=1")
	out, err := rerun.CombinedOutput()
	if err != nil || strings.Count(string(out), "not checked: ") != 3 || !strings.Contains(string(out), "--- PASS: "+t.Name()+"/pause") {
		t.Fatalf("want a pass with three checks named as not made, got %v:\n%s", err, out)
	}
}
