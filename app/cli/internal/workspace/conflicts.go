package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
)

// Conflicts returns the paths in which the stored work of two runs would
// conflict. Runs that changed no file in common cost no process.
func Conflicts(ctx context.Context, a, b *Checkout) ([]string, error) {
	if a.Repo.Root != b.Repo.Root || !slices.ContainsFunc(b.Result.Changed, pathset.Of(a.Result.Changed...).Touches) {
		return nil, nil
	}
	own, err := a.stored()
	other, otherErr := b.stored()
	if err := cmp.Or(err, otherErr); err != nil {
		return nil, err
	}
	v := own.Seeing(other)
	changes, err := v.Diff(ctx, b.Base, b.Result.Tree)
	if err != nil {
		return nil, err
	}
	// The runs may have started from different files.
	theirs, err := v.Edit(ctx, a.Base, changes)
	if err != nil {
		return nil, err
	}
	_, conflicts, err := v.Merge(ctx, a.Base, a.Result.Tree, theirs)
	return conflicts, err
}
