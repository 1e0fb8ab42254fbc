package command

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func (inv *invocation) runInForeground(ctx context.Context, launcher *launch.Launcher, task launch.Task) error {
	// This takes a while, and need only be done before anything of the user's starts.
	var catching sync.WaitGroup
	catching.Go(inv.catchSignals)
	r, err := launcher.Begin(task, inv.notify)
	if err != nil {
		return err
	}
	inv.onSignal(r.Signal)
	err = r.Open()
	catching.Wait()
	executed := inv.stopWaitingAt(r.Stopping())
	if err == nil && r.SetUp(inv.console.Stream(inv.console.Err)) == nil {
		err := inv.watch(task, func(streams sandbox.Command) error {
			r.Execute(ctx, streams)
			return nil
		})
		if err != nil {
			r.Fail(err)
		}
	}
	executed()
	return inv.conclude(task, r.Finish())
}

// stopWaitingAt gives up on a stalled reader if the run is stopped before executed is called.
func (inv *invocation) stopWaitingAt(stopping <-chan struct{}) (executed func()) {
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-stopping:
			inv.console.StopWaiting()
		case <-done:
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// progress is where anything but a JSON document goes.
func (inv *invocation) progress() *os.File {
	if inv.json {
		return inv.console.Err
	}
	return inv.console.Out
}

// watch calls execute with the streams that show a task to the user.
func (inv *invocation) watch(task launch.Task, execute func(sandbox.Command) error) error {
	var streams sandbox.Command
	if task.Prompt == "" {
		detach, err := inv.console.Attach(&streams, inv.json)
		if err != nil {
			return err
		}
		defer detach()
		return execute(streams)
	}

	out := inv.progress()
	colors := inv.console.Palette(out)
	events := agent.NewStream(func(step agent.Step) {
		if !inv.quiet {
			inv.console.Print(out, step.Brief(colors, inv.console.Width(120)))
		}
	})
	streams.Stdout, streams.Stderr = events, inv.console.Stream(inv.console.Err)
	err := execute(streams)
	if answer := events.Answer(); inv.quiet && !inv.json && answer != "" {
		fmt.Fprintln(inv.console.Writer(out), strings.TrimSpace(ui.Clean(answer)))
	}
	return err
}

// conclude reports how a task ended, and returns its exit status.
func (inv *invocation) conclude(task launch.Task, record run.Record) error {
	if record.Status == run.TimedOut || record.Status == run.Cancelled {
		inv.console.StopWaiting()
	}
	switch out := inv.progress(); {
	case inv.quiet || record.SandboxID == "":
	case task.Prompt != "":
		inv.console.Print(out, "\n"+ui.Summary(record, inv.console.Palette(out)))
	case record.Branch != "":
		inv.console.Notice(fmt.Sprintf("the work is on branch %s (%s changed)", record.Branch, ui.Count(len(record.ChangedFiles), "file")))
	}
	inv.console.Aftermath(record)
	if inv.json {
		if err := ui.JSON(inv.console, ui.Document(record)); err != nil {
			return err
		}
	}
	return exitWith(*record.ExitCode)
}
