// Package sandboxtest is the conformance suite that every provider passes. It
// checks each claimed capability by looking from the host.
//
// The sandbox needs sh, bash, curl and the usual POSIX tools.
package sandboxtest

import (
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Harness is what the suite needs from an adapter.
type Harness struct {
	// New returns the provider under test. Providers that one test gets from
	// it share no memory but the same state, as two processes would.
	New func(t *testing.T) sandbox.Provider
}

type check struct {
	name string
	// claim is the capability under test. Without it every provider is checked.
	claim policy.Capability
	run   func(*fixture)
}

// Run checks a provider against the contracts of package sandbox.
func Run(t *testing.T, h Harness) {
	claims := h.New(t).Capabilities()
	for _, c := range []check{
		{"probe", "", checkProbe},
		{"arguments", "", checkArguments},
		{"exit status", "", checkExitStatus},
		{"streams", "", checkStreams},
		{"large streams", "", checkLargeStreams},
		{"broken pipe", "", checkBrokenPipe},
		{"environment", "", checkEnvironment},
		{"signals", "", checkSignals},
		{"cancellation", "", checkCancellation},
		{"background children", "", checkBackgroundChildren},
		{"concurrent commands", "", checkConcurrentCommands},
		{"terminal", "", checkTerminal},
		{"transfer", "", checkTransfer},
		{"lifecycle", "", checkLifecycle},
		{"reopen", "", checkReopen},
		{"host is not writable", "", checkHostIsNotWritable},
		{"daemons", policy.CapProcessIsolation, checkDaemons},
		{"workspace", policy.CapLocalFiles, checkWorkspace},
		{"read-only paths", policy.CapLocalFiles, checkReadOnly},
		{"hidden paths", policy.CapLocalFiles, checkHidden},
		{"cache", policy.CapLocalFiles, checkCache},
		{"unix sockets", policy.CapLocalFiles, checkUnixSockets},
		{"outside grants", policy.CapOutsideGrants, checkOutsideGrants},
		{"host tools", policy.CapHostTools, checkHostTools},
		{"private localhost", policy.CapPrivateLocalhost, checkPrivateLocalhost},
		{"gateway", policy.CapSecrets, checkGateway},
		{"host ports", policy.CapHostPorts, checkHostPorts},
		{"publish", policy.CapPublish, checkPublish},
		{"limits", policy.CapLimits, checkLimits},
	} {
		if c.claim == "" || claims.Has(c.claim) {
			t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, h)) })
		}
	}
}
