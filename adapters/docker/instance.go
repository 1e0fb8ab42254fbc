package docker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// runLabel marks a container as ours, and names its run.
const runLabel = "parallel-cc.run"

func containerName(run sandbox.RunID) string { return "parallel-cc-" + string(run) }

// instance is what exists of a sandbox, to its holder and to any other process.
type instance struct {
	engine *engine
	folder folder
	// claim is the holder's lock on the folder, and nil in any other process.
	claim io.Closer
	// id is the container's, and is empty without one.
	id      string
	started time.Time
}

func (i instance) shortID() string { return i.id[:min(len(i.id), 12)] }

// Metrics implements sandbox.Sandbox.
func (i instance) Metrics(ctx context.Context) (sandbox.Metrics, error) {
	if i.started.IsZero() {
		return sandbox.Metrics{}, nil
	}
	var stats container.StatsResponse
	err := i.engine.call(ctx, func(ctx context.Context) error {
		result, err := i.engine.ContainerStats(ctx, i.id, client.ContainerStatsOptions{})
		if err != nil {
			return err
		}
		defer result.Body.Close()
		return json.NewDecoder(result.Body).Decode(&stats)
	})
	if err != nil && !cerrdefs.IsNotFound(err) {
		return sandbox.Metrics{}, advice.Wrap(err, "cannot read the container's metrics", restartHint)
	}
	// As in `docker stats`, idle page cache does not count. Its name depends on the cgroup version.
	memory := stats.MemoryStats
	idle := max(memory.Stats["total_inactive_file"], memory.Stats["inactive_file"])
	return sandbox.Metrics{
		Uptime:      time.Since(i.started),
		CPUTime:     time.Duration(stats.CPUStats.CPUUsage.TotalUsage),
		MemoryBytes: int64(memory.Usage - min(idle, memory.Usage)),
	}, nil
}

// release removes the container and the folder, even after ctx has ended.
func (i instance) release(ctx context.Context) error {
	defer i.engine.Close()
	err := i.engine.remove(context.WithoutCancel(ctx), i.id)
	// Any sooner, and a neighbour's sweep would wait on this container too.
	if i.claim != nil {
		_ = i.claim.Close()
	}
	return errors.Join(err, i.folder.remove())
}

// remove returns once the container is gone.
func (e *engine) remove(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	err := e.call(ctx, func(ctx context.Context) error {
		for {
			_, err := e.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
			// A conflict means that the container is removing itself. The
			// engine's own wait for that can miss the moment and hang.
			if !cerrdefs.IsConflict(err) {
				return err
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	if err != nil && !cerrdefs.IsNotFound(err) {
		return advice.Wrap(err, "cannot remove the container", "Restart Docker, then run `parallel-cc prune`.")
	}
	return nil
}
