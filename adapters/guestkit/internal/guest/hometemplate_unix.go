//go:build unix

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/procfs"
)

// A home with a toolchain in it is too large to copy at every start, and an overlay
// takes privileges. Settings are small and near the top, so those are copied.
const (
	mostCopiedEntries = 2000
	mostCopiedBytes   = 16 << 20
	largestCopiedFile = 256 << 10
)

// homeFiller makes a writable folder look like a read-only one, with copies and links.
type homeFiller struct {
	template, home string
	// mounts hold the host's files, of which some are yet to be hidden. They are never read.
	mounts map[string]bool
	// entriesLeft and bytesLeft are what may still be made.
	entriesLeft int
	bytesLeft   int64
	// folders are those still to do, relative to both roots and nearest first.
	folders []string
}

// fillHome gives home the content of template, apart from what home has already.
func fillHome(template, home string) error {
	template, err := filepath.EvalSymlinks(template)
	if err != nil {
		return nil //nolint:nilerr // An account need not have a home.
	}
	f := &homeFiller{template: template, home: home, mounts: procfs.MountPoints(), entriesLeft: mostCopiedEntries, bytesLeft: mostCopiedBytes}
	for dir := template; dir != "/"; dir = filepath.Dir(dir) {
		if f.mounts[dir] {
			return nil
		}
	}
	for f.folders = []string{"."}; len(f.folders) > 0; f.folders = f.folders[1:] {
		if err := f.fillFolder(f.folders[0]); err != nil {
			return fmt.Errorf("cannot fill the home from %s: %w", template, err)
		}
	}
	return nil
}

func (f *homeFiller) fillFolder(folder string) error {
	from, to := filepath.Join(f.template, folder), filepath.Join(f.home, folder)
	existing, err := os.Lstat(to)
	switch {
	case err == nil && (!existing.IsDir() || f.mounts[from]):
		return nil
	case f.mounts[from]:
		return os.Symlink(from, to)
	}
	// A folder that cannot be read stays empty, and so at least takes new files.
	entries, _ := os.ReadDir(from)
	if err != nil {
		if len(entries) > f.entriesLeft {
			return os.Symlink(from, to)
		}
		mode := fs.FileMode(0o700)
		if info, err := os.Stat(from); err == nil {
			mode |= info.Mode().Perm()
		}
		if err := os.Mkdir(to, mode); err != nil {
			return err
		}
	}
	f.entriesLeft -= len(entries)
	for _, entry := range entries {
		name := filepath.Join(folder, entry.Name())
		if entry.IsDir() {
			f.folders = append(f.folders, name)
		} else if err := f.addFile(name, entry); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func (f *homeFiller) addFile(name string, entry fs.DirEntry) error {
	from, to := filepath.Join(f.template, name), filepath.Join(f.home, name)
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(f.retarget(from, target), to)
	}
	info, err := entry.Info()
	if err != nil || f.mounts[from] || !info.Mode().IsRegular() || info.Size() > min(largestCopiedFile, f.bytesLeft) {
		return os.Symlink(from, to)
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return nil //nolint:nilerr // Commands could not read it either, and can now write their own.
	}
	f.bytesLeft -= info.Size()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	// Caches of compiled code compare the times of their sources.
	return errors.Join(err, file.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// retarget makes a link that stays within the template lead into the home, and any other to where it led.
func (f *homeFiller) retarget(link, target string) string {
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	if rest, ok := strings.CutPrefix(target, f.template+"/"); ok {
		return filepath.Join(f.home, rest)
	}
	return target
}
