package holder

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// detached gives the holder a hidden console of its own, which git then shares.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW | windows.CREATE_NEW_PROCESS_GROUP}
}

func resumeProcess(*os.Process) error { return errors.ErrUnsupported }
