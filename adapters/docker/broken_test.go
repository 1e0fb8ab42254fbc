package docker

import (
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

func TestSuiteCatchesAFalseClaim(t *testing.T) {
	for _, c := range []struct {
		claim                     policy.Capability
		network, check, complaint string
	}{
		{policy.CapAllowList, networkBridge, "only way out", "a route around the gateway"},
		{policy.CapHostTools, networkNone, "host tools", "is not the host's"},
	} {
		t.Run(string(c.claim), func(t *testing.T) {
			config := newRig(t).config
			config.Network = c.network
			broken := func(*testing.T) sandbox.Provider { return guesttest.Claiming{Provider: New(config), Claim: c.claim} }
			guesttest.Fails(t, sandboxtest.Harness{New: broken}, c.check, c.complaint)
		})
	}
}
