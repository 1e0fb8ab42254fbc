package guest

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// confine applies to the guest, and so to every command, what no engine has to offer itself.
func confine(allowUnixSockets bool) error {
	filter, err := syscallFilter(allowUnixSockets)
	if err != nil {
		return err
	}
	// The filter needs no_new_privs on the thread that installs it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, option := range [][2]uintptr{
		{unix.PR_SET_NO_NEW_PRIVS, 1},
		// Commands share the guest's uid. This keeps them from its memory and descriptors.
		{unix.PR_SET_DUMPABLE, 0},
		{unix.PR_SET_CHILD_SUBREAPER, 1},
	} {
		if err := unix.Prctl(int(option[0]), option[1], 0, 0, 0); err != nil {
			return fmt.Errorf("prctl %d: %w", option[0], err)
		}
	}
	// bpf.RawInstruction has the layout of the kernel's struct sock_filter.
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0]))}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("cannot install the seccomp filter: %w", errno)
	}
	if thread != 0 {
		return fmt.Errorf("cannot install the seccomp filter on thread %d", thread)
	}
	return nil
}

// dropCapabilities empties the calling thread's sets. Under no_new_privs, not even root gets any back.
func dropCapabilities() error {
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
