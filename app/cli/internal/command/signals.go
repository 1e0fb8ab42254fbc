package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// catchSignals sends the signals that would end this process to inv.signals,
// from now until it exits, so that none can cut a clean-up short.
func (inv *invocation) catchSignals() {
	// No signal could end a write that blocks any more.
	inv.console.Buffer()
	// With SIGPIPE caught, a closed output is an error to handle, not the end.
	caught := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGPIPE}
	// Under nohup, a hang-up is meant to go unnoticed.
	if !signal.Ignored(syscall.SIGHUP) {
		caught = append(caught, syscall.SIGHUP)
	}
	raw := make(chan os.Signal, 8)
	signal.Notify(raw, caught...)
	go func() {
		for sig := range raw {
			if number, ok := sig.(syscall.Signal); ok && number != syscall.SIGPIPE {
				inv.console.StopWaiting()
				inv.signals <- sandbox.Signal(number)
			}
		}
	}()
}

// onSignal calls handle for each signal, for as long as the process lives.
func (inv *invocation) onSignal(handle func(sandbox.Signal)) {
	go func() {
		for sig := range inv.signals {
			handle(sig)
		}
	}()
}

// untilSignal returns a context that ends at the first signal.
func (inv *invocation) untilSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	inv.catchSignals()
	inv.onSignal(func(sandbox.Signal) { cancel() })
	return ctx
}
