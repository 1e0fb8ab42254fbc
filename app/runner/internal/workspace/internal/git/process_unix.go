//go:build unix && !linux

package git

import (
	"os/exec"
	"syscall"
)

// runApart is as on Linux, but for the death signal, which exists only there.
func runApart(cmd *exec.Cmd, tied bool) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if tied {
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	return cmd.Run()
}
