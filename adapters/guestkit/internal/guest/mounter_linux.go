package guest

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// MountThenExec makes the mounts that descriptor 3 lists, gives up the
// capabilities that they took, and becomes argv. It returns only on failure.
func MountThenExec(argv []string) int {
	// Namespaces and capabilities belong to a thread, and exec keeps those of the caller.
	runtime.LockOSThread()
	file := os.NewFile(3, "mounts")
	list, err := wire.Receive[wire.Mounts](file)
	if err = errors.Join(err, file.Close()); err == nil {
		// bubblewrap may have moved on to a second user namespace, which has no say over the mounts of the first.
		err = os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNS))
	}
	if err == nil {
		err = errors.Join(mountAll(list), mountOverlays(list.Overlays))
	}
	if list.OpenLowPorts {
		// Where this is refused, the error comes when such a port is opened, and names it.
		_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	}
	if err == nil {
		err = dropFromAllSets(unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP)
	}
	if err == nil {
		err = fmt.Errorf("cannot start %s: %w", argv[0], syscall.Exec(argv[0], argv, os.Environ()))
	}
	fmt.Fprintln(os.Stderr, err)
	return 1
}

// dropFromAllSets takes capabilities out of every set of the calling thread's.
func dropFromAllSets(capabilities ...uintptr) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	for _, capability := range capabilities {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return os.NewSyscallError("prctl", err)
		}
		set, bit := &sets[capability/32], uint32(1)<<(capability%32)
		set.Effective, set.Permitted, set.Inheritable = set.Effective&^bit, set.Permitted&^bit, set.Inheritable&^bit
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

// MountInSandbox makes the mounts that wire.MountList lists, in the mount namespace
// of process 1, and returns the exit status. It runs in a container of its own
// that shares the sandbox's processes, so the sandbox never has the privilege.
func MountInSandbox() int {
	if err := mountInSandbox(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Print(wire.Mounted)
	return 0
}

func mountInSandbox() error {
	if os.Getpid() == 1 {
		return errors.New("the engine did not join this container to the sandbox's processes")
	}
	runtime.LockOSThread()
	file, err := os.Open(wire.MountList)
	if err != nil {
		return err
	}
	defer file.Close()
	list, err := wire.Receive[wire.Mounts](file)
	if err != nil {
		return err
	}
	namespace, err := os.Open("/proc/1/ns/mnt")
	if err != nil {
		return err
	}
	defer namespace.Close()
	// A thread that shares its root folder with others cannot change its mount namespace.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("setns", err)
	}
	return mountAll(list)
}
