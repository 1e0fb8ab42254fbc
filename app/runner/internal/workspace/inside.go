package workspace

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// This file runs the checkout's own commands in the sandbox. Filters and hooks
// may have been written by a sandbox, so that is the only place where they run.

var (
	_ run.AdaptiveWorkspace = (*Workspace)(nil)
	_ run.ActiveCheckout    = (*Checkout)(nil)
)

// Env implements run.ActiveCheckout. It adds the git settings that must outrank the repository's own.
func (c *Checkout) Env(env []string) []string {
	if overrides := c.setup.overrides; len(overrides) > 0 {
		// The user may have given settings in the same way.
		count, _ := strconv.Atoi(hostexec.Getenv(env, "GIT_CONFIG_COUNT"))
		env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG_COUNT=") })
		for i, s := range overrides {
			env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count+i, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count+i, s.Value))
		}
		env = append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count+len(overrides)))
	}
	c.setup.env = env
	return env
}

// AfterCommands implements run.ActiveCheckout.
func (c *Checkout) AfterCommands(ctx context.Context, box sandbox.Sandbox, failed []string) {
	if c.Remote {
		return
	}
	c.alert(slices.Concat(c.refusedToGit(ctx, box), c.refusedToInstaller(failed), c.installedHooks(ctx, box)))
	c.cleanInside(ctx, box)
}

// script runs a shell script at the workspace's root, where git runs no hook. stdin and stdout may be nil.
func (c *Checkout) script(ctx context.Context, box sandbox.Sandbox, stdin io.Reader, stdout io.Writer, text string, args ...string) error {
	const prelude = `set -e; git() { command git -c core.hooksPath=/dev/null "$@"; }; `
	stderr := capped.Head{Limit: 500}
	result, err := box.Exec(ctx, sandbox.Command{
		Argv: append([]string{"sh", "-c", prelude + text, "sh"}, args...), Env: c.setup.env, Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && result.ExitCode != 0 {
		return &scriptError{status: result.ExitCode, stderr: git.OneLine(stderr.String())}
	}
	return err
}

// scriptError is a script that ran and failed, as opposed to a sandbox that could not run it.
type scriptError struct {
	status int
	stderr string
}

func (e *scriptError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("status %d: %s", e.status, e.stderr), ": ")
}
