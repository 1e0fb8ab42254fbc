// Package command is the command line: it parses, calls the other packages,
// and turns what they return into output and an exit status.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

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
	Providers  []Provider
	BuildImage func(ctx context.Context, env Environment, opts ImageOptions, progress io.Writer) error
}

// Provider is one entry of the wiring.
type Provider struct {
	Name string
	New  func(Environment) sandbox.Provider
}

// Environment is what a provider is constructed from.
type Environment struct {
	Host   runner.Host
	Config *config.Config
	// Untrusted are the folders from which no host program may be taken.
	Untrusted []string
	Log       *slog.Logger
}

// ImageOptions adjust the build of the official image.
type ImageOptions struct {
	Base, GoBase, ClaudeVersion, Network string
	NoCache                              bool
}

// invocation is one command line being carried out.
type invocation struct {
	wiring  Wiring
	console *ui.Console
	// args are the arguments as typed.
	args []string
	options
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

// Main carries out a command line, and returns the exit status.
func Main(args []string, wiring Wiring) int {
	inv := &invocation{
		wiring:  wiring,
		console: &ui.Console{In: os.Stdin, Out: os.Stdout, Err: os.Stderr, NoColor: os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"},
		args:    args,
		signals: make(chan sandbox.Signal, 8),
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
	commands := inv.commands()
	line, err := parseLine(inv.args, commands)
	inv.legacy, inv.json = line.legacy, line.json
	switch {
	case err != nil:
		return err
	case line.version:
		fmt.Fprintln(inv.console.Out, programName, inv.wiring.Version())
		return nil
	case line.help:
		fmt.Fprint(inv.console.Out, help(line.path, commands))
		return nil
	}
	if inv.host, err = runner.CurrentHost(); err != nil {
		return err
	}

	leaf := line.path[len(line.path)-1]
	// urfave/cli's work grows with the square of the number of flags, and all of run's would cost a millisecond.
	leaf.Flags = line.used
	leaf.OnUsageError = func(_ *cli.Context, err error, _ bool) error { return usageError(line.path, err.Error()) }
	leaf.Before = func(*cli.Context) error {
		inv.console.Quiet = inv.quiet
		inv.manager().UndoPending(ctx)
		return nil
	}
	app := &cli.App{
		Name: programName, Commands: line.path[:1], HideHelp: true, HideVersion: true,
		Writer: inv.console.Out, ErrWriter: inv.console.Err,
		// Otherwise urfave/cli exits by itself on some errors.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	return app.RunContext(ctx, line.canonical())
}
