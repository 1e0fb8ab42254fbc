package docker

import (
	"context"
	"path"
	"sync"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/cgroup"
	"github.com/parallel-cc/parallel-cc/core/capped"
)

// cgroupFiles reads the container's cgroup as it is seen from inside.
func cgroupFiles(ctx context.Context, t *guestkit.Client) cgroup.Files {
	read := func(file string) string {
		text := capped.Head{Limit: 8 << 10}
		if t.Download(ctx, file, &text) != nil {
			return ""
		}
		return text.String()
	}
	table := sync.OnceValue(func() string { return read("/proc/self/cgroup") })
	return func(controller cgroup.Controller, name string) string {
		own, _ := cgroup.Find(table(), controller)
		// Most engines mount the container's own cgroup at the top, and some the host's whole tree.
		text := read(path.Join(cgroup.Root, own.Mount, name))
		if own.Path != "/" {
			if nested := read(path.Join(cgroup.Root, own.Mount, own.Path, name)); nested != "" {
				return nested
			}
		}
		return text
	}
}
