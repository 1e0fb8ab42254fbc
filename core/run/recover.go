package run

import (
	"context"
	"errors"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Recover does what a run's holder could not: it collects the work and destroys
// the sandbox. checkout is nil if the run never had one, or if its work is safe
// already. The record that it returns is worth saving even with an error.
func Recover(ctx context.Context, record Record, provider sandbox.Provider, checkout Checkout) (Record, error) {
	if record.Status.Live() {
		record.Status = Interrupted
	}
	p := &place{local: provider.Capabilities().Has(policy.CapLocalFiles), checkout: checkout}
	box, reopenErr := provider.Reopen(ctx, record.ID)
	gone := errors.Is(reopenErr, sandbox.ErrGone)
	switch {
	case reopenErr == nil:
		p.box = box
	case !gone && !p.local:
		return record, reopenErr
	}
	if checkout == nil {
		p.checkout = nothing{}
	} else if gone && !p.local {
		if _, err := checkout.Snapshot(ctx, nil); err != nil {
			record.warn("the sandbox no longer exists, and none of its work had been stored")
			p.checkout = nothing{checkout}
		}
	}

	err := settle(ctx, &record, p)
	if !record.Settled {
		return record, err
	}
	if strings.HasPrefix(record.Error, notCollected) {
		record.Error, record.Hint = "", ""
	}
	record.explain(err)
	// An engine that is down may still hold a stopped container.
	if record.Settled = reopenErr == nil || gone; !record.Settled {
		record.warn("the work is collected, but the sandbox could not be checked: " + reopenErr.Error())
	}
	return record, nil
}

// nothing is a checkout from which there is no work to collect.
type nothing struct{ Checkout }

func (nothing) Collect(context.Context, sandbox.Sandbox) (Outcome, error) { return Outcome{}, nil }

func (n nothing) Release(ctx context.Context) error {
	if n.Checkout == nil {
		return nil
	}
	return n.Checkout.Release(ctx)
}
