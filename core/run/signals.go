package run

import (
	"cmp"
	"context"
	"time"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// signalRelay passes signals on to one command. A request to end is followed by
// SIGKILL, and if even that brings no answer the command is given up.
type signalRelay struct {
	out chan<- sandbox.Signal
	// timeout is set where the sandbox itself ends the command at the run's timeout.
	timeout *stop

	kill       <-chan time.Time
	interrupts int
	// last is the user's last signal, and stop the reason for which the command was told to end.
	last      sandbox.Signal
	stop      *stop
	stoppedAt time.Time
}

func (r *signalRelay) run(ctx context.Context, giveUp context.CancelCauseFunc, s *Session, own, more <-chan sandbox.Signal) {
	var silence <-chan time.Time
	for stopping := s.Stopping(); ; {
		select {
		case sig := <-own:
			r.pass(sig)
		case sig := <-more:
			r.pass(sig)
		case <-stopping:
			stopping = nil
			r.startGrace()
			if reason := s.stopped(); reason != r.timeout {
				r.stop, r.stoppedAt = reason, time.Now()
				r.send(sandbox.SIGTERM)
			}
		case <-r.kill:
			r.stop = cmp.Or(r.stop, s.stopped())
			r.send(sandbox.SIGKILL)
			silence = time.After(Grace)
		case <-silence:
			giveUp(advice.New("the sandbox stopped answering", "Run `parallel-cc doctor`, then try again."))
		case <-ctx.Done():
			return
		}
	}
}

func (r *signalRelay) pass(sig sandbox.Signal) {
	if r.last = sig; sig == sandbox.SIGINT {
		r.interrupts++
	}
	r.send(sig)
	if isRequestToEnd(sig) || r.interrupts > 1 {
		r.startGrace()
	}
}

func (r *signalRelay) send(sig sandbox.Signal) {
	select {
	case r.out <- sig:
	default:
	}
}

func (r *signalRelay) startGrace() {
	if r.kill == nil {
		r.kill = time.After(Grace)
	}
}

// isRequestToEnd leaves SIGINT out: many programs take that and go on.
func isRequestToEnd(sig sandbox.Signal) bool { return sig == sandbox.SIGTERM || sig == sandbox.SIGHUP }
