//go:build unix

package native

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// layer takes a sandbox's writes to one host folder. Sandboxes wrote what it
// holds, so no link in it is ever followed. Its lists have paths relative to Lower.
type layer struct {
	// Lower is the host folder, and Dir is the layer's own, in a slot.
	Lower, Dir string
	// Kept are the caches, which outlast the sandbox.
	Kept []string
	// Hidden must look absent, and MountPoints will be mounted on.
	Hidden, MountPoints []string
	// Overlaid is set if the layer lies over Lower as an overlay.
	Overlaid bool
}

func (l layer) upper() string { return filepath.Join(l.Dir, "upper") }

func (l layer) overlay() mounts.Overlay {
	return mounts.Overlay{Lower: l.Lower, Upper: l.upper(), Work: filepath.Join(l.Dir, "work"), Target: filepath.Join(l.Dir, "merged")}
}

func (l layer) create() error {
	o := l.overlay()
	if err := errors.Join(os.MkdirAll(o.Upper, 0o700), os.MkdirAll(o.Work, 0o700), os.MkdirAll(o.Target, 0o700)); err != nil {
		return err
	}
	// An earlier sandbox may have left a copy of a hidden file, or a link that bubblewrap would follow.
	for _, name := range slices.Concat(l.Hidden, l.MountPoints) {
		if err := clearWay(o.Upper, name); err != nil {
			return err
		}
	}
	return nil
}

// addWhiteouts makes the overlay show nothing at the hidden paths. Unlike a mount
// over them, that lets a command make a file of its own there, and it holds when the host replaces the file.
func (l layer) addWhiteouts() error {
	for _, name := range l.Hidden {
		path := filepath.Join(l.upper(), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := syscall.Mknod(path, syscall.S_IFCHR, 0); err != nil {
			return &fs.PathError{Op: "cannot hide", Path: filepath.Join(l.Lower, name), Err: err}
		}
	}
	return nil
}

// clearWay removes name from dir, and whatever on the way to it is not a folder.
func clearWay(dir, name string) error {
	parts := strings.Split(name, string(filepath.Separator))
	for i, part := range parts {
		dir = filepath.Join(dir, part)
		info, err := os.Lstat(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.IsDir() || i == len(parts)-1:
			return hostfs.RemoveAll(dir)
		}
		if err := makeUsable(dir, info); err != nil {
			return err
		}
	}
	return nil
}

// makeUsable gives the owner back a folder whose permissions a command took away.
func makeUsable(dir string, info fs.FileInfo) error {
	if info.Mode()&0o700 == 0o700 {
		return nil
	}
	return os.Chmod(dir, info.Mode().Perm()|0o700)
}

// reset leaves only the caches. It moves them into a new upper folder, because
// the overlay marks the folders above them too: one that was removed and made again would stay empty.
func (l layer) reset() error {
	old := filepath.Join(l.Dir, "old")
	if err := cmp.Or(hostfs.RemoveAll(old), hostfs.RemoveAll(l.overlay().Work)); err != nil {
		return err
	}
	if err := os.Rename(l.upper(), old); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A cache that cannot be kept only makes the next run slower.
	if l.moveCaches(old) != nil {
		if err := hostfs.RemoveAll(l.upper()); err != nil {
			return err
		}
	}
	return hostfs.RemoveAll(old)
}

func (l layer) moveCaches(old string) error {
	if err := os.Chmod(old, 0o700); err != nil {
		return err
	}
	for _, name := range slices.Concat(l.Hidden, l.MountPoints) {
		if err := clearWay(old, name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(slices.Values(l.Kept)) {
		cache, to := symlinks.From(old, name), filepath.Join(l.upper(), name)
		if cache.Info == nil || !cache.Info.IsDir() || len(cache.Links) > 0 {
			continue
		}
		if err := cmp.Or(makeUsable(cache.Path, cache.Info), os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(cache.Path, to)); err != nil {
			return err
		}
	}
	return nil
}
