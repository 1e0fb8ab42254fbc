package git

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runApart runs cmd out of reach of the terminal's Ctrl-C, since work is collected after
// one. If tied, it gets SIGTERM when its context ends or this process dies.
func runApart(cmd *exec.Cmd, tied bool) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if !tied {
		return cmd.Run()
	}
	// The death signal follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr.Pdeathsig = syscall.SIGTERM
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
