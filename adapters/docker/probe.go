package docker

import (
	"context"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/images"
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
	return e.System.ServerVersion, images.CheckAvailable(ctx, e, p.config.Image)
}
