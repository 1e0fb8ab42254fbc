package docker

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/engine"
	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/rundir"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// runLabel marks a container as ours, and names its run.
const runLabel = "parallel-cc.run"

func containerName(run sandbox.RunID) string { return "parallel-cc-" + string(run) }

// instance is what exists of a sandbox, to its holder and to any other process.
type instance struct {
	engine *engine.Engine
	folder rundir.Dir
	// lock is the holder's lock on the folder, and nil in any other process.
	lock io.Closer
	// id is the container's, and is empty without one.
	id      string
	started time.Time
}

func (i instance) shortID() string { return i.id[:min(len(i.id), 12)] }

// release removes the container and the folder, even after ctx has ended.
func (i instance) release(ctx context.Context) error {
	defer i.engine.Close()
	err := i.engine.Remove(context.WithoutCancel(ctx), i.id)
	// Unlock only now: another run's sweep would take the container for abandoned, and wait on its removal too.
	if i.lock != nil {
		_ = i.lock.Close()
	}
	return errors.Join(err, i.folder.Remove())
}

// Metrics implements sandbox.Sandbox.
func (i instance) Metrics(ctx context.Context) (sandbox.Metrics, error) {
	if i.started.IsZero() {
		return sandbox.Metrics{}, nil
	}
	return i.engine.Metrics(ctx, i.id, i.started)
}
