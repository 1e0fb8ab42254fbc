package workspace

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/vault"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/trail"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// prepareCopy makes the private copy: a repository of its own, which borrows
// the user's objects and shares nothing else.
func (p *preparation) prepareCopy(ctx context.Context) error {
	v, err := p.startVault()
	if err != nil {
		return err
	}
	submodules, err := p.chooseStart(ctx, v, pathset.Of())
	if err != nil {
		return err
	}
	if err := p.whileCheckingChanges(ctx, v, func() error { return p.buildCopy(ctx, v, submodules) }); err != nil {
		return err
	}

	// A grant above the original must not make it writable.
	needs := sandbox.Files{Workspace: p.workDir(), Readable: p.borrowed(p.Repo), ReadOnly: []string{p.Repo.Root, p.Repo.CommonDir}}
	for _, sub := range submodules {
		needs.Readable = append(needs.Readable, p.borrowed(sub.Repo)...)
	}
	if err := p.plan.Mirror(ctx, p.workDir()); err != nil {
		return err
	}
	if err := p.confine(ctx, needs, ""); err != nil {
		return err
	}
	p.Mask = maskOf(p.plan, p.workDir())
	if len(p.Mask.Hidden) > 0 {
		entries, err := v.List(ctx, p.Base)
		if err != nil {
			return err
		}
		p.LeftOut = pathset.Select(vault.Paths(entries), p.Mask.covers())
	}
	return p.concealAndSave(ctx)
}

func (p *preparation) buildCopy(ctx context.Context, v *vault.Vault, submodules []vault.Submodule) error {
	dir := p.workDir()
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	if err := v.Checkout(ctx, p.Base, dir); err != nil {
		return err
	}
	refs, err := p.refs(ctx, "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	top := vault.Clone{Dir: dir, Source: p.Repo, Commit: p.Start, Config: p.remotes()}
	top.Branch = freeName(p.Branch, p.Run, refs)
	for _, ref := range refs {
		top.Refs, p.Known = append(top.Refs, ref.Ref), append(p.Known, ref.ID)
	}
	p.Known = pathset.Sorted(p.Known)
	if err := v.CloneTop(ctx, top, p.Base); err != nil {
		return err
	}
	if p.Start != p.Head {
		host, err := p.hostGit()
		if err != nil {
			return err
		}
		gitDir := filepath.Join(dir, ".git")
		if err := v.Give(ctx, host.Isolated().At(gitDir, gitDir), []string{p.Start}, p.Head); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, sub := range submodules {
		if info, err := safefs.Lstat(root, sub.Path); err == nil && info.IsDir() && sub.Commit != "" {
			if err := v.CloneSubmodule(ctx, vault.Clone{Dir: filepath.Join(dir, sub.Path), Source: sub.Repo, Commit: sub.Commit}); err != nil {
				return err
			}
		}
	}
	// The folder in which the command starts may hold nothing that is committed.
	return root.MkdirAll(cmp.Or(p.Subdir, "."), 0o777)
}

// remotes returns the user's remotes, without any credentials in their addresses.
func (p *preparation) remotes() []repo.Setting {
	settings := p.config.Pick("remote.*.url", "remote.*.fetch")
	for i, s := range settings {
		if scheme, rest, ok := strings.Cut(s.Value, "://"); ok && scheme != "ssh" {
			rest, _, _ = strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
			settings[i].Value = scheme + "://" + rest
		}
	}
	return settings
}

// scanCopy stores the files of the private copy.
func (c *Checkout) scanCopy(ctx context.Context, v *vault.Vault, head string) (string, error) {
	index, err := v.Base(c.workDir())
	if err != nil {
		return "", err
	}
	defer index.Close()
	// What the command told git to track, or not to, counts for ignored files.
	changes, err := c.stagedInCopy(ctx, v)
	if err != nil {
		if changes, err = v.Diff(ctx, c.Start, head); err != nil {
			return "", err
		}
	}
	leftOut, submodules := pathset.Of(c.LeftOut...), pathset.Of(c.Submodules...)
	changes = vault.Without(changes, func(e vault.Entry) bool {
		return e.Gitlink() || leftOut.Touches(e.Path) || submodules.Touches(e.Path)
	})
	if err := index.Native().Update(ctx, changes); err != nil {
		return "", err
	}
	skip := func(path string, _ bool) bool { return leftOut.Covers(path) }
	unread, err := index.Scan(ctx, skip)
	if len(unread) > 0 {
		if err := hostfs.OpenUp(c.workDir()); err != nil {
			return "", err
		}
		if unread, err = index.Scan(ctx, skip); len(unread) > 0 {
			return "", fmt.Errorf("%s: %w", pathset.Show(unread...), fs.ErrPermission)
		}
	}
	if err != nil {
		return "", err
	}
	return index.Tree(ctx)
}

func (c *Checkout) stagedInCopy(ctx context.Context, v *vault.Vault) ([]vault.Entry, error) {
	if at := trail.From(c.workDir(), ".git/index"); at.Info == nil || len(at.Links) > 0 {
		return nil, fs.ErrNotExist
	}
	index, err := v.Adopt(repo.Repo{GitDir: filepath.Join(c.workDir(), ".git")})
	if err != nil {
		return nil, err
	}
	defer index.Close()
	return index.Staged(ctx, c.Start)
}
