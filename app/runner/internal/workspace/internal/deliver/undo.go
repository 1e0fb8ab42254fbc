package deliver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

// Pending reports whether an Apply was cut short.
func (j Journal) Pending() bool {
	_, err := os.Lstat(j.Path)
	return err == nil
}

// ErrFolderGone means that the folder which an Apply changed is not where it was.
var ErrFolderGone = errors.New("the folder no longer exists")

// Folder returns the folder that the pending Apply changes.
func (j Journal) Folder() (string, error) {
	at, err := safefs.Load[place](j.Path)
	return at.Dir, err
}

// Undo takes back an Apply that did not finish, and removes what it staged. A
// file that the user has edited since then stays as it is, and what was there
// before the Apply goes to SavedDir.
func (j Journal) Undo() error {
	at, err := safefs.Load[place](j.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	changes, err := safefs.Load[[]Change](j.steps())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	root, err := os.OpenRoot(at.Dir)
	switch {
	case err == nil:
		defer root.Close()
		err = j.undo(root, at, changes)
	case errors.Is(err, fs.ErrNotExist) && len(changes) > 0:
		// It may come back, with some of the user's files still moved aside.
		err = fmt.Errorf("%s: %w", pathset.Show(at.Dir), ErrFolderGone)
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	if err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(j.steps()), os.Remove(j.Path))
}

func (j Journal) undo(root *os.Root, at place, changes []Change) error {
	for n, change := range slices.Backward(changes) {
		if change.Staged.Exists() && StampOf(root, change.Path).SameAfterMove(change.Staged) {
			if err := root.Remove(change.Path); err != nil {
				return err
			}
		}
		info, err := root.Lstat(at.saved(n))
		if errors.Is(err, fs.ErrNotExist) {
			if !change.Seen.Exists() {
				removeEmptyParents(root, change.Path)
			}
			continue
		}
		// An Undo that was killed may have put it back already, under a second name.
		if err == nil && !StampOf(root, change.Path).SameAfterMove(safefs.StampOf(info, nil)) {
			err = put(root, at.saved(n), change.Path)
		}
		if _, edited := errors.AsType[*InTheWayError](err); edited {
			name := filepath.Join(strings.TrimPrefix(filepath.Base(at.Stage), "."), change.Path)
			if err = j.save(filepath.Join(at.Dir, at.saved(n)), name); err == nil {
				j.OnSave(filepath.Join(at.Dir, change.Path), filepath.Join(j.SavedDir, name))
			}
		}
		if err != nil {
			return err
		}
	}
	return root.RemoveAll(at.Stage)
}

// save copies a file to name in SavedDir.
func (j Journal) save(file, name string) error {
	if err := os.MkdirAll(j.SavedDir, 0o700); err != nil {
		return err
	}
	saved, err := os.OpenRoot(j.SavedDir)
	if err != nil {
		return err
	}
	defer saved.Close()
	if err := cmp.Or(saved.MkdirAll(filepath.Dir(name), 0o700), saved.RemoveAll(name)); err != nil {
		return err
	}
	return stageFile(saved, name, file, 0)
}
