package vault

import (
	"context"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// Merge merges two trees that both come from base. With conflicts, the tree is of no use.
func (v *Vault) Merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	if ours == base {
		return theirs, nil, nil
	}
	// Before 2.40, git merges only commits.
	var commits [3]string
	for i, side := range []string{base, ours, theirs} {
		if commits[i], err = v.Commit(ctx, side, commits[0], "side "+strconv.Itoa(i), Author{Name: "merge", Email: "merge"}); err != nil {
			return "", nil, err
		}
	}
	out, err := v.git.Output(ctx, "", "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", commits[1], commits[2])
	items := git.Split(out)
	switch {
	case git.Ended(err, 129):
		return "", nil, advice.Wrap(err, "this git is too old to merge", "Install git 2.38 or later.")
	case err != nil && (!git.Ended(err, 1) || len(items) < 2):
		return "", nil, err
	}
	for _, path := range items[1:] {
		// A file that is in a folder's way is listed with its side's name added.
		conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(path, "~"+commits[1]), "~"+commits[2]))
	}
	return items[0], pathset.Sorted(conflicts), nil
}
