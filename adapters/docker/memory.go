package docker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/capped"
)

// memoryKills returns how many processes the kernel has killed for memory. The
// cgroup counts each before it dies; the engine's events and flags come later, or never.
func (b *box) memoryKills(ctx context.Context) (kills int) {
	for _, file := range []string{"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"} {
		text := capped.Head{Limit: 1024}
		if b.Download(ctx, file, &text) == nil {
			_, count, _ := strings.Cut(text.String(), "\noom_kill ")
			_, _ = fmt.Sscan(count, &kills)
			break
		}
	}
	return kills
}

// killedForMemory reports whether the container's end followed a kill for
// memory. The kernel picks the guest when all other processes are smaller.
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
