package protect

import (
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// Gitlinks returns the slash-separated paths that a repository's index names as submodules.
type Gitlinks func(repo.Repo) ([]string, error)

// walk visits all that the host's git reaches from a workspace by itself:
// submodules, nested ones too, and the worktrees of each.
type walk struct {
	areas    []string
	gitlinks Gitlinks
	// onTree is called before the tree's .git is followed, and onGitDir before
	// anything in the folder is. onGitDir says whether to look further into it.
	onTree   func(dir string)
	onGitDir func(dir string) bool

	seen map[string]bool
	errs []error
}

// maxModuleDepth bounds the slashes in a submodule's name.
const maxModuleDepth = 16

func (w *walk) first(key string) bool {
	if w.seen == nil {
		w.seen = map[string]bool{}
	}
	seen := w.seen[key]
	w.seen[key] = true
	return !seen
}

func (w *walk) tree(dir string) {
	if !w.first("tree " + dir) {
		return
	}
	w.onTree(dir)
	if gitDir := repo.GitDirOf(dir); gitDir.Info != nil {
		w.gitDir(repo.CommonDirOf(gitDir.Path))
		w.gitDir(gitDir.Path)
	}
	r := repo.Open(dir)
	if !r.Exists() {
		return
	}
	links, err := w.gitlinks(r)
	w.errs = append(w.errs, err)
	for _, link := range links {
		w.treeIfWritable(symlinks.From(dir, link))
	}
}

func (w *walk) treeIfWritable(t symlinks.Resolved) {
	if t.Info != nil && t.Info.IsDir() && symlinks.Within(t.Path, w.areas) {
		w.tree(t.Path)
	}
}

func (w *walk) gitDir(dir string) {
	if !w.first("git "+dir) || !w.onGitDir(dir) {
		return
	}
	w.modules(symlinks.From(dir, "modules"), 0)
	for _, entry := range list(filepath.Join(dir, "worktrees")) {
		if linked := symlinks.From(dir, "worktrees/"+entry.Name()); linked.Info != nil {
			w.gitDir(linked.Path)
			w.treeIfWritable(worktreeOf(linked.Path))
		}
	}
}

func (w *walk) modules(dir symlinks.Resolved, depth int) {
	if dir.Info == nil || !dir.Info.IsDir() || depth > maxModuleDepth || !w.first("modules "+dir.Path) {
		return
	}
	if depth > 0 && symlinks.From(dir.Path, "HEAD").Info != nil {
		w.gitDir(dir.Path)
		return
	}
	for _, entry := range list(dir.Path) {
		if next := symlinks.From(dir.Path, entry.Name()); symlinks.Within(next.Path, w.areas) {
			w.modules(next, depth+1)
		}
	}
}

// worktreeOf returns the way to the linked worktree that gitDir belongs to.
func worktreeOf(gitDir string) symlinks.Resolved {
	text, err := safefs.Read(filepath.Join(gitDir, "gitdir"))
	if err != nil {
		return symlinks.Resolved{}
	}
	return symlinks.Follow(filepath.Dir(repo.ResolvePointer(gitDir, text).Path))
}
