// Package backoff paces retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay is the wait before a retry, counted from zero: 100 ms, doubling up to
// 3.2 s, with up to half as much again so that clients drift apart.
func Delay(retry int) time.Duration {
	d := 100 * time.Millisecond << min(retry, 5)
	return d + rand.N(d/2)
}

// Sleep waits for d, or returns the cause of ctx's end.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
