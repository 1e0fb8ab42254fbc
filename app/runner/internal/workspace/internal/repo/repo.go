// Package repo reads the layout and the configuration of a git repository
// without starting git, which would cost more than the rest of a run's set-up.
package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// Repo is a working tree with its git folders. No path has a link in it.
type Repo struct {
	Root   string `json:"root"`
	GitDir string `json:"gitDir,omitempty"`
	// CommonDir differs from GitDir in a linked worktree.
	CommonDir string `json:"commonDir,omitempty"`
}

// Exists is false for a plain folder.
func (r Repo) Exists() bool { return r.GitDir != "" }

// Open returns the repository whose working tree is root, or else a plain folder.
func Open(root string) Repo {
	gitDir := GitDirOf(root)
	if gitDir.Info == nil {
		return Repo{Root: root}
	}
	r := Repo{Root: root, GitDir: gitDir.Path, CommonDir: CommonDirOf(gitDir.Path)}
	if !IsGitDir(r.GitDir) {
		return Repo{Root: root}
	}
	return r
}

// GitDirOf returns the way to the folder that root's .git is or names.
func GitDirOf(root string) symlinks.Resolved {
	dotGit := symlinks.From(root, ".git")
	if dotGit.Info == nil || dotGit.Info.IsDir() {
		return dotGit
	}
	text, _ := safefs.Read(dotGit.Path)
	target, ok := strings.CutPrefix(text, "gitdir: ")
	if !ok {
		return symlinks.Resolved{Path: dotGit.Path}
	}
	return ResolvePointer(root, target)
}

// ResolvePointer resolves the text of a pointer file, which may be relative to dir.
func ResolvePointer(dir, text string) symlinks.Resolved {
	target := strings.TrimRight(text, "\r\n")
	if filepath.IsAbs(target) {
		return symlinks.Follow(target)
	}
	return symlinks.From(dir, target)
}

// CommonDirOf goes by where gitDir lies and not by its commondir file, which a
// sandbox that is running just now may have planted.
func CommonDirOf(gitDir string) string {
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" && filepath.Base(gitDir) != ".git" && has(filepath.Dir(parent), "objects") {
		return filepath.Dir(parent)
	}
	return gitDir
}

// IsGitDir reports whether dir has what git looks for in a git folder.
func IsGitDir(dir string) bool {
	common := CommonDirOf(dir)
	return has(dir, "HEAD") && has(common, "objects") && has(common, "refs")
}

func has(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// ObjectDirs returns the repository's object folder, then those that it borrows from.
func (r Repo) ObjectDirs() []string {
	if !r.Exists() {
		return nil
	}
	var dirs []string
	for queue := []symlinks.Resolved{symlinks.From(r.CommonDir, "objects")}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0].Path
		// These folders are opened to sandboxes, so each must be what it claims to be.
		if slices.Contains(dirs, dir) || queue[0].Info == nil || filepath.Base(dir) != "objects" {
			continue
		}
		dirs = append(dirs, dir)
		text, _ := safefs.ReadIn(dir, "info/alternates")
		for line := range strings.Lines(text) {
			if plain, err := strconv.Unquote(strings.TrimSuffix(line, "\n")); err == nil {
				line = plain
			}
			queue = append(queue, ResolvePointer(dir, line))
		}
	}
	return dirs
}
