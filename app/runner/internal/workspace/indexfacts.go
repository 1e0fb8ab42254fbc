package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/protect"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// indexFacts is what protection needs to know of a repository's index.
type indexFacts struct {
	Index    safefs.Stamp `json:"index"`
	Gitlinks []string     `json:"gitlinks,omitempty"`
	// Hidden are the tracked files that the sandbox cannot see.
	Hidden []string `json:"hidden,omitempty"`
}

// smallIndex is the size up to which a look at the index costs less than the cache.
const smallIndex = 32 << 10

func (c *Checkout) gitlinks(ctx context.Context) protect.Gitlinks {
	return func(r repo.Repo) ([]string, error) {
		facts, err := c.indexFacts(ctx, r)
		return facts.Gitlinks, err
	}
}

// indexFacts caches its answer until the index changes, so that a run's cost
// does not grow with the number of files.
func (c *Checkout) indexFacts(ctx context.Context, r repo.Repo) (indexFacts, error) {
	if !r.Exists() {
		return indexFacts{}, nil
	}
	facts := indexFacts{Index: safefs.StampOf(os.Stat(filepath.Join(r.GitDir, "index")))}
	m := c.Mask.within(c.workDir(), r)
	plain := func() bool { return len(m.Hidden) == 0 && !mayHaveGitlinks(r) }
	if !facts.Index.Exists() || facts.Index.Size <= smallIndex && plain() {
		return facts, nil
	}
	cache := sharedPath(c.StateDir, "index", fmt.Sprintf("%q %q %q", r.GitDir, m.Hidden, m.Open))
	if cached, err := safefs.Load[indexFacts](cache); err == nil && cached.Index == facts.Index {
		return cached, nil
	}
	if !plain() {
		entries, _, err := c.listIndex(ctx, r)
		if err != nil {
			return facts, err
		}
		facts.Hidden = trackedHidden(entries, m)
		facts.Gitlinks = gitstore.Paths(gitstore.Without(entries, func(e gitstore.Entry) bool { return !e.Gitlink() }))
	}
	if !policy.Within(r.Root, c.dir) {
		// Without the cache, the next run only takes longer.
		_ = safefs.Save(cache, facts)
	}
	return facts, nil
}

// mayHaveGitlinks looks for the bytes of a gitlink's mode, which every version of the index holds as they are.
func mayHaveGitlinks(r repo.Repo) bool {
	text, err := safefs.ReadIn(r.GitDir, "index")
	return err != nil || strings.Contains(text, "\x00\x00\xe0\x00") || len(gitstore.SharedIndexes(r.GitDir)) > 0
}

func (c *Checkout) listIndex(ctx context.Context, r repo.Repo) (entries []gitstore.Entry, skipped []string, err error) {
	v, err := c.openStore()
	if err != nil {
		return nil, nil, err
	}
	index, err := v.Adopt(r)
	if err != nil {
		return nil, nil, err
	}
	defer index.Close()
	return index.Entries(ctx)
}

func trackedHidden(entries []gitstore.Entry, m mask) []string {
	return pathset.Select(slices.Compact(gitstore.Paths(entries)), m.covers())
}
