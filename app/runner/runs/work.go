package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/store"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// Work is what a run has changed so far.
type Work struct {
	Record  run.Record
	manager Manager
	folder  store.Folder
	// checkout is nil if it cannot be opened, and stale then says why.
	checkout *workspace.Checkout
	// stale is why the stored work, if there is any, may lack the latest changes.
	stale error
	// live is set if the run's holder has answered.
	live bool
}

// Delivery is where files went.
type Delivery struct {
	Dir     string
	Changed []string
	// AllFiles is set, and Changed is not, where git could not tell which had changed.
	AllFiles bool
}

// Work brings a run's stored work up to date, recovering the run if need be. A
// failure to do that is no error yet, as the files may still be had.
func (r Run) Work(ctx context.Context) (*Work, error) {
	m, folder := r.manager, r.folder
	defer m.during("collecting the work")()
	w := &Work{manager: m, folder: folder}
	w.stale = w.refresh(ctx)
	w.Record.ID = folder.ID

	var err error
	w.checkout, err = m.reopen(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist) && w.stale == nil:
		return nil, advice.New(fmt.Sprintf("run %s has no recorded changes", folder.ID),
			"It never started, or was a plain command in place, whose changes `git status` shows.")
	case err != nil:
		w.stale = cmp.Or(w.stale, err)
	case w.checkout.RescuedTo != "":
		w.stale = advice.New("the run's last files could not be stored, and were copied to "+w.checkout.RescuedTo, "Take them from there.")
	case w.stale == nil:
	// Local files can be read without the holder, the record or the provider.
	case errors.Is(w.stale, workspace.ErrStored) || w.checkout.Local() && w.checkout.Preview(ctx) == nil:
		m.warn(withHint(w.stale))
		w.stale, w.Record.ChangedFiles = nil, w.checkout.Result.Changed
	}
	return w, ctx.Err()
}

func (w *Work) refresh(ctx context.Context) (err error) {
	w.Record, err = holder.Client{Dir: w.folder.Dir}.Snapshot(ctx)
	if !errors.Is(err, holder.ErrNoHolder) {
		w.live = !errors.Is(err, holder.ErrUnresponsive)
		return err
	}
	if err := w.manager.restoreRecord(ctx, w.folder); err != nil {
		return err
	}
	w.Record, err = w.manager.finishRun(ctx, w.folder, w.manager.warn)
	return err
}

func withHint(err error) string { return strings.TrimSpace(err.Error() + ". " + advice.Hint(err)) }

// acceptStored returns an error unless there is stored work, and warns if that is not the latest.
func (w *Work) acceptStored() error {
	if w.stale == nil {
		return nil
	}
	if w.checkout == nil || !w.checkout.HasStored() {
		return w.stale
	}
	w.manager.warn("this is the work as it was last stored, and may lack later changes: " + withHint(w.stale))
	w.Record.ChangedFiles = w.checkout.Result.Changed
	return nil
}

// Diff writes the changes as a patch.
func (w *Work) Diff(ctx context.Context, to io.Writer) error {
	if err := w.acceptStored(); err != nil {
		return err
	}
	return w.checkout.Diff(ctx, to)
}

// Apply merges the changes into the user's folder.
func (w *Work) Apply(ctx context.Context) (Delivery, error) {
	if w.stale != nil {
		return Delivery{}, w.stale
	}
	defer w.manager.during("applying the changes")()
	changed, err := w.checkout.Apply(ctx)
	if err != nil {
		return Delivery{}, err
	}
	root, _ := w.checkout.Describe()
	return Delivery{Dir: root, Changed: changed}, w.noteDelivered(ctx)
}

// Download copies the changed files into dir. If git cannot tell which they are, it copies all of the run's.
func (w *Work) Download(ctx context.Context, dir string) (Delivery, error) {
	defer w.manager.during("copying the files")()
	cause := w.stale
	if cause == nil {
		changed, err := w.checkout.Download(ctx, dir)
		if err == nil {
			return Delivery{Dir: dir, Changed: changed}, w.noteDelivered(ctx)
		}
		if cause = err; ctx.Err() != nil {
			return Delivery{}, err
		}
	}
	// These are files that the run did not change too, and must not replace the user's.
	rescueDir := dir
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		rescueDir = filepath.Join(dir, "run-"+string(w.folder.ID))
	}
	switch err := w.rescue(ctx, rescueDir); {
	case err == nil:
		w.manager.warn(cause.Error())
		return Delivery{Dir: rescueDir, AllFiles: true}, nil
	case w.stale == nil && errors.Is(err, errNoFiles):
		return Delivery{}, cause
	case !errors.Is(err, errNoFiles):
		return Delivery{}, err
	}
	if err := w.acceptStored(); err != nil {
		return Delivery{}, err
	}
	changed, err := w.checkout.Download(ctx, dir)
	return Delivery{Dir: dir, Changed: changed}, err
}

// noteDelivered notes that the run's folder no longer holds the only copy.
func (w *Work) noteDelivered(ctx context.Context) error {
	if !w.Record.Undelivered || !w.Record.Settled {
		return nil
	}
	return update(context.WithoutCancel(ctx), w.folder, func(_ *store.Held, record *run.Record) error {
		record.Undelivered, record.Error, record.Hint = false, "", ""
		return nil
	})
}
