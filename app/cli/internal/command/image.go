package command

import (
	"io"

	"github.com/urfave/cli/v2"
)

func (inv *invocation) imageBuild(c *cli.Context) error {
	s, err := inv.settingHere(c)
	if err != nil {
		return err
	}
	var progress io.Writer = inv.console.Err
	if inv.quiet {
		progress = io.Discard
	}
	if err := inv.wiring.BuildImage(inv.untilSignal(c.Context), s.Environment, inv.image, progress); err != nil {
		return err
	}
	return inv.report(outcome{Success: true}, "The image is built. Try `parallel-cc run --provider docker -- claude --version`.\n")
}
