//go:build unix

package native

import (
	"os"
	"slices"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/cgroup"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

const cgroupHint = "Use --provider docker, or run where you can write a cgroup: as root, or under `systemd-run --user --scope -p Delegate=yes`."

// srtProcesses is how many processes srt keeps in a sandbox. They must not count against the commands.
const srtProcesses = 8

// limiters is what this user has on this host to enforce limits with.
type limiters struct {
	cgroups cgroupTree
	// rlimit means that RLIMIT_NPROC bounds one sandbox. It does not bind root,
	// and before Linux 5.14 it counts all of a user's processes on the host.
	rlimit bool
}

func hostLimiters() limiters {
	return limiters{cgroups: hostCgroups(), rlimit: os.Geteuid() != 0 && kernelAtLeast(5, 14)}
}

func (l limiters) capabilities() policy.Capabilities {
	capabilities := policy.Capabilities{policy.CapTempLimit}
	if l.rlimit || l.cgroups.parents(cgroup.Pids) != nil {
		capabilities = append(capabilities, policy.CapProcessLimit)
	}
	if l.cgroups.parents(cgroup.Memory, cgroup.CPU) != nil {
		capabilities = append(capabilities, policy.CapLimits)
	}
	return capabilities
}

// prepare makes the cgroup that a sandbox needs, if any, and says what will limit its processes.
func (l limiters) prepare(demand policy.Limits, f folder) (sandboxCgroup, guestkit.Limiter, error) {
	limits, limiter := demand, guestkit.ByRlimit
	limits.Processes = 0
	if !l.rlimit {
		withProcesses := demand
		withProcesses.Processes = guestkit.ProcessLimit(demand)
		c, err := l.cgroups.makeCgroup(withProcesses, f)
		if err == nil || demand.Processes != 0 {
			return c, guestkit.ByCgroup, cannotLimit(err)
		}
		// The user did not ask for this limit, so have the guest count processes rather than fail the run.
		limiter = guestkit.ByCounting
	}
	c, err := l.cgroups.makeCgroup(limits, f)
	return c, limiter, cannotLimit(err)
}

func cannotLimit(err error) error {
	if err == nil {
		return nil
	}
	return advice.Wrap(err, "cannot enforce the limits", cgroupHint)
}

// guestLimits describes the places for temporary files in a sandbox whose TMPDIR is temp.
func guestLimits(demand policy.Limits, temp string, granted []string) guestkit.Limits {
	dirs := []guestkit.TempDir{{Path: temp, InMemory: temp == "/tmp"}}
	// /dev is a tmpfs too, whose size bubblewrap cannot set.
	for _, dir := range []string{"/dev/shm", "/dev"} {
		// Where the host's own is open to the sandbox, others fill it too.
		if !slices.ContainsFunc(granted, func(grant string) bool { return policy.Within(dir, grant) }) {
			dirs = append(dirs, guestkit.TempDir{Path: dir, InMemory: true})
		}
	}
	size := totalMemory() / 4
	if size == 0 {
		size = guestkit.DefaultDiskTempBytes
	}
	return guestkit.NewLimits(demand, size, dirs...)
}
