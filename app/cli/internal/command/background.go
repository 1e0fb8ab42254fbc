package command

import (
	"context"
	"fmt"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/holder"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// startHolder hands the request to a process that outlives this one.
func (inv *invocation) startHolder(ctx context.Context, req request) error {
	inv.catchSignals()
	records, err := holder.Starter{
		Executable: inv.host.Executable, Args: inv.args, Brief: holder.Brief{Prompts: req.prompts()},
		Output: inv.console.Stream(inv.console.Err), Notify: inv.console.Notice, Signals: inv.signals,
	}.Start()
	switch {
	case err != nil:
		return err
	case !req.many && !records[0].Status.Live():
		return inv.conclude(req.tasks[0], records[0])
	case !inv.detach && !req.idle():
		return inv.runInKept(ctx, req.tasks[0], records[0].ID)
	}

	for i := range records {
		records[i].Success = true // It has started, which is all that was asked.
	}
	switch {
	case inv.json && req.many:
		return ui.JSON(inv.console, batch.Summarize(records))
	case inv.json:
		return ui.JSON(inv.console, ui.Document(records[0]))
	}
	for _, record := range records {
		fmt.Fprintln(inv.console.Stream(inv.console.Out), record.ID)
	}
	return nil
}

// runInKept shows the job of a sandbox that a background holder keeps.
func (inv *invocation) runInKept(ctx context.Context, task launch.Task, id sandbox.RunID) error {
	client := inv.clientOf(store.New(inv.host.StateDir).Folder(id))
	var record run.Record
	err := inv.watch(task, func(streams sandbox.Command) (err error) {
		streams.Signals = inv.signals
		record, err = client.RunJob(ctx, streams)
		return err
	})
	if err != nil {
		return err
	}
	if !record.Settled {
		defer inv.console.Notice(fmt.Sprintf("sandbox %[1]s stays until its timeout or `parallel-cc kill %[1]s`", id))
	}
	return inv.conclude(task, record)
}

// hold is the life of a background holder of one run.
func (inv *invocation) hold(ctx context.Context, launcher *launch.Launcher, req request, keep bool) error {
	inv.catchSignals()
	r, err := launcher.Begin(req.tasks[0], inv.notify)
	if err != nil {
		return err
	}
	inv.onSignal(r.Signal)
	detached := inv.detach && !req.idle()

	ready := r.Open() == nil
	if ready && detached {
		inv.release(r)
	}
	if ready && r.SetUp(inv.parent) == nil {
		if detached {
			r.Execute(ctx, sandbox.Command{})
		} else {
			inv.release(r)
		}
		if keep && detached {
			r.Deliver(ctx)
		}
		if keep {
			<-r.Stopping()
		}
	}
	inv.parent.Release(nil, r.Finish())
	return nil
}

// release lets the parent go, once the record tells others that the sandbox is there.
func (inv *invocation) release(r *launch.Run) {
	if err := r.Save(); err != nil {
		inv.notify(err.Error())
	}
	inv.parent.Release(nil, r.Record())
}
