//go:build unix

package native

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/cgroup"
)

// cgroupTree is the host's cgroups, as this process finds them.
type cgroupTree struct {
	// root is where they are mounted, and own is the content of /proc/self/cgroup.
	root, own string
}

func hostCgroups() cgroupTree {
	own, _ := os.ReadFile("/proc/self/cgroup")
	return cgroupTree{root: cgroup.Root, own: string(own)}
}

// cgroupParent is a cgroup below which this user can make one for a sandbox.
type cgroupParent struct {
	dir string
	v2  bool
}

// parents finds a cgroupParent for every one of controllers, or returns nil.
func (t cgroupTree) parents(controllers ...cgroup.Controller) map[cgroup.Controller]cgroupParent {
	parents := map[cgroup.Controller]cgroupParent{}
	var unified []cgroup.Controller
	var start string
	for _, controller := range controllers {
		own, found := cgroup.Find(t.own, controller)
		switch dir := filepath.Join(t.root, own.Mount, own.Path); {
		case found && own.V2():
			unified, start = append(unified, controller), dir
		case found && canMakeCgroupIn(dir):
			// Below its own, so that the limits on this process bind the sandbox too.
			parents[controller] = cgroupParent{dir: dir}
		default:
			return nil
		}
	}
	if len(unified) == 0 {
		return parents
	}
	dir, found := t.unifiedParent(start, unified)
	if !found {
		return nil
	}
	for _, controller := range unified {
		parents[controller] = cgroupParent{dir: dir, v2: true}
	}
	return parents
}

// unifiedParent returns the nearest cgroup, from dir upwards, that hands all the
// controllers to its children. On cgroup v2, one with processes in it cannot.
func (t cgroupTree) unifiedParent(dir string, controllers []cgroup.Controller) (string, bool) {
	for ; ; dir = filepath.Dir(dir) {
		offered := strings.Fields(readFile(dir, "cgroup.subtree_control"))
		lacks := slices.ContainsFunc(controllers, func(c cgroup.Controller) bool { return !slices.Contains(offered, string(c)) })
		if !lacks && canMakeCgroupIn(dir) {
			return dir, true
		}
		// A sandbox beside a cgroup is free of its limits, which someone has set for this process.
		if dir == t.root || limitsMemoryOrCPU(dir) {
			return "", false
		}
	}
}

func limitsMemoryOrCPU(dir string) bool {
	return slices.ContainsFunc([]string{"memory.max", "memory.high", "cpu.max"}, func(name string) bool {
		value := readFile(dir, name)
		return value != "" && !strings.HasPrefix(value, "max")
	})
}

// canMakeCgroupIn also asks for cgroup.procs, without which no process can be moved below dir.
func canMakeCgroupIn(dir string) bool {
	const writable = 2
	return syscall.Access(dir, writable) == nil && syscall.Access(filepath.Join(dir, "cgroup.procs"), writable) == nil
}

// readFile returns "" for a file that cannot be read.
func readFile(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return string(data)
}
