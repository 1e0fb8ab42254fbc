package docker

import (
	"cmp"
	"fmt"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

const (
	// maxProcesses counts threads too. It stops a fork loop, and no real build.
	maxProcesses = 4096
	// The least that an engine accepts.
	minMemory = 6 << 20
	minCPUs   = 0.01
)

// resources meets the policy's demands or refuses them. The provider's own
// settings are no demands, so they shrink to what the engine has.
func (c Config) resources(demand policy.Limits, engine system.Info) (container.Resources, error) {
	const cgroupHint = "Turn on that cgroup controller (for a rootless engine, delegate it to the user), or drop the limit."
	memory, cpus := cmp.Or(demand.MemoryBytes, c.MemoryBytes), cmp.Or(demand.CPUs, c.CPUs)
	var limits container.Resources
	switch {
	case memory < minMemory:
		return limits, advice.New("a memory limit of "+units.BytesSize(float64(memory))+" is below Docker's least, 6 MiB", "Give the size a unit, such as 512m or 4g.")
	case !(cpus >= minCPUs):
		return limits, advice.New(fmt.Sprintf("a limit of %g CPUs is below Docker's least, %g", cpus, minCPUs), "Ask for more, such as 0.5 or 2.")
	case demand.MemoryBytes != 0 && !engine.MemoryLimit:
		return limits, advice.New("this Docker engine cannot limit memory", cgroupHint)
	case demand.CPUs != 0 && !engine.CPUCfsQuota:
		return limits, advice.New("this Docker engine cannot limit CPU time", cgroupHint)
	case demand.CPUs > float64(engine.NCPU):
		return limits, advice.New(fmt.Sprintf("%g CPUs were asked for, and the Docker engine has %d", demand.CPUs, engine.NCPU),
			"Ask for fewer, or give the engine more.")
	}

	if engine.MemoryLimit {
		limits.Memory = cmp.Or(demand.MemoryBytes, min(memory, engine.MemTotal))
		if engine.SwapLimit {
			// The figure includes memory, so this leaves no swap.
			limits.MemorySwap = limits.Memory
		}
	}
	if engine.CPUCfsQuota {
		limits.NanoCPUs = int64(min(cpus, float64(engine.NCPU)) * 1e9)
	}
	if engine.PidsLimit {
		limits.PidsLimit = new(int64(maxProcesses))
	}
	return limits, nil
}
