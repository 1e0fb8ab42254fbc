package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/filecopy"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// This file gives a local sandbox the repository's hooks.

// copyFromGitDir copies a folder of one of the checkout's git folders into that of the private copy.
func (p *preparation) copyFromGitDir(ctx context.Context, gitDir, name string) error {
	source, err := os.OpenRoot(gitDir)
	if err != nil {
		return err
	}
	defer source.Close()
	dest, err := os.OpenRoot(filepath.Join(p.workDir(), ".git"))
	if err != nil {
		return err
	}
	defer dest.Close()
	var hidden []string
	tree, err := filecopy.Lister{Source: source, Take: func(name string, info fs.FileInfo) bool {
		if p.plan.Hides(filepath.Join(gitDir, name)) {
			hidden = append(hidden, ".git/"+name)
			return false
		}
		return path.Ext(name) != ".sample" && (!info.Mode().IsRegular() || !isLFSHook(gitDir, name))
	}}.List(ctx, name)
	if err != nil || len(tree.Folders)+len(hidden) == 0 {
		return err
	}
	// The copy starts with an empty folder of hooks, where the checkout may have a link.
	if err := dest.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	missed, err := filecopy.Copy(ctx, source, dest, tree.Folders)
	if left := slices.Concat(hidden, missed, tree.Unreadable); len(left) > 0 {
		p.notify("git in the copy goes without these, as they are hidden or unreadable: " + pathset.Show(left...))
	}
	return err
}

// isLFSHook reports whether a file is a hook as git-lfs writes it. Such a hook fails
// in a sandbox without git-lfs, and in one with it git-lfs writes the hook again.
func isLFSHook(gitDir, name string) bool {
	if path.Dir(name) != "hooks" {
		return false
	}
	text, _ := safefs.ReadIn(gitDir, name)
	return strings.Count(text, "\n") <= 3 && strings.HasSuffix(strings.TrimSpace(text), "\ngit lfs "+path.Base(name)+` "$@"`)
}

// usesLefthook reports whether the project installs hooks as part of installing its packages, and
// fails if it cannot. husky and simple-git-hooks go on without, and pre-commit refuses core.hooksPath.
func usesLefthook(root string) bool {
	for _, base := range []string{"lefthook", ".lefthook", ".config/lefthook"} {
		for _, extension := range []string{".yml", ".yaml", ".toml", ".json"} {
			if _, err := os.Lstat(filepath.Join(root, base+extension)); err == nil {
				return true
			}
		}
	}
	return false
}

// privateHooksScript makes the folder $1, with a script for each of the repository's hooks that calls it. It
// prints the path of the git folder. A link would not do, as an installer would write through it.
const privateHooksScript = `mkdir -p "$1"
hooks=$(git rev-parse --path-format=absolute --git-common-dir)/hooks
for hook in "$hooks"/*; do
	case $hook in *.sample) continue ;; esac
	[ -f "$hook" ] && [ -x "$hook" ] || continue
	printf '#!/bin/sh\n%s\nexec "$(git rev-parse --git-common-dir)/hooks/${0##*/}" "$@"\n' "$2" >"$1/${hook##*/}"
	chmod +x "$1/${hook##*/}"
done
git rev-parse --absolute-git-dir`

const (
	privateHooksDir = ".git-hooks"
	// hookStubMark tells our scripts from installed hooks. lefthook replaces a script that has its name, and keeps a backup of any other.
	hookStubMark = "# Stands in for a hook of the repository until LEFTHOOK replaces it."
)

// privateHooks gives a run in place a folder of hooks that it can write, and returns the setting that points git to it.
func (c *Checkout) privateHooks(ctx context.Context, box sandbox.Sandbox) ([]repo.Setting, error) {
	if !c.setup.privateHooks {
		return nil, nil
	}
	dir := path.Join(box.Info().PrivateDir(), privateHooksDir)
	gitDir := capped.Head{Limit: 8192}
	err := c.script(ctx, box, nil, &gitDir, privateHooksScript, dir, hookStubMark)
	if _, failed := errors.AsType[*scriptError](err); failed {
		// There is no git in the sandbox that would run a hook.
		c.setup.privateHooks = false
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The condition keeps the folder from other repositories that the command works in.
	pattern := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(strings.TrimSuffix(gitDir.String(), "\n"))
	text := repo.Format([]repo.Setting{{Key: "core.hookspath", Value: dir}})
	return []repo.Setting{{Key: "includeif.gitdir:" + pattern + ".path", Value: dir + ".config"}}, box.Upload(ctx, dir+".config", 0o644, strings.NewReader(text))
}

// installedHooks returns a line about the hooks that the command put into its private folder, if it did.
func (c *Checkout) installedHooks(ctx context.Context, box sandbox.Sandbox) []string {
	if !c.setup.privateHooks {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	out := capped.Head{Limit: 8192}
	const list = `cd "$1"; for hook in *; do [ ! -f "$hook" ] || grep -qxF "$2" "./$hook" || echo "$hook"; done`
	// If the command removed the folder, there is nothing to tell.
	_ = c.script(ctx, box, nil, &out, list, path.Join(box.Info().PrivateDir(), privateHooksDir), hookStubMark)
	names := strings.Fields(out.String())
	if len(names) == 0 {
		return nil
	}
	return []string{"your git hooks are protected and unchanged; those that the command installed held for this run only: " +
		pathset.Show(names...) + ". To keep them, run `lefthook install` outside the sandbox"}
}
