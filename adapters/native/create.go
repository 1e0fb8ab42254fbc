//go:build unix

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/cgroup"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// startTimeout is generous, because Node starts slowly on a busy machine.
const startTimeout = time.Minute

// Create implements sandbox.Provider.
func (p *Provider) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	return p.create(ctx, p.engine(), spec)
}

func (p *Provider) create(ctx context.Context, engine Engine, spec sandbox.Spec) (_ sandbox.Sandbox, err error) {
	if engine == Srt && spec.Policy.Limits.Processes != 0 {
		spec.Policy.Limits.Processes += srtProcesses
	}
	b := &box{folder: p.folder(spec.Run), started: time.Now()}
	defer func() {
		if err != nil {
			_ = b.release()
		}
	}()
	layout, v, err := p.prepareFolders(b.folder, spec)
	if err != nil {
		return nil, advice.Wrap(err, "cannot make the sandbox's folders", "Make room in the state folder, or set PARALLEL_CC_HOME to one that you can write.")
	}
	b.info = sandbox.Info{ID: b.folder.id(), Workspace: layout.Workspace, Home: layout.Home}

	if engine == Srt {
		helpers, err := p.srtHelpers(v.untrusted)
		if err != nil {
			return nil, err
		}
		v.files.Readable = append(v.files.Readable, helpers...)
	}
	if p.hasNamespaces() {
		if b.cgroup, layout.Limits.ProcessLimiter, err = p.limiters().prepare(spec.Policy.Limits, b.folder); err != nil {
			return nil, err
		}
	}

	if err := p.start(ctx, engine, b, launch{spec, layout, v}); err != nil {
		if cgroup.Files(b.cgroup.read).Events().MemoryKills > 0 {
			return nil, advice.New("the sandbox cannot start within the memory limit", "Raise --memory to 32m or more.")
		}
		return nil, p.explain(engine, err)
	}
	if err := b.cgroup.verify(); err != nil {
		return nil, errors.Join(cannotLimit(err), b.Destroy(ctx))
	}
	if engine == Srt && p.hasNamespaces() && readOnlySysctls() != nil {
		if err := checkReadOnlySysctls(ctx, b); err != nil {
			return nil, errors.Join(err, b.Destroy(ctx))
		}
	}
	return b, nil
}

// launch is what every attempt to start a sandbox has in common.
type launch struct {
	spec   sandbox.Spec
	layout guestkit.Layout
	view   view
}

// start brings the guest up by the best method that works on this host.
func (p *Provider) start(ctx context.Context, engine Engine, b *box, l launch) error {
	whole := mounts.New(l.view.files, mounts.Read)
	m := method{plan: whole, tmpfsBytes: l.layout.Limits.TempBytes, join: b.cgroup.joinScript()}
	if !p.hasNamespaces() {
		return p.attempt(ctx, engine, b, l, m)
	}
	if err := m.leaveToGuest(b.folder); err != nil {
		return err
	}
	// Asking whether bubblewrap has --size takes a process. That is cheaper than starting srt twice,
	// so ask first under srt. bubblewrap alone is cheap to start again, so there ask only after a failure.
	if engine == Srt && !p.hasSizeOption(ctx, l.view.untrusted) {
		m.tmpfsBytes = 0
	}
	var lateFailure error
	for {
		if err := m.checkLength(lateFailure); err != nil {
			return err
		}
		err := p.attempt(ctx, engine, b, l, m)
		_, refused := errors.AsType[startError](err)
		switch {
		case !refused || errors.Is(err, errNoAnswer):
			return err
		case m.tmpfsBytes != 0 && !p.hasSizeOption(ctx, l.view.untrusted):
			// The guest then measures what the kernel does not bound.
			m.tmpfsBytes = 0
		case m.lateList != "":
			p.config.Log.Debug("leaving all mounts to bubblewrap", "error", err)
			m.plan, m.lateList, lateFailure = whole, "", err
		default:
			return err
		}
	}
}

func (p *Provider) attempt(ctx context.Context, engine Engine, b *box, l launch, m method) (err error) {
	if engine == Bwrap {
		b.launcher, err = p.bwrap(l.view, m)
	} else {
		b.launcher, err = p.srt(l.view, m, l.spec)
	}
	if err != nil {
		return err
	}
	p.config.Log.Debug("starting the engine", "command", b.launcher.cmd.Args)
	return b.connect(ctx, l.spec, l.layout)
}

var errNoAnswer = startError{"no answer in " + startTimeout.String()}

// startError is an engine that never brought the guest up, with what it said.
type startError struct{ detail string }

func (e startError) Error() string { return e.detail }

func (b *box) connect(ctx context.Context, spec sandbox.Spec, layout guestkit.Layout) error {
	link, guestEnd, err := guestkit.SocketLink()
	if err != nil {
		b.launcher.cleanUp()
		return startError{err.Error()}
	}
	err = b.launcher.start(guestEnd)
	_ = guestEnd.Close()
	if err != nil {
		_ = link.Close()
		return startError{err.Error()}
	}
	if b.lock, err = b.folder.lock(b.launcher.group); err != nil {
		_ = link.Close()
		b.launcher.end(0)
		return advice.Wrap(err, "cannot record the sandbox", "Make room in the state folder.")
	}

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errNoAnswer)
	defer cancel()
	if b.Client, err = guestkit.Connect(ctx, link, spec, layout); err == nil {
		return nil
	}
	defer b.folder.unlock(b.lock)
	if !errors.Is(err, guestkit.ErrNoGuest) {
		b.launcher.end(0)
		return err
	}
	b.launcher.end(exitGrace)
	return startError{b.launcher.exitMessage()}
}

func (p *Provider) explain(engine Engine, err error) error {
	if _, ok := errors.AsType[startError](err); !ok {
		return err
	}
	var remedy string
	if engine == Srt {
		remedy = "Check that `srt -- true` works; it needs Node 20 or later. "
	}
	if p.hasNamespaces() {
		remedy += namespaceRemedy(os.DirFS("/"))
	} else {
		remedy += "Or use --provider docker."
	}
	return advice.Wrap(err, fmt.Sprintf("%s could not start a sandbox", engine), remedy)
}
