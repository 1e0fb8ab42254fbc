package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/protect"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/vault"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

const formatVersion = 1

// What a checkout keeps in the run's folder.
const (
	stateFile    = "workspace.json"
	releasedFile = "workspace.released"
	journalFile  = "workspace.journal"
	vaultDir     = "workspace.git"
	copyDir      = "copy"
)

// state is all that another process needs to collect a run's work. A field may
// be added, but never changed.
type state struct {
	FormatVersion int           `json:"formatVersion"`
	Run           sandbox.RunID `json:"run"`
	Repo          repo.Repo     `json:"repo"`
	Subdir        string        `json:"subdir,omitempty"`
	StateDir      string        `json:"stateDir"`
	// Writable are the host folders that this run, or one like it, can write.
	Writable []string `json:"writable"`

	Remote   bool `json:"remote,omitempty"`
	OnBranch bool `json:"onBranch,omitempty"`
	Tracked  bool `json:"tracked,omitempty"`
	// Branch is the name wanted. A remote run in place needs one for its commits.
	Branch string         `json:"branch"`
	Title  string         `json:"title,omitempty"`
	Author vault.Author   `json:"author"`
	Vault  vault.Settings `json:"vault,omitzero"`
	// Filters are the user's filter drivers, which the vault does not run.
	Filters []string `json:"filters,omitempty"`

	Watch protect.Watch `json:"watch,omitzero"`
	// DenyWrite are the user's rules, and Denied the paths that they named at the start.
	DenyWrite []policy.PathRule `json:"denyWrite,omitempty"`
	Denied    []string          `json:"denied,omitempty"`
	// Guarded and Lifted are the protected paths of the original, and those that allow_write frees.
	Guarded []string `json:"guarded,omitempty"`
	Lifted  []string `json:"lifted,omitempty"`
	Mask    mask     `json:"mask,omitzero"`
	// Concealed are the user's repositories in which hidden files are marked.
	Concealed []repo.Repo `json:"concealed,omitempty"`
	// Alerts are what the checks of protected files have found so far.
	Alerts []string `json:"alerts,omitempty"`

	// Head is the user's commit, and Start is that or the one that carries their
	// uncommitted changes. Sent stands for Start in a remote sandbox.
	Head  string `json:"head,omitempty"`
	Start string `json:"start,omitempty"`
	Sent  string `json:"sent,omitempty"`
	// Unsent is set until a remote sandbox has all its files. Before that, what it lacks is no deletion.
	Unsent bool `json:"unsent,omitempty"`
	// Base is the tree of the files that the command found.
	Base string `json:"base,omitempty"`
	// Known are the user's refs that a private copy has.
	Known []string `json:"known,omitempty"`
	// LeftOut are tracked files that the command could not see.
	LeftOut    []string `json:"leftOut,omitempty"`
	Submodules []string `json:"submodules,omitempty"`

	Result result `json:"result,omitzero"`
	// Delivered is the tree that has been merged into the user's folder so far.
	Delivered string `json:"delivered,omitempty"`
	// Published lists every value that this run has given, or set out to give, a branch.
	Published []vault.Ref `json:"published,omitempty"`
}

// result is the latest snapshot.
type result struct {
	Tree    string   `json:"tree"`
	Changed []string `json:"changed,omitempty"`
	// Seen is what the sandbox had. While that stays the same, so does the result.
	Seen []string `json:"seen,omitempty"`
	// Tip is the commit for the branch. Others are commits that it does not reach.
	Tip    string      `json:"tip,omitempty"`
	Others []vault.Ref `json:"others,omitempty"`
	// Withheld are the changes that do not go into the user's folder unasked.
	Withheld []string `json:"withheld,omitempty"`
	// OffBranch are the changes that no branch holds, as they lie in submodules or on left-out files.
	OffBranch []string `json:"offBranch,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// Reopen returns the checkout of a run, from any process. The error is
// fs.ErrNotExist if the run never had one.
func Reopen(runDir string, environ []string) (*Checkout, error) {
	dir := realPath(runDir)
	s, err := safefs.Load[state](filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil && s.FormatVersion > formatVersion {
		return nil, advice.New("a later version of parallel-cc made this run", "Use that version to get its work.")
	}
	if err == nil && (s.FormatVersion < 1 || !filepath.IsAbs(s.Repo.Root)) {
		err = errors.New("it names no workspace")
	}
	if err != nil {
		return nil, advice.Wrap(err, "the run's "+stateFile+" is damaged", "Its files, if it had a private copy, are in "+filepath.Join(dir, copyDir)+".")
	}
	return &Checkout{state: s, dir: dir, environ: environ, notify: func(string) {}}, nil
}

func (c *Checkout) path(name string) string { return filepath.Join(c.dir, name) }

func (c *Checkout) save() error { return safefs.Save(c.path(stateFile), c.state) }

// sharedPath names a file about key that all runs share.
func (c *Checkout) sharedPath(kind, key string) string {
	return filepath.Join(c.StateDir, "workspaces", kind+"-"+safefs.NameFor(key))
}

// withLock runs do while no other run holds the lock at path.
func withLock(ctx context.Context, path string, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path)
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	return do()
}

// erase removes all that an earlier Prepare left in the run's folder.
func (c *Checkout) erase() error {
	var err error
	for _, name := range []string{stateFile, releasedFile, vaultDir, copyDir} {
		err = errors.Join(err, hostfs.RemoveAll(c.path(name)))
	}
	c.opened = nil
	return err
}
