// Package hostfs handles folders on the host that a sandbox has written. It
// follows no link out of them.
package hostfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// OpenUp gives the owner back the right to read all below dir, and to change its folders.
func OpenUp(dir string) error {
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return openUp(parent, filepath.Base(dir))
}

func openUp(parent *os.Root, name string) error {
	info, err := parent.Lstat(name)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	need := fs.FileMode(0o400)
	if info.IsDir() {
		need = 0o700
	}
	if info.Mode()&need != need {
		err = parent.Chmod(name, info.Mode().Perm()|need)
	}
	if err != nil || !info.IsDir() {
		return err
	}
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		err = errors.Join(err, openUp(dir, entry.Name()))
	}
	return err
}

// RemoveAll removes dir, read-only folders included, such as Go's module cache.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	opened := OpenUp(dir)
	if err := os.RemoveAll(dir); err != nil {
		return errors.Join(err, opened)
	}
	return nil
}
