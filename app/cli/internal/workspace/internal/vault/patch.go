package vault

import (
	"context"
	"io"
)

// Patch writes the difference of two trees in the form that git apply reads.
func (v *Vault) Patch(ctx context.Context, from, to string, w io.Writer) error {
	_, err := v.git.Stream(ctx, nil, w, "diff-tree", "-p", "--binary", "--find-renames", from, to)
	return err
}
