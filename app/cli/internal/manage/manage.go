// Package manage acts on runs from any process, whether their holder lives,
// has finished or has died.
package manage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/progress"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Manager can recover runs.
type Manager struct {
	Host host.Host
	// Providers names all that there are, and Provider returns the one that a run used.
	Providers []string
	Provider  func(run.Record) (sandbox.Provider, error)
	// Warn tells the user what a recovery found, and Notify that it takes long.
	Warn, Notify func(string)
}

// UndoPending takes back what killed processes left half done in the user's folders.
func (m Manager) UndoPending(ctx context.Context) {
	isLive := func(id sandbox.RunID) bool { return store.New(m.Host.StateDir).Folder(id).IsHeld() }
	workspace.UndoPending(ctx, m.Host.StateDir, m.Host.Environ, isLive, m.Warn)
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
	defer progress.Step("stopping the run and collecting its work", m.Notify)()
	client := holder.Client{Dir: folder.Dir}
	record, err := client.Stop(ctx)
	switch {
	case errors.Is(err, holder.ErrUnresponsive):
		if err := client.Terminate(ctx); err != nil {
			return record, err
		}
		m.Warn("the process that held the run did not answer, so it was killed")
	case errors.Is(err, holder.ErrNoHolder):
	case err != nil || len(record.Leftovers) == 0:
		return record, err
	}
	if err := m.restoreRecord(ctx, folder); err != nil {
		return record, err
	}
	// The record that is returned shows the warnings.
	return m.settle(ctx, folder, func(string) {})
}
