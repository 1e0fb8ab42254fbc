//go:build unix

package native

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/internal/tether"
	"github.com/parallel-cc/parallel-cc/adapters/internal/wire"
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
	b := &box{folder: p.folder(spec.Run), started: time.Now()}
	defer func() {
		if err != nil {
			_ = b.folder.remove()
		}
	}()
	layout, v, err := p.furnish(b.folder, spec)
	if err != nil {
		return nil, advice.Wrap(err, "cannot make the sandbox's folders", "Make room in the state folder, or set PARALLEL_CC_HOME to one that you can write.")
	}
	b.info = sandbox.Info{ID: b.folder.id(), Workspace: layout.Workspace, Home: layout.Home}

	if engine == Bwrap {
		b.launcher, err = p.bwrap(v)
	} else {
		b.launcher, err = p.srt(v, spec)
	}
	if err != nil {
		return nil, err
	}
	p.config.Log.Debug("starting the engine", "command", b.launcher.cmd.Args)
	if err := b.connect(ctx, spec, layout); err != nil {
		return nil, p.explain(engine, err)
	}
	if engine == Srt && p.hasNamespaces() && kernelSeal() != nil {
		if err := checkSeal(ctx, b); err != nil {
			return nil, errors.Join(err, b.Destroy(ctx))
		}
	}
	return b, nil
}

// startError is an engine that never brought the guest up, with what it said.
type startError struct{ detail string }

func (e startError) Error() string { return e.detail }

func (b *box) connect(ctx context.Context, spec sandbox.Spec, layout tether.Layout) error {
	link, guestEnd, err := wire.SocketPair()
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
	if b.claim, err = b.folder.claim(b.launcher.group); err != nil {
		_ = link.Close()
		b.launcher.end(0)
		return advice.Wrap(err, "cannot record the sandbox", "Make room in the state folder.")
	}

	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, startError{"no answer in " + startTimeout.String()})
	defer cancel()
	if b.Tether, err = tether.Connect(ctx, link, spec, layout); err == nil {
		return nil
	}
	defer b.claim.Close()
	if !errors.Is(err, tether.ErrNoGuest) {
		b.launcher.end(0)
		return err
	}
	b.launcher.end(exitGrace)
	return startError{b.launcher.lastWords()}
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
