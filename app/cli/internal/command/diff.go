package command

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
)

func (inv *invocation) diff(c *cli.Context) error {
	work, err := inv.work(c)
	switch {
	case err != nil:
		return err
	case inv.json:
		var patch strings.Builder
		if err := work.Diff(c.Context, &patch); err != nil {
			return err
		}
		return ui.JSON(inv.console, outcome{
			Success: true, ID: work.Record.ID, ChangedFiles: ui.OrEmpty(work.Record.ChangedFiles), Output: new(patch.String()),
		})
	case ui.IsTerminal(inv.console.Out):
		// A file's control codes could hide part of the patch from its reviewer.
		return work.Diff(c.Context, ui.Visible{Writer: inv.console.Out})
	default:
		return work.Diff(c.Context, inv.console.Out)
	}
}
