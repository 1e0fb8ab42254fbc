//go:build unix

package runner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// endless leaves some work, says so, and then runs until it is stopped.
const endless = "echo x >partial; step; while :; do sleep 0.05; done"

func statuses(result runner.BatchResult) (all []run.Status) {
	for _, task := range result.Tasks {
		all = append(all, task.Status)
	}
	return all
}

func TestTasksRunInOrderAndAFailureStopsNoOther(t *testing.T) {
	f := newFixture(t).begin(runner.BatchOptions{MaxConcurrent: 1}, "touch one", "touch two; exit 3", "true")
	result := f.run()
	f.is.Equal(f.started, []int{0, 1, 2})
	f.is.Equal(statuses(result), []run.Status{run.Completed, run.Failed, run.Completed})
	f.is.Equal(*result.Tasks[1].ExitCode, 3)
	f.is.True(result.Tasks[0].CostUSD == 0.25 && result.Tasks[1].CostUSD == 0)
	f.is.Equal(f.Sh("git for-each-ref --format='%(refname:short)' 'refs/heads/t-*'"), "t-1\nt-2")
}

func TestAStoppedBatchTellsWhichTasksNeverStarted(t *testing.T) {
	f := newFixture(t).begin(runner.BatchOptions{MaxConcurrent: 1}, "touch done", endless, "touch never", "touch never")
	f.onStep = func(int) { f.is.True(f.Cancel("stopped by signal 2")) }
	result := f.run()

	// The second task's agent ended with status 0 and a report of success.
	f.is.Equal(statuses(result), []run.Status{run.Completed, run.Cancelled, run.Cancelled, run.Cancelled})
	f.is.True(!result.Tasks[1].Success && *result.Tasks[1].ExitCode != 0)
	f.is.Equal(result.Tasks[1].Error, "stopped by signal 2")
	f.is.Equal(f.Sh("git show t-2:partial"), "x")
	f.is.Equal(f.started, []int{0, 1})
	for _, task := range result.Tasks[2:] {
		f.is.Equal(task.Error, "never started: the batch was stopped by signal 2")
		f.is.True(!task.Success && *task.ExitCode != 0 && task.Branch == "" && task.SandboxID == "" && task.CostUSD == 0)
	}
}

func TestABatchThatIsStoppedAtOnceStartsNothing(t *testing.T) {
	f := newFixture(t).begin(runner.BatchOptions{MaxConcurrent: 20}, strings.Fields(strings.Repeat("true ", 20))...)
	f.Cancel("stopped by signal 15")
	f.is.Equal(statuses(f.run()), slices.Repeat([]run.Status{run.Cancelled}, 20))
	f.is.Equal(len(f.started), 0)
}

func TestFailFastNamesTheTaskThatFailed(t *testing.T) {
	f := newFixture(t)
	f.onStep = func(int) { f.Sh("touch ../go") }
	f.begin(runner.BatchOptions{MaxConcurrent: 2, FailFast: true}, endless, "until test -e "+f.Top+"/go; do sleep 0.05; done; exit 1", "touch never")
	result := f.run()
	f.is.Equal(statuses(result), []run.Status{run.Cancelled, run.Failed, run.Cancelled})
	f.is.Equal(result.Tasks[0].Error, "stopped by --fail-fast, as task 2 failed")
	f.is.Equal(result.Tasks[2].Error, "never started: the batch was stopped by --fail-fast, as task 2 failed")
	f.is.Equal(len(f.started), 2)
}

func TestATimeoutCountsAsAFailure(t *testing.T) {
	f := newFixture(t)
	f.Timeout = 200 * time.Millisecond
	result := f.begin(runner.BatchOptions{MaxConcurrent: 1, FailFast: true}, endless, "touch never").run()
	f.is.Equal(statuses(result), []run.Status{run.TimedOut, run.Cancelled})
}
