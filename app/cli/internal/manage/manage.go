// Package manage acts on runs from any process, whether their holder lives,
// has finished or has died.
package manage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Manager can recover runs.
type Manager struct {
	Host host.Host
	// Provider returns the provider that a run used.
	Provider func(run.Record) (sandbox.Provider, error)
	// Warn tells the user what a recovery found.
	Warn func(string)
}

// Health is the state of a run's sandbox, or one of the values below.
type Health string

const (
	starting     Health = "starting"
	unresponsive Health = "unresponsive"
	ended        Health = "ended"
	uncollected  Health = "uncollected"
)

// Status returns a run with fresh metrics. It changes nothing.
func Status(ctx context.Context, folder store.Folder) (run.Record, Health, error) {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	record, state, err := holder.Client{Dir: folder.Dir}.Status(ctx)
	switch {
	case err != nil || !record.Status.Live():
	case record.Status == run.Initializing:
		return record, starting, nil
	case state == "":
		return record, unresponsive, nil
	default:
		return record, Health(state), nil
	}

	record, err = folder.Load()
	switch {
	case record.Status.Live():
		return record, unresponsive, err
	case record.Settled:
		return record, ended, err
	case record.Hint == "":
		record.Hint = fmt.Sprintf("`parallel-cc kill %s` collects its work and cleans up. diff, apply and download do so too.", record.ID)
	}
	return record, uncollected, err
}

// Kill stops a run if it lives, and sees to it that its work is collected.
func (m Manager) Kill(ctx context.Context, folder store.Folder) (run.Record, error) {
	record, err := holder.Client{Dir: folder.Dir}.Stop(ctx)
	if !errors.Is(err, holder.ErrNoHolder) {
		return record, err
	}
	return m.settle(ctx, folder, func(string) {})
}

// settle recovers a run that has no holder, unless there is nothing to do.
func (m Manager) settle(ctx context.Context, folder store.Folder, warn func(string)) (run.Record, error) {
	record, err := folder.Load()
	if err != nil || record.Settled {
		return record, err
	}
	err = update(folder, func(held *store.Held, stored *run.Record) error {
		defer func() { record = *stored }()
		holder.RemoveSocket(folder.Dir)
		if stored.Status.Live() {
			// Saved first, or the lock would make it look alive meanwhile.
			stored.Status = run.Interrupted
			if err := held.Save(*stored); err != nil {
				return err
			}
		}
		if stored.Settled = stored.Settled || stored.Provider == ""; stored.Settled {
			return nil
		}
		before := stored.Warnings
		err := m.recover(ctx, folder, stored)
		for _, warning := range stored.Warnings {
			if !slices.Contains(before, warning) {
				warn(warning)
			}
		}
		return err
	})
	return record, err
}

func (m Manager) recover(ctx context.Context, folder store.Folder, record *run.Record) error {
	provider, err := m.Provider(*record)
	if err != nil {
		return err
	}
	var checkout run.Checkout
	switch reopened, err := workspace.Reopen(folder.Dir, m.Host.Environ); {
	case err == nil:
		// The folder may have moved on since the run, so nothing goes into it unasked.
		reopened.SpareFolder()
		checkout = reopened
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	*record, err = run.Recover(ctx, *record, provider, checkout)
	return err
}

// update changes a record under the run's lock, and saves it even after an error.
func update(folder store.Folder, change func(*store.Held, *run.Record) error) error {
	held, err := folder.Hold()
	if err != nil {
		return advice.Wrap(err, "cannot lock the run", "Check the permissions of "+folder.Dir+".")
	}
	defer held.Release()
	record, err := held.Load()
	if err != nil {
		return err
	}
	if err := errors.Join(change(held, &record), held.Save(record)); err != nil {
		return advice.Wrap(err, fmt.Sprintf("run %s", folder.ID), "Make room in the state folder, and try again.")
	}
	return nil
}
