package command

import (
	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
)

func (inv *invocation) diff(c *cli.Context) error {
	work, err := inv.work(c)
	switch {
	case err != nil:
		return err
	case inv.json:
		document := ui.NewJSONStream(inv.console.Out, "output")
		if err = work.Diff(c.Context, document); err == nil {
			return ui.EndJSON(document, outcome{Success: true, ID: work.Record.ID, ChangedFiles: ui.OrEmpty(work.Record.ChangedFiles)})
		}
		if !document.Begun() {
			return err
		}
		// Part of the patch is out, so the failure has to go into that same document.
		inv.console.Error(err)
		failure := run.Record{Status: run.Failed, ExitCode: new(run.ExitFailure), Error: err.Error(), Hint: advice.Hint(err)}
		_ = ui.EndJSON(document, ui.Document(failure))
		return exitError(run.ExitFailure)
	case ui.IsTerminal(inv.console.Out):
		// A file's control codes could hide part of the patch from its reviewer.
		return work.Diff(c.Context, ui.Visible{Writer: inv.console.Out})
	default:
		return work.Diff(c.Context, inv.console.Out)
	}
}
