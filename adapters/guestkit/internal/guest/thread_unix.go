//go:build unix

package guest

import "runtime"

// lockedThread is a thread that runs nothing but what it is given. Capabilities,
// Landlock domains and seccomp filters belong to a thread, and a child has those
// of the one that forks it. Go starts no other thread from a locked one.
type lockedThread chan func()

func newLockedThread() lockedThread {
	jobs := make(lockedThread)
	go func() {
		runtime.LockOSThread()
		for job := range jobs {
			job()
		}
	}()
	return jobs
}

// do runs job on the thread, and waits for it.
func (t lockedThread) do(job func()) {
	done := make(chan struct{})
	t <- func() {
		defer close(done)
		job()
	}
	<-done
}
