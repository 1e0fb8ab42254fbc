package manage

import (
	"context"
	"errors"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/transfer"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Rescue copies all the files of a run whose repository has gone into dir, and
// then settles the run. It reports false, and does nothing, for any other run.
func (m Manager) Rescue(ctx context.Context, folder store.Folder, dir string) (bool, error) {
	record, loadErr := folder.Load()
	checkout, err := workspace.Reopen(folder.Dir, m.Host.Environ)
	if errors.Join(loadErr, err) != nil || record.Settled || record.Status.Live() || !checkout.Orphaned() {
		return false, nil //nolint:nilerr // The usual way reports these.
	}
	return true, update(folder, func(_ *store.Held, record *run.Record) error {
		provider, err := m.Provider(*record)
		if err != nil {
			return err
		}
		if checkout.Local() {
			err = transfer.Folder(checkout.CopyDir(), dir)
		} else {
			err = rescueRemote(ctx, provider, record.ID, dir)
		}
		if err == nil {
			*record, err = run.Recover(ctx, *record, provider, nil)
		}
		if err != nil {
			return err
		}
		return checkout.Release(ctx)
	})
}

func rescueRemote(ctx context.Context, provider sandbox.Provider, id sandbox.RunID, dir string) error {
	box, err := provider.Reopen(ctx, id)
	if err != nil {
		return err
	}
	return transfer.Out(ctx, box, ".", dir+"/")
}
