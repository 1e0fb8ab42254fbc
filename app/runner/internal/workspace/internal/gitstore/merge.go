package gitstore

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
)

// Merge merges two trees that both come from base. With conflicts, the tree is of no use.
func (v *Store) Merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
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
	case git.Ended(err, git.StatusUsage):
		return v.mergeInFolder(ctx, commits[0], commits[1], commits[2])
	case err != nil && (!git.Ended(err, 1) || len(items) < 2):
		return "", nil, err
	}
	for _, path := range items[1:] {
		// A file that is in a folder's way is listed with its side's name added.
		conflicts = append(conflicts, strings.TrimSuffix(strings.TrimSuffix(path, "~"+commits[1]), "~"+commits[2]))
	}
	return items[0], pathset.Sorted(conflicts), nil
}

// mergeInFolder is Merge for a git before 2.38, which merges only with an index
// and a working folder. The folder starts empty, and gets just the merged files.
func (v *Store) mergeInFolder(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	dir := v.Temp()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	index, err := v.Load(ctx, ours, dir)
	if err != nil {
		return "", nil, err
	}
	defer index.Close()
	// merge-tree compares by histogram too, so both find the same conflicts.
	mergeErr := index.git.Run(ctx, "", "merge-recursive", "--diff-algorithm=histogram", base, "--", ours, theirs)
	if mergeErr == nil {
		tree, err = index.Tree(ctx)
		return tree, nil, err
	}
	if !git.Ended(mergeErr, 1) {
		return "", nil, mergeErr
	}
	out, err := index.git.Output(ctx, "", "ls-files", "-z", "--unmerged")
	if err != nil {
		return "", nil, err
	}
	for _, item := range git.Split(out) {
		_, path, _ := strings.Cut(item, "\t")
		conflicts = append(conflicts, path)
	}
	if len(conflicts) == 0 {
		return "", nil, mergeErr
	}
	return "", pathset.Sorted(conflicts), nil
}
