package git

import (
	"os/exec"
	"syscall"
)

// runTied runs cmd out of reach of the console's Ctrl-C, since work is collected after one.
func runTied(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	return cmd.Run()
}
