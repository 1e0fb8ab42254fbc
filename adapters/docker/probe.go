package docker

import (
	"context"

	cerrdefs "github.com/containerd/errdefs"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Probe implements sandbox.Provider.
func (p *Provider) Probe(ctx context.Context) sandbox.Health {
	version, err := p.probe(ctx)
	if err != nil {
		return sandbox.Health{Version: version, Reason: err.Error(), Remedy: advice.Hint(err)}
	}
	return sandbox.Health{Ready: true, Version: version}
}

func (p *Provider) probe(ctx context.Context) (version string, err error) {
	e, err := p.open(ctx)
	if err != nil {
		return "", err
	}
	defer e.Close()
	// A run pulls what is missing.
	if _, err = e.inspectImage(ctx, p.config.Image); cerrdefs.IsNotFound(err) {
		err = checkPullable(p.config.Image)
	}
	return e.info.ServerVersion, err
}

// open refuses bad settings before it looks for an engine.
func (p *Provider) open(ctx context.Context) (*engine, error) {
	if err := p.config.validate(); err != nil {
		return nil, err
	}
	return p.connect(ctx)
}
