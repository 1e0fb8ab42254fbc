package e2b

import (
	"context"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/backoff"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

const (
	// renewalsPerLease leaves room for many failures, and shows the plan's
	// limit while most of a lease is still left.
	renewalsPerLease = 10
	minRenewalPace   = 100 * time.Millisecond
)

// keepLease renews the VM's lease until ctx ends. E2B caps a renewal at the
// plan's limit without a word, so that limit shows as an end that stays put.
func (b *box) keepLease(ctx context.Context) {
	api, lease := b.provider.api, b.provider.config.Lease
	pace := min(lease/renewalsPerLease, time.Second)
	var lastEnd, limit time.Time
	for {
		err := api.Renew(ctx, b.id, lease)
		if err != nil {
			b.provider.config.Log.Debug("the E2B lease was not renewed", "error", err)
		} else if vm, err := api.Get(ctx, b.id); err == nil && vm.State == sandbox.Running {
			left := vm.EndAt.Sub(vm.Now)
			switch {
			case !vm.EndAt.Equal(lastEnd):
				lastEnd, pace = vm.EndAt, min(left, lease)/renewalsPerLease
			case !vm.EndAt.Equal(limit):
				limit = vm.EndAt
				b.expiry.planLimitIn(left)
			}
		}
		if backoff.Sleep(ctx, max(pace, minRenewalPace)) != nil {
			return
		}
	}
}
