package manage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// Work is what a run has changed so far, stored on the host.
type Work struct {
	Record   run.Record
	folder   store.Folder
	checkout *workspace.Checkout
}

// Work brings a run's stored work up to date, recovering the run if need be.
func (m Manager) Work(ctx context.Context, folder store.Folder) (*Work, error) {
	w := &Work{folder: folder}
	var err error
	if w.Record, err = (holder.Client{Dir: folder.Dir}).Snapshot(ctx); errors.Is(err, holder.ErrNoHolder) {
		w.Record, err = m.settle(ctx, folder, m.Warn)
	}
	if err != nil {
		return nil, err
	}
	w.checkout, err = workspace.Reopen(folder.Dir, m.Host.Environ)
	if errors.Is(err, fs.ErrNotExist) {
		err = advice.New(fmt.Sprintf("run %s has no recorded changes", folder.ID),
			"It never started, or was a plain command in place, whose changes `git status` shows.")
	}
	return w, err
}

// Diff writes the changes as a patch.
func (w *Work) Diff(ctx context.Context, to io.Writer) error { return w.checkout.Diff(ctx, to) }

// Apply merges the changes into the user's folder, and returns the files that this changed.
func (w *Work) Apply(ctx context.Context) ([]string, error) {
	return w.delivered(w.checkout.Apply(ctx))
}

// Download copies the changed files into dir, and returns their names.
func (w *Work) Download(ctx context.Context, dir string) ([]string, error) {
	return w.delivered(w.checkout.Download(ctx, dir))
}

// delivered notes that the run's folder no longer holds the only copy.
func (w *Work) delivered(files []string, err error) ([]string, error) {
	if err != nil || !w.Record.Undelivered || !w.Record.Settled {
		return files, err
	}
	return files, update(w.folder, func(_ *store.Held, record *run.Record) error {
		record.Undelivered, record.Error, record.Hint = false, "", ""
		return nil
	})
}
