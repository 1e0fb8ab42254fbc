//go:build unix

package runner_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/runnertest"
	"github.com/parallel-cc/parallel-cc/core/agent"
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
	*runner.Batch
	*runnertest.Project
	t  *testing.T
	is *is.I

	// The hooks are called, if they are set, at the events of those kinds.
	onStep, onComparing func(task int)

	mu       sync.Mutex
	started  []int
	compared []int
	notices  []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Project: runnertest.New(t), t: t, is: is.New(t)}
	f.Sh(`printf %s "$1" >../bin/claude; chmod +x ../bin/claude`, scriptedAgent)
	return f
}

// begin records a task for each script, on the branches t-1, t-2 and so on.
func (f *fixture) begin(opts runner.BatchOptions, scripts ...string) *fixture {
	var tasks []runner.Task
	for i, script := range scripts {
		tasks = append(tasks, runner.Task{Prompt: script, Branch: fmt.Sprint("t-", i+1)})
	}
	var err error
	f.OnEvent = f.onEvent
	f.Batch, err = runner.StartBatch(f.t.Context(), f.Options, tasks, opts)
	f.is.NoErr(err)
	return f
}

func (f *fixture) run() runner.BatchResult { return f.Run(f.t.Context()) }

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

func (f *fixture) onEvent(e runner.Event) {
	switch {
	case e.Kind == runner.Started:
		f.note(&f.started, e.Task)
	case e.Kind == runner.AgentProgress && e.Agent.Kind == agent.Message:
		call(f.onStep, e.Task)
	case e.Kind == runner.Comparing:
		f.note(&f.compared, e.Done)
		call(f.onComparing, e.Done)
	case e.Kind == runner.Notice:
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, e.Text)
	}
}
