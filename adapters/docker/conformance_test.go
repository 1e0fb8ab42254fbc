package docker

import (
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

func init() { sandboxtest.Hold(func(config Config) sandbox.Provider { return New(config) }) }

func (r *rig) conforms(t *testing.T) {
	sandboxtest.Run(t, sandboxtest.Harness{New: func(*testing.T) sandbox.Provider { return New(r.config) }, HolderConfig: r.config})
}

func TestConformance(t *testing.T) { newRig(t).conforms(t) }

func TestConformanceWithoutLandlock(t *testing.T) {
	newRig(t)
	guesttest.RerunWithoutLandlock(t, "^TestConformance$/unix_sockets|^TestConformance$/host_ports|^TestContainerIsHardened$")
}

func TestAsOrdinaryUser(t *testing.T) {
	t.Parallel()
	newRig(t)
	guesttest.RerunAsUser(t, "^Test(Conformance|Container|Files|Permission)")
}
