// Package hostfs handles folders on the host that a sandbox has written.
package hostfs

import (
	"io/fs"
	"os"
)

// RemoveAll removes dir with all that is in it, including folders without write
// permission, such as Go's module cache. It follows no link out of dir.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	unlock(dir)
	return os.RemoveAll(dir)
}

func unlock(dir string) {
	_ = os.Chmod(dir, 0o700)
	if root, err := os.OpenRoot(dir); err == nil {
		openUp(root)
	}
}

func openUp(root *os.Root) {
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		_ = root.Chmod(entry.Name(), 0o700)
		if below, err := root.OpenRoot(entry.Name()); err == nil {
			openUp(below)
		}
	}
}
