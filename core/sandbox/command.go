package sandbox

import (
	"io"
	"time"
)

// Grace is how long a command has between being told to end and SIGKILL.
const Grace = 10 * time.Second

// Command is one program to run in a sandbox.
type Command struct {
	// Argv reaches the program byte for byte. Argv[0] is looked up in the sandbox's PATH.
	Argv []string
	// Dir is where the command starts, relative to the workspace.
	Dir string
	// Env holds NAME=VALUE entries. They add to and override the sandbox's own:
	// HOME, TMPDIR, PATH and the proxy variables. Nothing else is inherited.
	Env []string

	// Stdin may be nil for no input. Exec does not wait for it to end.
	Stdin io.Reader
	// Stdout and Stderr may be nil to discard. When a write fails, the command
	// gets a broken pipe. They may be written at the same time. A writer with
	// a method Unwrap() io.Writer lets the provider write to that one instead.
	Stdout io.Writer
	Stderr io.Writer

	// Terminal, if set, gives the command a controlling terminal, fed by Stdin
	// and shown on Stdout. Standard error goes there too when Stderr is nil.
	Terminal *Terminal
	// Signals are delivered to the command's process group.
	Signals <-chan Signal
	// Timeout is for providers with policy.CapTimeout. If it is positive, the
	// sandbox sends the command SIGTERM after that long, and SIGKILL after
	// Grace more, with no help from the caller and whether or not output is read.
	Timeout time.Duration
}

// Terminal describes the terminal that a command gets.
type Terminal struct {
	Size    Size
	Resizes <-chan Size
}

// Size is a terminal's size in characters.
type Size struct {
	Rows, Cols uint16
}

// Signal is a POSIX signal number.
type Signal int

// The signals that a caller can send. Their numbers are the same on every system.
const (
	SIGHUP  Signal = 1
	SIGINT  Signal = 2
	SIGQUIT Signal = 3
	SIGKILL Signal = 9
	SIGTERM Signal = 15
)

// ExitCode is the status of a command that s ended, as shells report it.
func (s Signal) ExitCode() int { return 128 + int(s) }

// Result is how a command ended.
type Result struct {
	// ExitCode is the command's own, or 128+N when signal N ended it.
	ExitCode int
	// OutOfMemory is true when the command was killed for using too much memory.
	OutOfMemory bool
	// OutOfProcesses and OutOfTempSpace are true when the command failed and is
	// known to have met the limit on processes, or on temporary files.
	OutOfProcesses, OutOfTempSpace bool
	// TimedOut is true when the command was still running at Command.Timeout.
	TimedOut bool
}
