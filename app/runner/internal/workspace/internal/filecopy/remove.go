package filecopy

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"github.com/parallel-cc/parallel-cc/core/hostfs"
)

// removers does not follow the number of processors: with the discard mount
// option, each removal of a folder waits for the disk.
const removers = 32

// RemoveAll is hostfs.RemoveAll for a large tree: it works on several folders at once.
func RemoveAll(dir string) error {
	// Whatever this first pass fails to remove, the second removes or reports.
	if info, err := os.Lstat(dir); err == nil && info.IsDir() {
		if root, err := os.OpenRoot(dir); err == nil {
			removeEntries(root, newHelpers(removers))
			root.Close()
		}
	}
	return hostfs.RemoveAll(dir)
}

func removeEntries(dir *os.Root, h helpers) {
	names, _ := namesIn(dir)
	var started sync.WaitGroup
	for _, name := range names {
		// Only a folder with something in it gives this error, so no link is followed.
		if errors.Is(dir.Remove(name), fs.ErrExist) {
			h.do(&started, func() { removeFolder(dir, name, h) })
		}
	}
	started.Wait()
}

func removeFolder(parent *os.Root, name string, h helpers) {
	if dir, err := parent.OpenRoot(name); err == nil {
		removeEntries(dir, h)
		dir.Close()
		_ = parent.Remove(name)
	}
}
