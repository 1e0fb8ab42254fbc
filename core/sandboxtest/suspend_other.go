//go:build !unix

package sandboxtest

import "os"

func (f *fixture) suspend(*os.Process) (resume func()) {
	f.Skip("not checked: this system has no SIGSTOP")
	return nil
}
