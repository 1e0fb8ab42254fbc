// Package deliver changes files in the user's folder, all or nothing.
//
// New files are first staged on the folder's own file system, so that the
// change itself is only renames. A journal lists those before the first is
// made, and Undo takes them back after a failure or a crash.
package deliver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

// Change is one file to write or remove.
type Change struct {
	Path   string `json:"path"`
	Remove bool   `json:"remove,omitempty"`
	// Seen is the file that the change was worked out for.
	Seen safefs.Stamp `json:"seen,omitzero"`
	// Staged is set by Apply.
	Staged safefs.Stamp `json:"staged,omitzero"`
}

// InTheWayError says that a path is not as it was seen.
type InTheWayError struct{ Path string }

func (e *InTheWayError) Error() string { return pathset.Show(e.Path) + " is in the way" }

// Journal records an Apply until it is complete.
type Journal struct {
	// Path lies outside the user's folder, and so does SavedDir.
	Path string
	// SavedDir gets the user's earlier version of a file that Undo cannot put back.
	SavedDir string
	// OnSave is told of each such file, and of where it went.
	OnSave func(file, savedAs string)
}

// place is written before anything is staged.
type place struct {
	Dir   string `json:"dir"`
	Stage string `json:"stage"`
}

// steps exists from before the first rename until after the last.
func (j Journal) steps() string { return j.Path + ".steps" }

func (p place) staged(n int) string { return p.Stage + "/new-" + strconv.Itoa(n) }
func (p place) saved(n int) string  { return p.Stage + "/old-" + strconv.Itoa(n) }

// StampOf returns the stamp of a path for Change.Seen. A folder counts as absent.
func StampOf(root *os.Root, path string) safefs.Stamp {
	if info, err := safefs.Lstat(root, path); err == nil && !info.IsDir() {
		return safefs.StampOf(info, nil)
	}
	return safefs.Stamp{}
}

// Apply makes the changes in root, taking new files from the same paths in source.
func (j Journal) Apply(ctx context.Context, root *os.Root, source string, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	at := place{Dir: root.Name(), Stage: ".parallel-cc-" + strings.ToLower(rand.Text()[:10])}
	if info, err := root.Lstat(".git"); err == nil && info.IsDir() {
		at.Stage = ".git/" + at.Stage
	}
	// Removals go first, as a folder may become a file.
	changes = slices.Concat(
		slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !c.Remove }),
		slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Remove }))
	err := j.stage(ctx, root, at, source, changes)
	for n := 0; err == nil && n < len(changes); n++ {
		err = swap(root, at, n, changes[n])
	}
	if err == nil {
		err = os.Remove(j.steps())
	}
	return errors.Join(err, j.Undo())
}

func (j Journal) stage(ctx context.Context, root *os.Root, at place, source string, changes []Change) error {
	if err := safefs.Save(j.Path, at); err != nil {
		return err
	}
	if err := root.Mkdir(at.Stage, 0o700); err != nil {
		return err
	}
	for n, change := range changes {
		if change.Remove {
			continue
		}
		if err := cmp.Or(ctx.Err(), stageFile(root, at.staged(n), filepath.Join(source, change.Path), change.Seen.Mode)); err != nil {
			return err
		}
		changes[n].Staged = StampOf(root, at.staged(n))
	}
	return safefs.Save(j.steps(), changes)
}

func stageFile(root *os.Root, name, source string, old fs.FileMode) error {
	if target, err := os.Readlink(source); err == nil {
		return root.Symlink(target, name)
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	to, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	if old != 0 && old.IsRegular() {
		// git knows only the bit for running, so the user's other permissions stay.
		mode := old.Perm()
		if info.Mode()&0o100 == 0 {
			mode &^= 0o111
		} else if mode&0o100 == 0 {
			mode |= mode & 0o444 >> 2
		}
		err = errors.Join(err, to.Chmod(mode))
	}
	return errors.Join(err, to.Sync(), to.Close())
}

func swap(root *os.Root, at place, n int, change Change) error {
	inTheWay := &InTheWayError{Path: change.Path}
	if !StampOf(root, change.Path).SameAfterMove(change.Seen) {
		return inTheWay
	}
	if change.Seen.Exists() {
		if err := root.Rename(change.Path, at.saved(n)); err != nil {
			return err
		}
		// Only now can no editor replace the file between the look and the move.
		if !StampOf(root, at.saved(n)).SameAfterMove(change.Seen) {
			return inTheWay
		}
	}
	if change.Remove {
		removeEmptyParents(root, change.Path)
		return nil
	}
	return put(root, at.staged(n), change.Path)
}

// put moves a file to path, over nothing but an empty folder, and through no link.
func put(root *os.Root, from, path string) error {
	for parent := range pathset.Parents(path) {
		if err := root.Mkdir(parent, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if info, err := root.Lstat(parent); err != nil || !info.IsDir() {
			return &InTheWayError{Path: parent}
		}
	}
	if info, err := root.Lstat(path); err == nil && (!info.IsDir() || root.Remove(path) != nil) {
		return &InTheWayError{Path: path}
	}
	// Unlike a rename, a link never replaces a file. Not every file system has links.
	if StampOf(root, from).Mode.IsRegular() {
		if err := root.Link(from, path); errors.Is(err, fs.ErrExist) {
			return &InTheWayError{Path: path}
		} else if err == nil {
			return root.Remove(from)
		}
	}
	return root.Rename(from, path)
}

func removeEmptyParents(root *os.Root, path string) {
	for _, parent := range slices.Backward(slices.Collect(pathset.Parents(path))) {
		if info, err := root.Lstat(parent); err != nil || !info.IsDir() || root.Remove(parent) != nil {
			return
		}
	}
}
