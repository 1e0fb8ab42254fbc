// Package command is the command line: it parses, calls the other packages,
// and turns what they return into output and an exit status.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agents"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/providers"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

const programName = "parallel-cc"

// Wiring is what only package main knows.
type Wiring struct {
	Version func() string
	// Providers are in the order that "auto" tries them.
	Providers []providers.Describe
	// Agents start with the default one.
	Agents []agents.Describe
}

// invocation is one command line being carried out.
type invocation struct {
	wiring  Wiring
	console *ui.Console
	// args are the arguments as typed.
	args []string
	options
	// keys and described are only declarations. A config.Config has its own, with their values.
	keys      []schema.Key
	described []providers.Descriptor
	// legacy is set under the earlier tool's names for commands.
	legacy  bool
	signals chan sandbox.Signal

	host runner.Host
}

// exitError ends the process with nothing more to say.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return exitError(code)
}

func newInvocation(args []string, wiring Wiring, console *ui.Console) *invocation {
	inv := &invocation{wiring: wiring, console: console, args: args, signals: make(chan sandbox.Signal, 8)}
	inv.settings, inv.keys = schema.Flags{}, config.Keys(config.Input{Providers: wiring.Providers, Agents: wiring.Agents})
	for _, describe := range wiring.Providers {
		inv.described = append(inv.described, describe())
	}
	return inv
}

// Main carries out a command line, which starts with the program's name, and returns the exit status.
func Main(args []string, wiring Wiring) int {
	inv := newInvocation(args[1:], wiring,
		&ui.Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, NoColor: os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"})
	for _, p := range inv.described {
		if p.Guest == nil {
			continue
		}
		if exit, isGuest := p.Guest(args); isGuest {
			return exit
		}
	}
	defer inv.console.Flush()
	err := inv.dispatch(context.Background())
	if status, ok := errors.AsType[exitError](err); ok {
		return int(status)
	}
	if err == nil {
		return 0
	}

	inv.console.Error(err)
	if inv.json {
		failure := run.Record{Status: run.Failed, ExitCode: new(run.ExitFailure), Error: err.Error(), Hint: advice.Hint(err)}
		_ = ui.JSON(inv.console, ui.Document(failure))
	}
	return run.ExitFailure
}

func (inv *invocation) dispatch(ctx context.Context) (err error) {
	if len(inv.args) > 0 && inv.args[0] == holdArg {
		return inv.hold(ctx)
	}
	root := inv.root()
	line, err := reorder(inv.args, root)
	if inv.legacy, inv.json = line.legacy, line.json; err != nil {
		return err
	}
	onUsageError := func(c *cli.Context, err error, _ bool) error {
		inv.json = line.json // The parser may have stopped before it came to --json.
		return flagError(c, err)
	}
	inv.configure(root, onUsageError)
	app := &cli.App{
		Name: root.Name, Usage: root.Usage, UsageText: root.UsageText, Description: root.Description,
		Commands: root.Subcommands, Flags: root.Flags, Action: inv.withoutCommand, OnUsageError: onUsageError,
		HideHelp: true, CustomAppHelpTemplate: helpTemplate, Writer: inv.console.Out, ErrWriter: inv.console.Err,
		// Otherwise urfave/cli exits by itself on some errors.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	return app.RunContext(ctx, line.args())
}

// configure gives a command, and those below it, what they all have in common.
func (inv *invocation) configure(command *cli.Command, onUsageError cli.OnUsageErrorFunc) {
	// HideHelp drops urfave/cli's subcommand "help", so that "run -- help" runs
	// that program. It drops the flag too, so the flag is added here.
	command.HideHelp, command.CustomHelpTemplate, command.OnUsageError = true, helpTemplate, onUsageError
	command.Flags = append(slices.Clip(command.Flags), &cli.BoolFlag{Name: "help", Hidden: true})
	if len(command.Subcommands) > 0 {
		command.Action = missingCommand
	} else {
		command.Before = inv.beforeCommand
	}
	for _, sub := range command.Subcommands {
		inv.configure(sub, onUsageError)
	}
}

func (inv *invocation) withoutCommand(c *cli.Context) error {
	switch {
	case c.Bool("version"):
		fmt.Fprintln(inv.console.Out, programName, inv.wiring.Version())
		return nil
	case len(inv.args) == 0:
		return cli.ShowAppHelp(c)
	}
	return missingCommand(c)
}

func (inv *invocation) beforeCommand(c *cli.Context) (err error) {
	inv.console.Quiet = inv.quiet
	if inv.host, err = runner.CurrentHost(); err != nil {
		return err
	}
	inv.manager().UndoPending(c.Context)
	return nil
}
