package sandboxtest

import (
	"time"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func checkPause(f *fixture) {
	// The command calls a site again and again, so that the host can see whether it runs.
	var called *site
	script := `echo work >kept; echo ready; sleep 300`
	if f.canRoute() {
		called = f.site("pause.example.test:80")
		f.spec.Policy.Network.Allow = f.rules("pause.example.test")
		script = `echo work >kept; while :; do ` + curl + ` http://pause.example.test/ && echo ready; sleep 0.05; done >calls &
			until grep -qs ready calls; do sleep 0.05; done; echo ready; wait`
	}
	pauser, ok := f.box().(sandbox.Pauser)
	if !ok {
		f.Skip("the sandbox is not a sandbox.Pauser")
	}
	f.run(shell(script)).await("ready")

	f.must(pauser.Pause(f.ctx))
	equal(f, "state", f.state(f.box()), sandbox.Paused)
	equal(f, "state for another process", f.stateOfRun(), sandbox.Paused)
	if called != nil {
		time.Sleep(time.Second) // for a request that was under way
		before := called.requests.Load()
		time.Sleep(time.Second)
		equal(f, "requests from the paused sandbox", called.requests.Load()-before, 0)
	}

	reopened, err := f.harness.New(f.T).Reopen(f.ctx, f.spec.Run)
	f.must(err)
	f.expectWork(reopened)
	f.must(reopened.Destroy(f.ctx))
	f.expectGone()
}
