package docker

import (
	"context"
	"errors"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Reopen implements sandbox.Provider.
func (p *Provider) Reopen(ctx context.Context, run sandbox.RunID) (sandbox.Sandbox, error) {
	f, ok := p.folder(run)
	if !ok {
		return nil, sandbox.ErrGone
	}
	e, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	r := reopened{instance: instance{engine: e, folder: f}, run: run}
	found, err := e.inspect(ctx, containerName(run))
	switch {
	case err != nil:
		return nil, err
	case found.Config != nil && found.Config.Labels[runLabel] == string(run):
		r.id = found.ID
		r.started, _ = time.Parse(time.RFC3339Nano, found.State.StartedAt)
	case !exists(string(f)):
		return nil, sandbox.ErrGone
	}
	return r, nil
}

// inspect describes a container. For one that is gone the result is empty.
func (e *engine) inspect(ctx context.Context, id string) (container.InspectResponse, error) {
	var result client.ContainerInspectResult
	err := e.call(ctx, func(ctx context.Context) (err error) {
		result, err = e.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		return err
	})
	if err != nil && !cerrdefs.IsNotFound(err) {
		return result.Container, advice.Wrap(err, "cannot look up the container", restartHint)
	}
	return result.Container, nil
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
	found, err := r.engine.inspect(ctx, r.id)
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
	err := r.engine.remove(context.WithoutCancel(ctx), mounterName(r.run))
	return errors.Join(err, r.release(ctx))
}
