// Package batch runs many prompts side by side, each on a branch of its own.
package batch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Options say how a batch runs.
type Options struct {
	MaxConcurrent int
	FailFast      bool
	// OutputDir, if set, gets the report.
	OutputDir string
}

// Tasks gives each prompt its branch: an automatic one, or the given name with its number.
func Tasks(prompts []string, branch string) []launch.Task {
	tasks := make([]launch.Task, len(prompts))
	for i, prompt := range prompts {
		tasks[i] = launch.Task{Prompt: prompt, Branch: "auto"}
		if branch != "" && branch != "auto" {
			tasks[i].Branch = fmt.Sprintf("%s-%d", branch, i+1)
		}
	}
	return tasks
}

// Watcher is told what each task does. Tasks are numbered from 0, and calls are concurrent.
type Watcher interface {
	Started(task int)
	Step(task int, step agent.Step)
	Notice(task int, line string)
	Finished(task int, record run.Record)
	// Comparing is called once all have finished, before each branch that may conflict is read.
	Comparing(done, total int)
}

// Batch is a list of recorded runs that have not started.
type Batch struct {
	opts     Options
	launcher *launch.Launcher
	watcher  Watcher
	runs     []*launch.Run

	mu      sync.Mutex
	started []bool
	// stopComparing is set once all tasks have finished.
	stopComparing context.CancelFunc
}

// Begin records every task, so that each can be seen and stopped while it waits.
func Begin(launcher *launch.Launcher, tasks []launch.Task, opts Options, watcher Watcher) (*Batch, error) {
	b := &Batch{opts: opts, launcher: launcher, watcher: watcher, started: make([]bool, len(tasks))}
	if err := makeOutputDir(opts.OutputDir); err != nil {
		return nil, err
	}
	for i, task := range tasks {
		r, err := launcher.Begin(task, func(line string) { watcher.Notice(i, line) })
		if err == nil {
			b.runs = append(b.runs, r)
			err = r.Save()
		}
		if err != nil {
			for _, r := range b.runs {
				r.Fail(err)
				r.Finish()
			}
			return nil, err
		}
	}
	return b, nil
}

// Records returns the runs as they stand.
func (b *Batch) Records() []run.Record {
	records := make([]run.Record, len(b.runs))
	for i, r := range b.runs {
		records[i] = r.Record()
	}
	return records
}

// Cancel stops every task that has not ended, and each keeps what it has done.
// If all have ended, it stops the check for conflicts instead, and returns false.
func (b *Batch) Cancel(why string) (stoppedTasks bool) {
	// The lock keeps a waiting task from starting in the slot of one that was just stopped.
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopComparing != nil {
		b.stopComparing()
		return false
	}
	for i, r := range b.runs {
		if b.started[i] {
			r.Cancel(why)
		} else {
			r.Cancel("never started: the batch was " + why)
		}
	}
	return true
}

// start reports whether a task that has its slot is to run.
func (b *Batch) start(task int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.runs[task].Stopping():
	default:
		b.started[task] = true
	}
	return b.started[task]
}

// Run runs the tasks in order, so many at a time. An error is about the report alone.
func (b *Batch) Run(ctx context.Context) (Result, error) {
	started := time.Now()
	slots := make(chan struct{}, b.opts.MaxConcurrent)
	records := make([]run.Record, len(b.runs))
	var tasks sync.WaitGroup
	previous := make(chan struct{})
	close(previous)
	for i, r := range b.runs {
		turn, next := previous, make(chan struct{})
		previous = next
		tasks.Go(func() {
			if takeSlot(r, turn, next, slots) {
				defer func() { <-slots }()
				if b.start(i) {
					b.watcher.Started(i)
				}
			}
			records[i] = b.runOne(ctx, i, r)
			b.watcher.Finished(i, records[i])
			// Before the slot is free, so that no waiting task starts meanwhile.
			if status := records[i].Status; b.opts.FailFast && (status == run.Failed || status == run.TimedOut) {
				b.Cancel(fmt.Sprintf("stopped by --fail-fast, as task %d failed", i+1))
			}
		})
	}
	tasks.Wait()

	result := Summarize(records)
	result.Summary.ElapsedMS = time.Since(started).Milliseconds()
	comparing, stop := context.WithCancel(ctx)
	defer stop()
	b.mu.Lock()
	b.stopComparing = stop
	b.mu.Unlock()
	b.findConflicts(comparing, &result)
	return result, b.writeOutput(ctx, result)
}

// takeSlot waits for the task's turn and then for a slot, unless the task is
// stopped first. next is closed when the following task may do the same.
func takeSlot(r *launch.Run, turn <-chan struct{}, next chan<- struct{}, slots chan<- struct{}) bool {
	defer func() {
		go func() {
			<-turn
			close(next)
		}()
	}()
	select {
	case <-turn:
	case <-r.Stopping():
		return false
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-r.Stopping():
		return false
	}
}

func (b *Batch) runOne(ctx context.Context, i int, r *launch.Run) run.Record {
	if r.Open() == nil && r.SetUp(nil) == nil {
		r.Execute(ctx, sandbox.Command{Stdout: agent.NewStream(func(step agent.Step) { b.watcher.Step(i, step) })})
	}
	return r.Finish()
}
