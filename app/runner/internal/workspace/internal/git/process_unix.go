//go:build unix && !linux

package git

import (
	"os/exec"
	"syscall"
)

// runTied is as on Linux, but for the death signal, which exists only there.
func runTied(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd.Run()
}
