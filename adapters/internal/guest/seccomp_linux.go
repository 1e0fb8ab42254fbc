package guest

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// The filter is assembled by hand: seccomp libraries build tables of every
// architecture's calls at each start, which costs more than the whole guest.

// Offsets into struct seccomp_data. An argument's is that of its low half,
// which is all that the kernel reads of the arguments tested here.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArg0 = 16
	offsetArg1 = 24
)

// x32Calls marks the second set of call numbers that amd64 has.
const x32Calls = 0x40000000

type filter []unix.SockFilter

func (f *filter) load(offset uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

func (f *filter) jump(test uint16, value uint32, ifTrue, ifFalse uint8) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifTrue, Jf: ifFalse})
}

func (f *filter) answer(action uint32) {
	*f = append(*f, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
}

// failIf fails the call when the loaded word passes the test against one of values.
func (f *filter) failIf(errno unix.Errno, test uint16, values ...uint32) {
	for _, value := range values {
		f.jump(test, value, 0, 1)
		f.answer(unix.SECCOMP_RET_ERRNO | uint32(errno))
	}
}

// refuseArgument settles one call by its argument at offset.
func (f *filter) refuseArgument(call, offset uint32, test uint16, values ...uint32) {
	f.jump(unix.BPF_JEQ, call, 0, uint8(2*len(values)+2))
	f.load(offset)
	f.failIf(unix.EPERM, test, values...)
	f.answer(unix.SECCOMP_RET_ALLOW)
}

func syscallFilter(allowUnixSockets bool) (filter, error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return nil, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}

	var f filter
	// Another calling convention has other numbers, and would slip past every rule.
	f.load(offsetArch)
	f.jump(unix.BPF_JEQ, arch, 1, 0)
	f.answer(unix.SECCOMP_RET_KILL_PROCESS)
	f.load(offsetCall)
	f.failIf(unix.ENOSYS, unix.BPF_JGE, x32Calls)

	// These hide their arguments from a filter. On ENOSYS programs use the older calls.
	f.failIf(unix.ENOSYS, unix.BPF_JEQ,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_CLONE3)
	// The user's kernel keyrings, and interfaces that mostly serve kernel exploits.
	f.failIf(unix.EPERM, unix.BPF_JEQ,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SETNS, unix.SYS_BPF,
		unix.SYS_USERFAULTFD, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_SYSLOG, unix.SYS_MOUNT, unix.SYS_UMOUNT2)

	// vsock ignores network namespaces.
	families := []uint32{unix.AF_VSOCK}
	if !allowUnixSockets {
		families = append(families, unix.AF_UNIX)
	}
	f.refuseArgument(unix.SYS_SOCKET, offsetArg0, unix.BPF_JEQ, families...)
	f.refuseArgument(unix.SYS_IOCTL, offsetArg1, unix.BPF_JEQ, unix.TIOCSTI, unix.TIOCLINUX)
	f.refuseArgument(unix.SYS_CLONE, offsetArg0, unix.BPF_JSET, unix.CLONE_NEWUSER)
	f.refuseArgument(unix.SYS_UNSHARE, offsetArg0, unix.BPF_JSET, unix.CLONE_NEWUSER)
	f.answer(unix.SECCOMP_RET_ALLOW)
	return f, nil
}
