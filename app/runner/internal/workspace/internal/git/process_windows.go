package git

import (
	"os/exec"
	"syscall"
)

// runApart runs cmd out of reach of the console's Ctrl-C, since work is collected after one.
func runApart(cmd *exec.Cmd, _ bool) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return cmd.Run()
}
