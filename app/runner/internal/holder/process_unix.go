//go:build unix

package holder

import (
	"os"
	"syscall"
)

func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func resumeProcess(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
