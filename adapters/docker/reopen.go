package docker

import (
	"context"
	"errors"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/rundir"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Reopen implements sandbox.Provider.
func (p *Provider) Reopen(ctx context.Context, run sandbox.RunID) (sandbox.Sandbox, error) {
	f, ok := rundir.For(p.config.StateDir, run)
	if !ok {
		return nil, sandbox.ErrGone
	}
	e, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	r := reopened{instance: instance{engine: e, folder: f}, run: run}
	found, err := e.Inspect(ctx, containerName(run))
	switch {
	case err != nil:
		return nil, err
	case found.Config != nil && found.Config.Labels[runLabel] == string(run):
		r.id = found.ID
		r.started, _ = time.Parse(time.RFC3339Nano, found.State.StartedAt)
	case !f.Exists():
		return nil, sandbox.ErrGone
	}
	return r, nil
}

// reopened is a sandbox as any other process sees it.
type reopened struct {
	guestkit.Detached
	instance
	run sandbox.RunID
}

func (r reopened) Info() sandbox.Info { return sandbox.Info{ID: r.shortID()} }

func (r reopened) Status(ctx context.Context) (sandbox.State, error) {
	if r.id == "" {
		return sandbox.Stopped, nil
	}
	found, err := r.engine.Inspect(ctx, r.id)
	switch {
	case found.State == nil || !found.State.Running:
		return sandbox.Stopped, err
	case found.State.Paused:
		return sandbox.Paused, nil
	default:
		return sandbox.Running, nil
	}
}

func (r reopened) Destroy(ctx context.Context) error {
	// The holder may have died between creating that container and starting it.
	err := r.engine.Remove(context.WithoutCancel(ctx), mounterName(r.run))
	return errors.Join(err, r.release(ctx))
}
