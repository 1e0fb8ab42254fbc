package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// connection is a connect(2) that the guest makes for a command, on the
// command's own socket and from a copy of the address that it cannot change.
type connection struct {
	call   *trappedCall
	socket int
	// given is the address as the caller gave it, and address is the one to use.
	given   string
	address []byte
	// file is what a Unix socket's path led to. address then names that file, by descriptor.
	file *socketFile
	// repeated is set if the thread's previous connect was the same.
	repeated bool
}

func (c *connection) close() {
	_ = unix.Close(c.socket)
	if c.file != nil {
		c.file.close()
	}
}

// connect answers a trapped connect(2), and does not wait for a connection that takes time.
func (s *supervisor) connect(call *trappedCall) {
	socket, err := call.borrow(int(int32(call.args[0])))
	if err != nil {
		call.answer(err)
		return
	}
	c := &connection{call: call, socket: socket}
	var reason wire.RefusalReason
	if err = c.readAddress(); err == nil && c.file != nil {
		reason, err = s.judge(c)
	}
	if reason != 0 {
		path, _ := os.Readlink(c.file.path())
		c.close()
		s.refuse(call, wire.Refusal{Reason: reason, Path: wire.Text(path)}, unix.EACCES)
		return
	}
	if err == nil {
		c.repeated = s.noteAttempt(c)
		var mustWait bool
		if mustWait, err = s.try(c); mustWait {
			go func() { c.finish(s.retry(c)) }()
			return
		}
	}
	c.finish(err)
}

func (c *connection) finish(err error) {
	// A signal can make a thread miss an answer, and repeat a call that was carried out.
	// It must then hear what the first call would have said.
	switch {
	case c.repeated && errors.Is(err, unix.EISCONN):
		err = nil
	case c.repeated && errors.Is(err, unix.EALREADY):
		err = unix.EINPROGRESS
	}
	// Closing comes first, so that the socket ends as soon as its owner closes it.
	c.close()
	c.call.answer(err)
}

// attempt tells one connect(2) from another.
type attempt struct {
	// cookie is the kernel's unique number for the socket.
	cookie  uint64
	address string
}

// noteAttempt reports whether the thread's previous connect was the same.
func (s *supervisor) noteAttempt(c *connection) bool {
	// Nothing tells the guest that a thread has ended, so it forgets them all now and then.
	const mostThreads = 4096
	if len(s.lastAttempt) == mostThreads {
		clear(s.lastAttempt)
	}
	cookie, err := unix.GetsockoptUint64(c.socket, unix.SOL_SOCKET, unix.SO_COOKIE)
	previous, current := s.lastAttempt[c.call.thread], attempt{cookie, c.given}
	s.lastAttempt[c.call.thread] = current
	return err == nil && previous == current
}

// readAddress copies the caller's address, and opens the file that it names, if any.
func (c *connection) readAddress() error {
	const sizeofSockaddrStorage = 128
	size := uint32(c.call.args[2])
	if size > sizeofSockaddrStorage {
		return unix.EINVAL
	}
	c.address = make([]byte, size)
	if err := c.call.copyMemory(unix.ProcessVMReadv, c.address, c.call.args[1]); err != nil {
		return err
	}
	c.given = string(c.address)
	// Any other address, an abstract one included, stays within the sandbox's network namespace.
	if size > 2 && binary.NativeEndian.Uint16(c.address) == unix.AF_UNIX && c.address[2] != 0 {
		if size > unix.SizeofSockaddrUnix {
			return unix.EINVAL
		}
		path, _, _ := bytes.Cut(c.address[2:], []byte{0})
		file, err := openSocketFile(asSeenBy(c.call.thread, string(path)), 0)
		if err != nil {
			return err
		}
		c.file, c.address = &file, append(c.address[:2], file.path()...)
	}
	if !c.call.waiting() {
		return unix.EINTR
	}
	return nil
}

// asSeenBy returns the path by which the guest finds what a thread means by path.
func asSeenBy(thread uint32, path string) string {
	proc := fmt.Sprintf("/proc/%d/", thread)
	for prefix, replacement := range map[string]string{"/proc/self/": proc, "/proc/thread-self/": proc, "/dev/fd/": proc + "fd/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			return replacement + rest
		}
	}
	if strings.HasPrefix(path, "/") {
		return path
	}
	return proc + "cwd/" + path
}

// judge lets a connection to a file go ahead by returning neither a reason nor an error.
func (s *supervisor) judge(c *connection) (wire.RefusalReason, error) {
	if slices.ContainsFunc(s.allowed, c.file.sameAs) {
		return 0, nil
	}
	if own, err := s.owners.listensOn(*c.file); own || err != nil {
		return 0, err
	}
	// Programs remove a socket that was left behind only if they get the usual error for it.
	if err := c.findListener(); err != nil {
		return 0, err
	}
	// A server in the sandbox may have begun to listen just now.
	if own, err := s.owners.listensOn(*c.file); own || err != nil {
		return 0, err
	}
	if !identifiable(*c.file) {
		return wire.UnknownSocket, nil
	}
	return wire.HostSocket, nil
}

// findListener returns the kernel's error if nothing listens on the file. It asks with a socket
// that is connected already, which the kernel finds out last, so no server ever sees the attempt.
func (c *connection) findListener() error {
	kind, err := unix.GetsockoptInt(c.socket, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil {
		return err
	}
	if kind != unix.SOCK_STREAM && kind != unix.SOCK_SEQPACKET {
		return unix.EPROTOTYPE
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pair[0])
	defer unix.Close(pair[1])
	if err := rawConnect(pair[0], c.address); !errors.Is(err, unix.EISCONN) && !errors.Is(err, unix.EAGAIN) {
		return err
	}
	return nil
}

// try connects without blocking, since a thread for each waiting caller could exceed the
// sandbox's limit on processes. mustWait is set where the caller's own call would block.
func (s *supervisor) try(c *connection) (mustWait bool, err error) {
	s.connecting.Lock()
	defer s.connecting.Unlock()
	flags, err := unix.FcntlInt(uintptr(c.socket), unix.F_GETFL, 0)
	if err != nil {
		return false, err
	}
	if flags&unix.O_NONBLOCK != 0 {
		return false, rawConnect(c.socket, c.address)
	}
	if err := unix.IoctlSetPointerInt(c.socket, fionbio, 1); err != nil {
		return false, err
	}
	defer func() { _ = unix.IoctlSetPointerInt(c.socket, fionbio, 0) }()
	if err = rawConnect(c.socket, c.address); errors.Is(err, unix.EINPROGRESS) {
		// On loopback the handshake is usually over by now.
		err = rawConnect(c.socket, c.address)
	}
	// EAGAIN is a Unix socket's full backlog.
	return errors.Is(err, unix.EALREADY) || errors.Is(err, unix.EAGAIN), err
}

// fionbio is the ioctl that sets O_NONBLOCK and no other flag.
const fionbio = 0x5421

// retry tries until the connection is decided, the socket's timeout passes, or the caller has gone.
func (s *supervisor) retry(c *connection) error {
	const longestPause = 10 * time.Millisecond
	timeout, err := unix.GetsockoptTimeval(c.socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	if err != nil {
		return err
	}
	began, limit := time.Now(), time.Duration(timeout.Nano())
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		time.Sleep(pause)
		if !c.call.waiting() {
			return unix.EINTR
		}
		mustWait, err := s.try(c)
		if !mustWait {
			return err
		}
		if limit > 0 && time.Since(began) >= limit {
			if errors.Is(err, unix.EALREADY) {
				return unix.EINPROGRESS
			}
			return err
		}
	}
}

// rawConnect takes an address of any family, which unix.Connect does not.
func rawConnect(socket int, address []byte) error {
	if _, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(address))), uintptr(len(address))); errno != 0 {
		return errno
	}
	return nil
}
