package e2b

import (
	"fmt"
	"sync"
	"time"
)

const (
	// timeToCollect is what stopping the commands and fetching the work may take.
	timeToCollect = 2 * time.Minute
	warningTime   = 5 * time.Minute
)

// expiry warns of the nearest limit on a VM's life, and closes reached while
// there is still time to collect the work.
type expiry struct {
	reached chan struct{}
	notify  func(string)
	once    sync.Once

	mu     sync.Mutex
	at     time.Time
	timers []*time.Timer
}

func newExpiry(notify func(string)) *expiry {
	return &expiry{reached: make(chan struct{}), notify: notify}
}

func (e *expiry) timeoutIn(left time.Duration) {
	e.schedule(left-min(timeToCollect, left/10), "the e2b provider's timeout")
}

func (e *expiry) planLimitIn(left time.Duration) {
	e.schedule(left-min(timeToCollect, left/2), "your E2B plan's limit on a sandbox's time")
}

func (e *expiry) schedule(wait time.Duration, limit string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	at := time.Now().Add(wait)
	if !e.at.IsZero() && e.at.Before(at) {
		return
	}
	e.stopTimers()
	notice := max(0, min(warningTime, wait/2))
	e.at, e.timers = at, []*time.Timer{
		time.AfterFunc(wait-notice, func() {
			e.notify(fmt.Sprintf("%s is near: the run stops in %s, so that its work can be collected",
				limit, max(notice.Round(time.Second), time.Second)))
		}),
		time.AfterFunc(wait, func() { e.once.Do(func() { close(e.reached) }) }),
	}
}

func (e *expiry) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopTimers()
}

func (e *expiry) stopTimers() {
	for _, timer := range e.timers {
		timer.Stop()
	}
	e.at, e.timers = time.Time{}, nil
}
