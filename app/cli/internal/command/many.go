package command

import (
	"context"
	"fmt"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func (inv *invocation) runMany(ctx context.Context, launcher *launch.Launcher, req request) error {
	// One clear error is better than the same one from every task.
	if _, _, err := launcher.Predict(ctx); err != nil {
		return err
	}
	// A background holder has no screen; each task's log has it all.
	inv.console.Quiet = inv.console.Quiet || inv.parent != nil
	progress := batch.NewProgress(inv.console, inv.progress(), req.tasks)
	inv.catchSignals()
	b, err := batch.Begin(launcher, req.tasks, req.batch, progress)
	if err != nil {
		return err
	}
	inv.onSignal(func(sig sandbox.Signal) {
		if b.Cancel(fmt.Sprintf("stopped by signal %d", sig)) {
			inv.console.Notice("stopping the tasks and collecting their work")
		}
	})
	if inv.parent != nil {
		inv.parent.Release(nil, b.Records()...)
		_, err := b.Run(ctx)
		return err
	}

	stop := progress.Follow(b)
	result, reportErr := b.Run(ctx)
	stop()
	if out := inv.progress(); !inv.json || !inv.quiet {
		inv.console.Print(out, result.Text(inv.console.Palette(out), inv.console.Width(120)))
	}
	if inv.json {
		if err := ui.JSON(inv.console, result.Document()); err != nil {
			return err
		}
	}
	if reportErr == nil && !result.Success {
		return exitError(1)
	}
	return reportErr
}
