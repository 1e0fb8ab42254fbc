//go:build unix

package sandboxtest

import (
	"os"
	"syscall"
)

func (f *fixture) suspend(p *os.Process) (resume func()) {
	f.must(p.Signal(syscall.SIGSTOP))
	return func() { f.must(p.Signal(syscall.SIGCONT)) }
}
