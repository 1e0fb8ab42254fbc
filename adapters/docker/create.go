package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// launch is one Create under way.
type launch struct {
	instance
	config    Config
	spec      sandbox.Spec
	image     image.InspectResponse
	user      user
	resources container.Resources
	// whyNotGuest is empty when this program serves as the guest.
	whyNotGuest string
	// mountsLate lets mountLate take over a long list of mounts.
	mountsLate bool

	view   *view
	layout guestkit.Layout
	stream *stream
	client *guestkit.Client
}

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	if _, ok := p.folder(spec.Run); !ok {
		return nil, fmt.Errorf("%q is not a run ID", spec.Run)
	}
	e, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	return p.createOn(ctx, e, spec)
}

// createOn takes over e.
func (p *Provider) createOn(ctx context.Context, e *engine, spec sandbox.Spec) (sandbox.Sandbox, error) {
	f, _ := p.folder(spec.Run)
	l := &launch{instance: instance{engine: e, folder: f}, config: p.config, spec: spec, user: e.user()}
	if err := p.prepare(ctx, l); err != nil {
		_ = e.Close()
		return nil, err
	}
	swept := p.sweepAside(ctx, e)
	err := l.start(ctx)
	if _, failed := errors.AsType[mounterError](err); failed {
		err = l.restartWithEngineMounts(ctx, err)
	}
	if err != nil {
		l.undo(ctx, err)
		return nil, l.blameMounts(err)
	}
	if network := p.config.Network; network != networkNone {
		spec.Notify("Docker's " + network + " network cannot be filtered, so the command can reach any host; the network none enforces the allow list")
	}
	p.config.Log.Debug("started a container", "id", l.id, "image", p.config.Image, "mounts", len(l.view.binds))
	return newBox(l, swept), nil
}

// prepare does all that needs no undoing, and then claims the folder.
func (p *Provider) prepare(ctx context.Context, l *launch) (err error) {
	if l.resources, err = p.config.resources(l.spec.Policy.Limits, l.engine.info); err != nil {
		return err
	}
	files := l.spec.Files
	untrusted := slices.DeleteFunc(slices.Concat(p.config.Untrusted, files.Writable, []string{files.Workspace, l.spec.Cache.Dir, p.config.StateDir}),
		func(dir string) bool { return dir == "" })
	if l.image, err = p.obtainImage(ctx, l.engine, p.config.Image, untrusted, l.spec.Notify); err != nil {
		return err
	}
	l.whyNotGuest = whyNotGuest(p.config.Executable, l.image.Architecture)
	if l.engine.isDesktop() {
		l.whyNotGuest = cmp.Or(l.whyNotGuest, "Docker Desktop keeps containers in a virtual machine")
	}
	// An image's own guest is not trusted with the privileges that mounting takes.
	l.mountsLate = l.whyNotGuest == ""
	l.claim, err = l.folder.claim()
	return err
}

func (l *launch) start(ctx context.Context) error {
	if err := l.furnish(ctx); err != nil {
		return err
	}
	if err := l.createContainer(ctx, l.containerConfig(), l.hostConfig()); err != nil {
		return l.explain(err)
	}
	err := l.engine.call(ctx, func(ctx context.Context) error {
		if err := l.run(ctx); err != nil {
			return l.explain(err)
		}
		link, err := guestkit.StreamLink(l.stream)
		if err != nil {
			return err
		}
		l.client, err = guestkit.Connect(ctx, link, l.spec, l.layout)
		if errors.Is(err, guestkit.ErrNoGuest) {
			return advice.New("the container stopped as it started: "+cmp.Or(l.stream.exitMessage(), "it gave no reason"),
				"Check that the image is for the engine's architecture, and that the memory limit is 32m or more.")
		}
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { _ = l.stream.Close() })()
		if err := l.verifyLimits(ctx); err != nil {
			return err
		}
		return l.view.verify(ctx, l.client)
	})
	if err != nil {
		return err
	}
	return l.mountLate(ctx)
}

// restartWithEngineMounts replaces a sandbox whose late mounts failed with one that has none.
func (l *launch) restartWithEngineMounts(ctx context.Context, failure error) error {
	l.spec.Notify(fmt.Sprintf("Docker itself must make the %d mounts of the path rules, which is slow: %v", l.view.late.Len(), failure))
	l.disconnect()
	if err := l.engine.remove(ctx, l.id); err != nil {
		return err
	}
	l.mountsLate = false
	return l.start(ctx)
}

func (l *launch) createContainer(ctx context.Context, config *container.Config, host *container.HostConfig) (err error) {
	l.id, err = l.createNamed(ctx, containerName(l.spec.Run), config, host)
	return err
}

// createNamed outlasts ctx: the engine would finish the job anyway, and
// only its answer tells what there is to remove.
func (l *launch) createNamed(ctx context.Context, name string, config *container.Config, host *container.HostConfig) (id string, err error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	err = l.engine.call(context.WithoutCancel(ctx), func(ctx context.Context) error {
		created, err := l.engine.ContainerCreate(ctx, client.ContainerCreateOptions{Name: name, Config: config, HostConfig: host})
		id = created.ID
		for _, warning := range created.Warnings {
			l.config.Log.Debug("the Docker engine warns", "warning", warning)
		}
		return err
	})
	return id, err
}

// run attaches first, so that the container never runs without its lifeline.
func (l *launch) run(ctx context.Context) error {
	attached, err := l.engine.ContainerAttach(ctx, l.id, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return err
	}
	l.stream, l.started = newStream(attached.HijackedResponse), time.Now()
	_, err = l.engine.ContainerStart(ctx, l.id, client.ContainerStartOptions{})
	return err
}

// explain reads the engine's refusal, which has only its text to go by.
func (l *launch) explain(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "bind source path does not exist"), strings.Contains(strings.ToLower(text), "mounts denied"):
		return advice.Wrap(err, "the Docker engine cannot see this machine's files", sharingHint)
	case strings.Contains(text, imageGuest):
		return missingGuest(l.config.Image, l.whyNotGuest)
	default:
		return advice.Wrap(err, "the Docker engine could not start the container", "Check that `docker run` can start the image "+l.config.Image+".")
	}
}

func (l *launch) disconnect() {
	if l.client != nil {
		_ = l.client.Close()
	}
	if l.stream != nil {
		_ = l.stream.Close()
	}
}

func (l *launch) undo(ctx context.Context, failure error) {
	l.disconnect()
	if errors.Is(failure, errSilent) {
		// Asking again would double the wait. A later sweep finds the container.
		l.id = ""
	}
	if err := l.release(ctx); err != nil {
		l.config.Log.Warn("could not clean up after a failed start", "error", err)
	}
}
