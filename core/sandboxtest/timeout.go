package sandboxtest

import (
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// shortTimeout leaves a shell on a busy machine time to set its traps.
const shortTimeout = 2 * time.Second

func timed(script string) sandbox.Command {
	cmd := shell(script)
	cmd.Timeout = shortTimeout
	return cmd
}

// ends waits for the command, checks its whole result and returns its standard output.
func (p *process) ends(want sandbox.Result) string {
	p.f.Helper()
	stdout := p.exits(want.ExitCode)
	equal(p.f, "result", p.result, want)
	return stdout
}

// stalled is a writer whose reader has stopped reading, until it is closed.
type stalled chan struct{}

func (s stalled) Write(p []byte) (int, error) {
	<-s
	return len(p), nil
}

func checkTimeout(f *fixture) {
	// These run side by side, since one of them lasts the whole of sandbox.Grace.
	stubborn := f.run(timed(`trap '' TERM; sleep 1; sleep 3; echo "in its grace"; sleep 60`))
	plain := f.run(timed(`sleep 20`))
	polite := f.run(timed(`trap 'echo trapped; exit 0' TERM; sleep 20`))
	untimed := f.run(shell(`sleep 4; exit 3`))
	early := shell(`kill -15 $$`)
	early.Timeout = time.Hour

	f.run(early).ends(sandbox.Result{ExitCode: 143})
	plain.ends(sandbox.Result{ExitCode: 143, TimedOut: true})
	equal(f, "output after SIGTERM", polite.ends(sandbox.Result{TimedOut: true}), "trapped\n")
	untimed.ends(sandbox.Result{ExitCode: 3})

	unread := make(stalled)
	read := sync.OnceFunc(func() { close(unread) })
	defer read()
	cmd := timed(`trap 'echo >ended; exit 9' TERM; yes`)
	cmd.Stdout = unread
	blocked := f.run(cmd)
	const awaitEnd = `for i in $(seq 300); do test -e ended && echo ended && break; sleep 0.1; done`
	if f.attempt(awaitEnd) != "ended\n" {
		f.Fatal("a command whose output nobody reads ran on after its timeout")
	}
	read()
	blocked.ends(sandbox.Result{ExitCode: 9, TimedOut: true})

	equal(f, "output before SIGKILL", stubborn.ends(sandbox.Result{ExitCode: 137, TimedOut: true}), "in its grace\n")
}

func checkTimeoutWithSuspendedHolder(f *fixture) {
	// Many short sleeps stretch on a busy machine, as the sandbox's reaction does.
	h := f.startHolder(`echo ready; for i in $(seq 40); do sleep 0.1; done; echo "ran on"`, shortTimeout)
	resume := f.suspend(h.cmd.Process)
	time.Sleep(3 * shortTimeout)
	resume()
	h.wait()
	equal(f, "what the holder saw", h.stdout.String(), "ready\n"+describe(sandbox.Result{ExitCode: 143, TimedOut: true}))
}
