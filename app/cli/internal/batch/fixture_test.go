//go:build unix

package batch_test

import (
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch/launchtest"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// scriptedAgent runs its prompt as a shell script. Told to end, it reports a success, as Claude Code may.
const scriptedAgent = `#!/bin/sh
report() { echo '{"type":"result","subtype":"success","total_cost_usd":0.25}'; }
trap 'report; exit 0' TERM
step() { echo '{"type":"assistant","message":{"content":[{"type":"text","text":"working"}]}}'; }
eval "$(cat)"
report
`

type fixture struct {
	*batch.Batch
	*launchtest.Project
	t  *testing.T
	is *is.I

	// The hooks are called, if they are set, as the Watcher's methods of those names.
	onStep, onFinished, onComparing func(task int)

	mu       sync.Mutex
	started  []int
	compared []int
	notices  []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Project: launchtest.New(t), t: t, is: is.New(t)}
	f.Sh(`printf %s "$1" >../bin/claude; chmod +x ../bin/claude`, scriptedAgent)
	return f
}

// begin records a task for each script, on the branches t-1, t-2 and so on.
func (f *fixture) begin(opts batch.Options, scripts ...string) *fixture {
	tasks := batch.Tasks(scripts, "t")
	launcher, err := f.Launcher(tasks...)
	f.is.NoErr(err)
	f.Batch, err = batch.Begin(launcher, tasks, opts, f)
	f.is.NoErr(err)
	return f
}

func (f *fixture) run() batch.Result {
	result, err := f.Run(f.t.Context())
	f.is.NoErr(err)
	return result
}

func (f *fixture) note(list *[]int, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, n)
}

func call(hook func(int), n int) {
	if hook != nil {
		hook(n)
	}
}

func (f *fixture) Started(task int)                { f.note(&f.started, task) }
func (f *fixture) Step(task int, _ agent.Step)     { call(f.onStep, task) }
func (f *fixture) Finished(task int, _ run.Record) { call(f.onFinished, task) }

func (f *fixture) Comparing(done, _ int) {
	f.note(&f.compared, done)
	call(f.onComparing, done)
}

func (f *fixture) Notice(_ int, line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notices = append(f.notices, line)
}
