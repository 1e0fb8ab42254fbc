package manage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// PruneOptions say what to remove.
type PruneOptions struct {
	OlderThan time.Duration
	Caches    bool
	DryRun    bool
}

// Pruned is the JSON document of prune.
type Pruned struct {
	Removed []sandbox.RunID `json:"removed"`
	// Kept are the runs that need the user before they can go.
	Kept []Kept `json:"kept"`
}

// Kept is a run that was not removed.
type Kept struct {
	ID     sandbox.RunID `json:"sessionId"`
	Reason string        `json:"reason"`
}

// Prune recovers every interrupted run, whatever its age, and removes the old
// ones whose work is safe elsewhere.
func (m Manager) Prune(ctx context.Context, opts PruneOptions) (Pruned, error) {
	pruned := Pruned{Removed: []sandbox.RunID{}, Kept: []Kept{}}
	folders, err := store.New(m.Host.StateDir).Folders()
	anyLive := false
	for _, folder := range folders {
		if folder.IsHeld() {
			anyLive = true
			continue
		}
		due, err := m.isDue(ctx, folder, opts)
		if due && !opts.DryRun {
			err = remove(folder)
		}
		if err != nil {
			pruned.Kept = append(pruned.Kept, Kept{folder.ID, strings.TrimSpace(err.Error() + ". " + advice.Hint(err))})
		} else if due {
			pruned.Removed = append(pruned.Removed, folder.ID)
		}
	}

	switch {
	case err != nil || !opts.Caches || opts.DryRun:
	case anyLive:
		m.Warn("the caches stay, since a live run may be using them")
	default:
		if err = hostfs.RemoveAll(outfit.CacheRoot(m.Host.StateDir)); err != nil {
			err = advice.Wrap(err, "cannot remove the caches", "Check who owns that file.")
		}
	}
	return pruned, err
}

// isDue returns an error for a run that must stay.
func (m Manager) isDue(ctx context.Context, folder store.Folder, opts PruneOptions) (bool, error) {
	record, err := folder.Load()
	if errors.Is(err, fs.ErrNotExist) {
		// A run that is starting has its folder a moment before its lock, and nothing else in it.
		entries, _ := os.ReadDir(folder.Dir)
		info, err := os.Stat(folder.Dir)
		return err == nil && (len(entries) > 1 || time.Since(info.ModTime()) > time.Minute), nil
	}
	if err == nil && !opts.DryRun {
		record, err = m.settle(ctx, folder, func(line string) { m.Warn(fmt.Sprintf("run %s: %s", folder.ID, line)) })
	}
	switch {
	case err != nil:
		return false, err
	case !record.Settled:
		return false, advice.New("its work or its sandbox is not collected yet", fmt.Sprintf("Run `parallel-cc kill %s`.", folder.ID))
	case record.Undelivered:
		return false, advice.New("it holds the only copy of its work", fmt.Sprintf("Run `parallel-cc apply %[1]s` or `parallel-cc download %[1]s --output DIR`.", folder.ID))
	}
	endedAt := record.StartedAt.Add(time.Duration(record.ElapsedMS) * time.Millisecond)
	return time.Since(endedAt) >= opts.OlderThan, nil
}

func remove(folder store.Folder) error {
	held, err := folder.Hold()
	if err != nil {
		return err
	}
	return held.Remove()
}
