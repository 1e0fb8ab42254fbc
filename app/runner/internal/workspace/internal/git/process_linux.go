package git

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runTied runs cmd out of reach of the terminal's Ctrl-C, since work is
// collected after one. It is stopped with SIGTERM, on which git removes its locks.
func runTied(cmd *exec.Cmd) error {
	// The death signal follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
