// Command embed runs its arguments in a native sandbox on the current folder,
// and passes on their output and exit status.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/adapters/native"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func main() {
	status, err := sandboxed(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "embed: %v. %s\n", err, advice.Hint(err))
	}
	os.Exit(status)
}

func sandboxed(argv []string) (int, error) {
	host, err := runner.CurrentHost()
	if err != nil {
		return run.ExitFailure, err
	}
	workspace, err := host.FindWorkspace(".")
	if err != nil {
		return run.ExitFailure, err
	}
	// The provider starts this same program inside the sandbox, as its guest.
	provider := native.New(native.Config{
		Home: host.Home, Environ: host.Environ, Executable: host.Executable,
		StateDir: filepath.Join(host.StateDir, native.Name), Untrusted: []string{workspace.Root},
	})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	// With no Policy, the command can write only the workspace, and reach no host.
	record, err := runner.Run(ctx,
		runner.Options{Host: host, Workspace: workspace, Providers: []sandbox.Provider{provider}},
		runner.Task{Argv: argv},
		sandbox.Command{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		return run.ExitFailure, err
	}
	if record.Error != "" {
		err = advice.New(record.Error, record.Hint)
	}
	return *record.ExitCode, err
}
