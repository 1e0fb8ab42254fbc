package filecopy

import (
	"context"
	"runtime"
	"sync"
)

type job func(context.Context) error

// inParallel runs the jobs that feed starts, and returns the first error. After one, start returns false.
func inParallel(ctx context.Context, feed func(start func(job) bool) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	jobs := make(chan job, 64)
	var workers sync.WaitGroup
	// Workers often wait for the disk, so there are more of them than processors.
	for range min(2*runtime.GOMAXPROCS(0), 16) {
		workers.Go(func() {
			for do := range jobs {
				if ctx.Err() != nil {
					continue
				}
				if err := do(ctx); err != nil {
					stop(err)
				}
			}
		})
	}
	if err := feed(func(do job) bool { jobs <- do; return ctx.Err() == nil }); err != nil {
		stop(err)
	}
	close(jobs)
	workers.Wait()
	return context.Cause(ctx)
}

// helpers bounds the goroutines of a walk. Any folder at any depth can go to
// one, as most of a tree is often in one of its folders.
type helpers chan struct{}

func newHelpers(count int) helpers { return make(helpers, count) }

// do gives work to a free helper. If there is none it does the work itself, so a walk never waits for one.
func (h helpers) do(started *sync.WaitGroup, work func()) {
	select {
	case h <- struct{}{}:
		started.Go(func() {
			work()
			<-h
		})
	default:
		work()
	}
}
