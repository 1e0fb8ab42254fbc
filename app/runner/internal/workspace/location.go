package workspace

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Location is where a run was started.
type Location struct {
	// Root is the workspace. It is absolute and has no link in it.
	Root string
	// Subdir is where the command starts: slash-separated, and "" at the root.
	Subdir string
	IsRepo bool
}

// Find returns the workspace of dir: the whole of its repository, or else the
// folder itself. It starts no process.
func Find(dir, home string) (Location, error) {
	start, err := filepath.Abs(dir)
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	const hint = "Run from a project's folder, or name one with --repo."
	if err != nil {
		return Location{}, advice.Wrap(err, "cannot use the folder "+pathset.Show(dir), hint)
	}
	if info, err := os.Stat(start); err != nil || !info.IsDir() {
		return Location{}, advice.New(pathset.Show(dir)+" is not a folder", hint)
	}
	home = realPath(home)
	tooWide := func(root string) bool { return filepath.Dir(root) == root || policy.Within(home, root) }
	if tooWide(start) {
		return Location{}, advice.New(pathset.Show(start)+" is or contains your home or the whole disk, which is too much for a workspace", hint)
	}
	// The search stops below the home, where a repository of dotfiles may lie.
	for root := start; !tooWide(root); root = filepath.Dir(root) {
		if repo.Open(root).Exists() {
			return Location{Root: root, Subdir: strings.Join(pathset.Below(root, []string{start}), ""), IsRepo: true}, nil
		}
	}
	return Location{Root: start}, nil
}

func realPath(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return symlinks.Follow(abs).Path
	}
	return path
}
