package docker

import (
	"context"
	"time"

	"github.com/moby/moby/client"
)

// killedForMemory reports whether the container's end followed a kill for
// memory. The kernel picks the guest when killing the commands frees too little.
func (b *box) killedForMemory(ctx context.Context, since time.Time) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := b.engine.Events(ctx, client.EventsListOptions{
		Since:   later(since, time.Now().Add(-2*time.Second)).Format(time.RFC3339Nano),
		Until:   time.Now().Add(500 * time.Millisecond).Format(time.RFC3339Nano),
		Filters: client.Filters{}.Add("container", b.id).Add("event", "oom"),
	})
	select {
	case <-events.Messages:
		return true
	case <-events.Err: //nolint:errcheck // the end of the list and a failure both mean no evidence
		return false
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
