// Package git runs the host's git, in such a way that it starts no other program.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Git is a way to run git. Its methods return changed copies.
type Git struct {
	program       string
	dir           string
	env           []string
	options       []string
	uninterrupted bool
}

// Find returns the host's git, taken from none of the writable folders. Of the
// user's GIT_ variables it keeps only those that give configuration.
func Find(environ, writable []string) (Git, error) {
	pathList := hostexec.Getenv(environ, "PATH")
	program, err := hostexec.Find("git", pathList, writable)
	if err != nil {
		return Git{}, advice.Wrap(err, "git is needed on the host", "Install git 2.34 or later, in a folder on PATH that the sandbox cannot write.")
	}
	env := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !strings.HasPrefix(entry, "GIT_CONFIG_")
	})
	return Git{program: program, env: env}.WithEnv(
		"PATH="+hostexec.SafePath(pathList, writable), "LC_ALL=C", "GIT_ALLOW_PROTOCOL=none",
		"GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_TERMINAL_PROMPT=0",
	), nil
}

// WithEnv adds NAME=VALUE entries to the environment.
func (g Git) WithEnv(entries ...string) Git {
	g.env = slices.Concat(g.env, entries)
	return g
}

// WithConfig adds key=value settings, which override every file.
func (g Git) WithConfig(settings ...string) Git {
	for _, setting := range settings {
		g.options = slices.Concat(g.options, []string{"-c", setting})
	}
	return g
}

// In sets the folder in which git starts.
func (g Git) In(dir string) Git {
	g.dir = dir
	return g
}

// At names the git folders outright, so that no pointer file is followed.
func (g Git) At(gitDir, commonDir string) Git {
	return g.In(gitDir).WithEnv("GIT_DIR="+gitDir, "GIT_COMMON_DIR="+commonDir)
}

// WithoutHooks turns off hooks and the file system monitor.
func (g Git) WithoutHooks() Git {
	return g.WithConfig("core.hooksPath="+os.DevNull, "core.fsmonitor=false")
}

// Isolated leaves out all configuration but the git folder's own, and with it every driver.
func (g Git) Isolated() Git {
	return g.WithEnv("GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=").WithoutHooks()
}

// Uninterrupted lets a short command finish when this process dies, and gives it a few seconds
// when its context ends. It is for those that lock something of the user's: git removes its
// locks on SIGTERM, but not one that it is creating at that moment.
func (g Git) Uninterrupted() Git {
	g.uninterrupted = true
	return g
}

// Error is a git command that ended with a status other than 0. Status is
// negative if a signal ended it. Stderr is for people: decide nothing by it.
type Error struct {
	Command string
	Status  int
	Stderr  string
}

// The statuses with which git ends when it cannot go on, and when it does not know an option.
const (
	StatusFatal = 128
	StatusUsage = 129
)

func (e *Error) Error() string {
	if e.Status < 0 {
		return fmt.Sprintf("git %s was killed", e.Command)
	}
	if e.Stderr == "" {
		return fmt.Sprintf("git %s ended with status %d", e.Command, e.Status)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// Ended reports whether err is git ending with status.
func Ended(err error, status int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status == status
}

// Killed reports whether err is git being ended by a signal.
func Killed(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Status < 0
}

// Stream runs git with the given input and output, either of which may be nil.
// It returns what git said on standard error, as one printable line.
func (g Git) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (string, error) {
	if err := g.checkBefore(ctx, args[0]); err != nil {
		return "", err
	}
	stderr := capped.Head{Limit: 2000}
	cmd := exec.CommandContext(ctx, g.program, slices.Concat(g.options, args)...)
	cmd.Dir, cmd.Env = g.dir, g.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	cmd.WaitDelay = time.Minute
	if g.uninterrupted {
		cmd.Cancel, cmd.WaitDelay = nil, 5*time.Second
	}
	err := runApart(cmd, !g.uninterrupted)
	if err != nil && ctx.Err() != nil {
		return "", ctx.Err()
	}
	said := OneLine(stderr.String())
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &Error{Command: args[0], Status: exit.ExitCode(), Stderr: said}
	}
	return said, err
}

// Run runs git for its effect.
func (g Git) Run(ctx context.Context, stdin string, args ...string) error {
	_, err := g.Stream(ctx, strings.NewReader(stdin), nil, args...)
	return err
}

// Output returns what git printed, also when it failed.
func (g Git) Output(ctx context.Context, stdin string, args ...string) (string, error) {
	var out strings.Builder
	_, err := g.Stream(ctx, strings.NewReader(stdin), &out, args...)
	return out.String(), err
}

// Line returns the one line that git printed.
func (g Git) Line(ctx context.Context, stdin string, args ...string) (string, error) {
	out, err := g.Output(ctx, stdin, args...)
	return strings.TrimSpace(out), err
}

// Test runs a command that answers with its status: 0 for yes and 1 for no.
func (g Git) Test(ctx context.Context, args ...string) (bool, error) {
	err := g.Run(ctx, "", args...)
	if Ended(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Split returns the items of NUL-terminated output.
func Split(out string) []string {
	items := strings.Split(out, "\x00")
	return items[:len(items)-1]
}

// Join returns items as NUL-terminated input.
func Join(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\x00") + "\x00"
}

// OneLine turns untrusted text into one line with no control codes.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}), " ")
}
