package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// place is a sandbox with all that was made for it.
type place struct {
	local    bool
	fittings Fittings
	checkout Checkout
	box      sandbox.Sandbox
	env      []string
}

// Open chooses a provider and makes a sandbox ready. Nothing of the user's has
// run when it returns, and nothing runs anywhere else afterwards.
func (s *Session) Open() error {
	var opened *place
	s.update(func(r *Record) { r.StartedAt = time.Now() })
	_, skipped, err := s.plan.Registry.Choose(s.stopping, s.plan.Order, s.plan.Policy.Needs(s.plan.Root),
		func(provider sandbox.Provider) (err error) {
			opened, err = s.attempt(s.stopping, provider)
			return err
		})
	s.update(func(r *Record) { r.Skipped = skipped })
	if err != nil {
		s.Fail(err)
		return err
	}
	for _, skip := range skipped {
		s.plan.Notify(skip.String())
	}

	info := opened.box.Info()
	s.update(func(r *Record) { s.place, r.SandboxID, r.Status = opened, info.ID, Ready })
	go s.watchClock(opened.local, info.Expiring)
	return nil
}

func (s *Session) timeout(local bool) time.Duration {
	if local && s.plan.UntimedIfLocal {
		return 0
	}
	return s.plan.Timeout
}

func (s *Session) attempt(ctx context.Context, provider sandbox.Provider) (_ *place, err error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	s.plan.Log.Info("trying a provider", "provider", provider.Name())
	p := &place{local: provider.Capabilities().Has(policy.CapLocalFiles)}
	if p.fittings, err = s.plan.Fit(provider); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.discard(p)
		}
	}()

	// Recovery must know where to look before there is anything to find.
	s.update(func(r *Record) { r.Provider = provider.Name() })
	if err := s.Save(); err != nil {
		return nil, fallback.Final(err)
	}
	if p.checkout, err = s.plan.Workspace.Prepare(ctx, p.local); err != nil {
		return nil, fallback.Final(err)
	}
	if p.box, err = provider.Create(ctx, s.spec(p)); err != nil {
		return nil, err
	}
	if p.env, err = p.fittings.Furnish(ctx, p.box); err != nil {
		return nil, err
	}
	if !p.local {
		s.plan.Notify(fmt.Sprintf("sending the files of %s to %s, in the cloud", s.plan.Root, provider.Name()))
	}
	return p, p.checkout.Send(ctx, p.box)
}

func (s *Session) spec(p *place) sandbox.Spec {
	spec := sandbox.Spec{Run: s.plan.ID, Policy: s.plan.Policy, Gateway: p.fittings, Notify: s.plan.Notify}
	if p.local {
		spec.Files, spec.Cache = p.checkout.Files(), p.fittings.Cache()
		spec.Files.Readable = slices.Concat(spec.Files.Readable, p.fittings.Readable())
	}
	return spec
}

// discard undoes an attempt, in which no work was done.
func (s *Session) discard(p *place) {
	ctx := context.Background()
	_ = p.fittings.Close()
	if p.box != nil {
		if err := p.box.Destroy(ctx); err != nil {
			s.plan.Notify("an unused sandbox is left: " + err.Error())
		}
	}
	if p.checkout != nil {
		if err := p.checkout.Release(ctx); err != nil {
			s.plan.Notify("an unused copy of the workspace is left: " + err.Error())
		}
	}
	s.update(func(r *Record) { r.Provider = "" })
}
