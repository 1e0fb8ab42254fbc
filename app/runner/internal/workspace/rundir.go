package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
)

// What a checkout keeps in the run's folder.
const (
	stateFile = "workspace.json"
	storeDir  = "workspace.git"
	// stateBackup lets stored work be found when stateFile is lost.
	stateBackup = storeDir + "/" + stateFile
	copyDir     = "copy"
	// historyDir is a bare repository of the commits that reached no branch.
	historyDir = "history.git"
	// unusedFile proves that no command has worked in the copy yet.
	unusedFile      = "workspace.unused"
	releasedFile    = "workspace.released"
	version1Journal = "workspace.journal"
)

var errLaterVersion = advice.New("a later version of parallel-cc made this run", "Use that version to get its work.")

// Reopen returns the checkout of a run, from any process. The error is
// fs.ErrNotExist only if the run never had one.
func Reopen(runDir string, environ []string) (*Checkout, error) {
	c := &Checkout{dir: realPath(runDir), environ: environ, notify: func(string) {}}
	if c.has(unusedFile) {
		return nil, fs.ErrNotExist
	}
	var err error
	if c.state, err = loadState(c.path(stateFile)); err == nil {
		return c, nil
	}
	if errors.Is(err, errLaterVersion) || errors.Is(err, fs.ErrNotExist) && !c.has(storeDir) && !c.has(copyDir) {
		return nil, err
	}
	var backupErr error
	if c.state, backupErr = loadState(c.path(stateBackup)); backupErr == nil {
		return c, nil
	}
	hint := "Take what you need from " + c.dir + ", then remove that folder."
	if c.has(copyDir) {
		hint = fmt.Sprintf("Its files are in %s, and `parallel-cc download %s --output DIR` copies them out.", c.path(copyDir), filepath.Base(c.dir))
	}
	// Not wrapped: a file that is missing here must not read as a run without a checkout.
	return nil, advice.New(fmt.Sprintf("the run's %s is damaged or missing: %v", stateFile, err), hint)
}

func loadState(path string) (state, error) {
	s, err := safefs.Load[state](path)
	switch {
	case s.FormatVersion > formatVersion:
		err = errLaterVersion
	case err == nil && (s.FormatVersion < 1 || !filepath.IsAbs(s.Repo.Root)):
		err = errors.New("it names no workspace")
	}
	return s, err
}

// CopyDir returns the private copy in a run's folder, or "" if it has no whole one.
func CopyDir(runDir string) string {
	if c := (Checkout{dir: runDir}); c.has(copyDir) && !c.has(unusedFile) && !c.released() {
		return c.path(copyDir)
	}
	return ""
}

// CheckRemovable returns an error if removing a run's folder would take the only
// copy of something with it. It does not know whether stored work was delivered.
func CheckRemovable(runDir string) error {
	c := Checkout{dir: runDir}
	switch {
	case c.has(version1Journal):
		return advice.New("a delivery of its files was cut short, and is not undone yet", "Put the folder back where it was, and run `parallel-cc prune`.")
	case c.has(historyDir):
		return advice.New("it holds commits that reached no branch", "They are in the bare repository "+c.path(historyDir)+". Take what you need, then remove that folder.")
	case CopyDir(runDir) != "":
		return advice.New("its private copy was never collected", "Take what you need from "+c.path(copyDir)+", then remove that folder.")
	}
	return nil
}

// UndoDelivery takes back a delivery that the first release left unfinished in
// a run's folder. UndoPending sees to those of later ones.
func UndoDelivery(ctx context.Context, stateDir, runDir string, warn func(string)) error {
	return deliveries{realPath(stateDir), warn}.undoVersion1(ctx, runDir)
}

func (c *Checkout) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Checkout) has(name string) bool {
	_, err := os.Lstat(c.path(name))
	return err == nil
}

func (c *Checkout) released() bool { return c.has(releasedFile) }

func (c *Checkout) mark(name string) error { return os.WriteFile(c.path(name), nil, 0o600) }

func (c *Checkout) save() error {
	if c.Tracked {
		if err := safefs.Save(c.path(stateBackup), c.state); err != nil {
			return err
		}
	}
	err := safefs.Save(c.path(stateFile), c.state)
	if err == nil && c.unsaved {
		err = os.RemoveAll(c.path(unusedFile))
		c.unsaved = err != nil
	}
	return err
}

// erase removes all that an earlier Prepare left in the run's folder.
func (c *Checkout) erase() error {
	c.opened, c.unsaved = nil, true
	if !c.has(stateFile) && !c.has(storeDir) {
		return nil
	}
	// A full disk may have no room for the mark, and is helped by the removal.
	markErr := c.mark(unusedFile)
	var err error
	for _, name := range []string{copyDir, borrowedDir, storeDir, stateFile, releasedFile} {
		err = errors.Join(err, hostfs.RemoveAll(c.path(name)))
	}
	if err != nil {
		return errors.Join(err, markErr)
	}
	return os.RemoveAll(c.path(unusedFile))
}
