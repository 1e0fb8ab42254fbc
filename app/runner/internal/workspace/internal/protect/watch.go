// Package protect finds the files that the host would later execute, and
// afterwards disarms those that a sandbox was able to plant.
package protect

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Scope says what to protect.
type Scope struct {
	// Root is the workspace. Empty, only our own and the user's git settings are looked at.
	Root, Subdir string
	// Areas are the folders that the sandbox can write.
	Areas []string
	// OwnConfig are the parallel-cc settings, which nothing lifts.
	OwnConfig []string
	// Lifted are the resolved paths that allow_write names exactly.
	Lifted     []string
	UserConfig repo.Config
	Gitlinks   Gitlinks
}

// Watch is the state of the protected files before a run. It is stored as JSON.
type Watch struct {
	Root  string   `json:"root,omitempty"`
	Areas []string `json:"areas,omitempty"`
	// Since is in Unix nanoseconds.
	Since  int64    `json:"since,omitempty"`
	Files  []File   `json:"files,omitempty"`
	Links  []Link   `json:"links,omitempty"`
	Lifted []string `json:"lifted,omitempty"`
	// Trees had a .git, and GitDirs were git folders.
	Trees   []string `json:"trees,omitempty"`
	GitDirs []string `json:"gitDirs,omitempty"`
}

// File is a protected file or folder, which may be absent.
type File struct {
	Path  string       `json:"path"`
	Stamp safefs.Stamp `json:"stamp,omitzero"`
	// Armed is true if git would act on it unasked.
	Armed bool `json:"armed,omitempty"`
}

// Link is a link on the way to a protected file. No mount can hold a link in place.
type Link struct {
	symlinks.Link
	Armed bool `json:"armed,omitempty"`
}

// clockSlack covers file times, which come from a coarser clock than ours.
const clockSlack = 20 * time.Millisecond

// Survey records the protected files within the scope.
func Survey(scope Scope) (Watch, error) {
	s := surveyor{Scope: scope, Watch: Watch{Root: scope.Root, Areas: scope.Areas, Since: time.Now().Add(-clockSlack).UnixNano()}}
	for _, file := range scope.OwnConfig {
		s.add(symlinks.Follow(file), false)
	}
	var dirs []string
	if scope.Root != "" {
		dirs = slices.Compact(slices.Concat([]string{""}, slices.Collect(pathset.Parents(scope.Subdir)), []string{scope.Subdir}))
	}
	for _, dir := range dirs {
		s.add(symlinks.From(filepath.Join(scope.Root, dir), ProjectConfig), false)
	}
	// Only from here on does allow_write count.
	s.Lifted = scope.Lifted
	for _, dir := range dirs {
		dir = filepath.Join(scope.Root, dir)
		for _, name := range toolFilesIn(dir) {
			s.add(symlinks.From(dir, name), false)
		}
	}
	s.config(scope.UserConfig, "")
	if scope.Root == "" {
		return s.Watch, nil
	}
	w := walk{areas: scope.Areas, gitlinks: scope.Gitlinks, onTree: s.tree, onGitDir: s.gitDir}
	w.tree(scope.Root)
	return s.Watch, errors.Join(w.errs...)
}

// ReadOnly returns the protected paths that exist.
func (w Watch) ReadOnly() []string {
	var paths []string
	for _, file := range w.Files {
		if file.Stamp.Exists() {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// Paths returns every protected path, and every link on the way to one.
func (w Watch) Paths() []string {
	var paths []string
	for _, file := range w.Files {
		paths = append(paths, file.Path)
	}
	for _, link := range w.Links {
		paths = append(paths, link.Path)
	}
	return paths
}

type surveyor struct {
	Scope Scope
	Watch
}

func (s *surveyor) add(t symlinks.Resolved, armed bool) {
	if slices.Contains(s.Lifted, t.Path) {
		return
	}
	s.addLinks(t, armed)
	if symlinks.Within(t.Path, s.Areas) && !slices.ContainsFunc(s.Files, func(f File) bool { return f.Path == t.Path }) {
		s.Files = append(s.Files, File{Path: t.Path, Stamp: safefs.StampOf(t.Info, nil), Armed: armed})
	}
}

func (s *surveyor) addLinks(t symlinks.Resolved, armed bool) {
	for _, link := range t.LinksIn(s.Areas) {
		if link := (Link{Link: link, Armed: armed}); !slices.Contains(s.Links, link) {
			s.Links = append(s.Links, link)
		}
	}
}

func (s *surveyor) tree(dir string) {
	dotGit := symlinks.From(dir, ".git")
	if dotGit.Info == nil {
		return
	}
	s.Trees = append(s.Trees, dir)
	s.addLinks(repo.GitDirOf(dir), true)
	if !dotGit.Info.IsDir() {
		s.add(dotGit, true)
	}
	s.config(s.Scope.UserConfig.WithRepo(repo.Open(dir)), dir)
}

func (s *surveyor) gitDir(dir string) bool {
	s.GitDirs = append(s.GitDirs, dir)
	if repo.CommonDirOf(dir) != dir {
		if !symlinks.Within(worktreeOf(dir).Path, s.Areas) && repo.GitDirOf(s.Root).Path != dir {
			// Another worktree is none of this run's business, and so costs one mount.
			s.add(symlinks.From(dir, "."), true)
			return false
		}
		for _, name := range []string{"commondir", "gitdir", "config.worktree"} {
			s.add(symlinks.From(dir, name), true)
		}
		return true
	}
	for _, name := range []string{"config", "config.worktree", "objects/info/alternates"} {
		s.add(symlinks.From(dir, name), true)
	}
	s.hooks(symlinks.From(dir, "hooks"))
	// This one has no honest use here: if it exists, a run beside this one planted it.
	s.add(symlinks.Resolved{Path: filepath.Join(dir, "commondir")}, true)
	return true
}

// config protects the files of a configuration, and the hooks that it names for the working tree dir.
func (s *surveyor) config(config repo.Config, dir string) {
	for _, file := range config.Files {
		if dir == "" || !slices.Contains(s.Scope.UserConfig.Files, file) {
			s.add(symlinks.Follow(file), true)
		}
	}
	for _, setting := range config.Pick("core.hookspath") {
		hooks := config.Path(setting.Value, dir)
		if setting.Value == "" || !filepath.IsAbs(hooks) {
			continue
		}
		// Husky's hooks are stubs that run the scripts in the folder above.
		if filepath.Base(hooks) == "_" {
			s.hooks(symlinks.Follow(filepath.Dir(hooks)))
		}
		s.hooks(symlinks.Follow(hooks))
	}
}

func (s *surveyor) hooks(dir symlinks.Resolved) {
	if slices.Contains(s.Lifted, dir.Path) {
		return
	}
	if s.Root != "" && policy.Within(s.Root, dir.Path) {
		// The hooks lie among the project's own files, which must stay writable.
		for name := range strings.FieldsSeq(hookNames) {
			s.add(symlinks.From(dir.Path, name), true)
		}
		return
	}
	s.add(dir, true)
	for _, entry := range list(dir.Path) {
		if entry.Type()&fs.ModeSymlink != 0 {
			s.add(symlinks.From(dir.Path, entry.Name()), true)
		}
	}
}

const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push reference-transaction pre-auto-gc
	post-rewrite post-index-change sendemail-validate`
