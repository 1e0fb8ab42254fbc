package run

import (
	"context"
	"errors"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Remains is what is left of a run that is not settled and has no holder.
type Remains struct {
	Record   Record
	Provider sandbox.Provider
	// Checkout is nil if the run never got as far as to have one.
	Checkout Checkout
	// StoreOnly keeps the work out of the user's folder, which may have moved
	// on since, until the user asks for it.
	StoreOnly bool
}

// Recover does what the holder could not: it collects the work and destroys
// the sandbox. The record that it returns is worth saving even with an error.
func Recover(ctx context.Context, remains Remains) (Record, error) {
	record := remains.Record
	if record.Status.Live() {
		record.Status = Interrupted
	}
	p := &place{local: remains.Provider.Capabilities().Has(policy.CapLocalFiles), checkout: remains.Checkout}
	box, reopenErr := remains.Provider.Reopen(ctx, record.ID)
	gone := errors.Is(reopenErr, sandbox.ErrGone)
	switch {
	case reopenErr == nil:
		p.box = box
	case !gone && !p.local:
		return record, reopenErr
	}

	if p.checkout == nil {
		p.checkout = nothing{}
	} else if gone && !p.local {
		record.warn("the sandbox no longer exists, so only work that was stored earlier is left")
		p.checkout = nothing{Outcome{ChangedFiles: record.ChangedFiles}, p.checkout}
	}
	step := Checkout.Collect
	if remains.StoreOnly {
		step = Checkout.Snapshot
	}
	err := settle(ctx, &record, p, step)
	if record.Settled {
		record.Undelivered = record.Undelivered || remains.StoreOnly && len(record.ChangedFiles) > 0
		// An engine that is down may still hold a stopped container.
		record.Settled = reopenErr == nil || gone
		return record, nil
	}
	return record, err
}

// nothing is a checkout from which there is no more to collect.
type nothing struct {
	known Outcome
	Checkout
}

func (n nothing) Snapshot(context.Context, sandbox.Sandbox) (Outcome, error) { return n.known, nil }
func (n nothing) Collect(context.Context, sandbox.Sandbox) (Outcome, error)  { return n.known, nil }

func (n nothing) Release(ctx context.Context) error {
	if n.Checkout == nil {
		return nil
	}
	return n.Checkout.Release(ctx)
}
