package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// This file is about sparse checkouts, which lack some of their files, and partial clones, which lack some of their objects.

const sparseFile = "info/sparse-checkout"

func isPartial(config repo.Config) bool {
	return config.Get("extensions.partialclone") != "" ||
		slices.ContainsFunc(config.Pick("remote.*.promisor"), func(s repo.Setting) bool { return repo.IsTrue(s.Value) })
}

func (p *preparation) isSparse() bool {
	return p.Repo.Exists() && repo.IsTrue(p.config.Get("core.sparsecheckout"))
}

// sparsePatterns returns the text that says which files the checkout has, or "" if it has all.
func (p *preparation) sparsePatterns() (string, error) {
	if !p.isSparse() {
		return "", nil
	}
	text, err := safefs.ReadIn(p.Repo.GitDir, sparseFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text + "\n", err
}

// notFetched returns the files that a remote sandbox cannot get, as a partial clone has never had them.
func (p *preparation) notFetched(ctx context.Context, v *gitstore.Store, entries []gitstore.Entry) ([]string, error) {
	if !p.Store.Partial {
		return nil, nil
	}
	var ids []string
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	missing, err := v.Missing(ctx, ids)
	absent := pathset.Of(missing...)
	return gitstore.Paths(gitstore.Without(entries, func(e gitstore.Entry) bool { return !absent.Covers(e.ID) })), err
}

// skipSparse returns a test for the files that the private copy lacks only because it is
// sparse. The command may have changed the set, so index is made to look at every file.
func (c *Checkout) skipSparse(ctx context.Context, v *gitstore.Store, index *gitstore.Index, indexUsable bool) (func(path string) bool, error) {
	if !c.Sparse && symlinks.From(c.workDir(), ".git/"+sparseFile).Info == nil {
		return func(string) bool { return false }, nil
	}
	skipped, err := index.Unskip(ctx)
	if err != nil {
		return nil, err
	}
	if indexUsable {
		theirs, err := v.Adopt(repo.Repo{GitDir: filepath.Join(c.workDir(), ".git")})
		if err != nil {
			return nil, err
		}
		defer theirs.Close()
		if _, skipped, err = theirs.Entries(ctx); err != nil {
			return nil, err
		}
	}
	for i, path := range skipped {
		// A sparse index has one entry for a whole folder.
		skipped[i] = strings.TrimSuffix(path, "/")
	}
	outside := pathset.Of(skipped...)
	return func(path string) bool {
		if !outside.Covers(path) {
			return false
		}
		_, err := os.Lstat(filepath.Join(c.workDir(), path))
		return errors.Is(err, fs.ErrNotExist)
	}, nil
}

// takeFetched brings into the store the old versions of changed files that only the private copy has fetched. `diff` needs them.
func (c *Checkout) takeFetched(ctx context.Context, v *gitstore.Store, root *os.Root, tree string) error {
	if !c.Store.Partial {
		return nil
	}
	changes, err := v.Diff(ctx, c.Base, tree)
	if err != nil {
		return err
	}
	var ids []string
	for _, e := range changes {
		if !e.Added() && !e.Gitlink() {
			ids = append(ids, e.OldID)
		}
	}
	missing, err := v.Missing(ctx, ids)
	if err != nil || len(missing) == 0 {
		return err
	}
	objects, err := v.Quarantine(ctx, root)
	if err != nil {
		return err
	}
	defer objects.Close()
	if err := objects.Take(ctx, missing); !errors.Is(err, gitstore.ErrCorrupt) {
		return err
	}
	// The work itself is whole without them.
	return nil
}
