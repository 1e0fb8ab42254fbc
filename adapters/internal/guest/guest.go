// Package guest is the first program inside a local sandbox. It runs the
// holder's commands, hands their connections out, reaps, reports exact
// statuses, and ends everything when its link to the holder closes.
package guest

// The one argument that makes a program the guest says how it is linked.
const (
	// SocketArg is for a link from wire.SocketPair, on standard input. That is
	// the only spare descriptor that survives srt.
	SocketArg = "__guest-socket"
	// StreamArg is for a multiplexed link on standard input and output.
	StreamArg = "__guest-stream"
)

// The arguments with which the same program makes a long list of mounts.
const (
	// MountThenExecArg, followed by a command, is for MountThenExec.
	MountThenExecArg = "__guest-mount-then-exec"
	// MountInSandboxArg is for MountInSandbox.
	MountInSandboxArg = "__guest-mount-in-sandbox"
)

const (
	// MountList is where MountInSandbox finds its list.
	MountList = "/parallel-cc/mounts"
	// Mounted is what MountInSandbox prints when it has made every mount.
	Mounted = "mounted\n"
)

// Invoked reports whether a program with these os.Args is meant to be the guest that arg stands for.
func Invoked(args []string, arg string) bool { return len(args) == 2 && args[1] == arg }
