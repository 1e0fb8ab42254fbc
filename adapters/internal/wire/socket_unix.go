//go:build unix

package wire

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"
)

// socketLink passes each stream as a descriptor over a Unix socket, so the
// bytes themselves go through no relay.
type socketLink struct{ conn *net.UnixConn }

// SocketPair returns the holder's end of a new link, and the file that the guest must inherit.
func SocketPair() (Link, *os.File, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	return socketLink{conn}, theirs, nil
}

// GuestSocket returns the guest's end of a link, and closes file.
func GuestSocket(file *os.File) (Link, error) {
	conn, err := unixConn(file)
	return socketLink{conn}, err
}

// descriptors makes a pair that no child started meanwhile inherits.
func descriptors(create func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := create()
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	return fds, err
}

func socketPair() (*net.UnixConn, *os.File, error) {
	fds, err := descriptors(func() ([2]int, error) { return syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0) })
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "link")
	conn, err := unixConn(os.NewFile(uintptr(fds[0]), "link"))
	if err != nil {
		_ = theirs.Close()
	}
	return conn, theirs, err
}

func unixConn(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if unix, ok := conn.(*net.UnixConn); ok {
		return unix, nil
	}
	_ = conn.Close()
	return nil, errors.New("the link is not a Unix socket")
}

func (l socketLink) send(h Header, file syscall.Conn) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	err = raw.Control(func(fd uintptr) {
		_, _, sendErr = l.conn.WriteMsgUnix(h.encode(), syscall.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sendErr)
}

func (l socketLink) Open(h Header) (Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := l.send(h, theirs); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return ours, nil
}

func (l socketLink) Accept() (Header, io.ReadWriteCloser, error) {
	for {
		h, file, err := l.receive()
		if err != nil {
			return h, nil, err
		}
		// Running out of descriptors costs that stream, not the sandbox.
		if file == nil {
			continue
		}
		if h.Kind == KindStdin || h.Kind == KindStdout || h.Kind == KindStderr {
			return h, file, nil
		}
		conn, err := net.FileConn(file)
		_ = file.Close()
		if err == nil {
			return h, conn, nil
		}
	}
}

func (l socketLink) receive() (Header, *os.File, error) {
	var raw [headerSize]byte
	control := make([]byte, syscall.CmsgSpace(4))
	n, controlSize, _, _, err := l.conn.ReadMsgUnix(raw[:], control)
	if err != nil {
		return Header{}, nil, err
	}
	var file *os.File
	messages, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			if file == nil && n == headerSize {
				file = os.NewFile(uintptr(fd), "stream")
			} else {
				_ = syscall.Close(fd)
			}
		}
	}
	if n != headerSize {
		return Header{}, nil, io.ErrUnexpectedEOF
	}
	return decodeHeader(raw), file, nil
}

func (l socketLink) Hand(h Header, conn *net.TCPConn) {
	_ = l.send(h, conn)
	_ = conn.Close()
}

// hasMode reports whether file is of that type. Only a pipe is ever passed as
// it is: through /proc/self/fd a command could reopen a regular file with other
// rights, read a terminal, or walk out of a folder.
func hasMode(file *os.File, mode fs.FileMode) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().Type() == mode
}

// Pipe returns a pipe whose end for a command blocks, as programs expect, and
// whose other end heeds deadlines.
func Pipe(commandReads bool) (ours, theirs *os.File, err error) {
	fds, err := descriptors(func() (fds [2]int, err error) { err = syscall.Pipe(fds[:]); return fds, err })
	if err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	if commandReads {
		fds[0], fds[1] = fds[1], fds[0]
	}
	_ = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe"), nil
}

func (l socketLink) sendPipe(h Header, pipe *os.File) (func(), error) {
	pipe.Fd() // Puts a pipe that Go made back into blocking mode.
	return func() {}, l.send(h, pipe)
}

func (l socketLink) Input(h Header, r io.Reader) (func(), error) {
	file, isFile := r.(*os.File)
	if isFile && hasMode(file, fs.ModeNamedPipe) {
		return l.sendPipe(h, file)
	}
	ours, theirs, err := Pipe(true)
	if err != nil {
		return nil, err
	}
	stop := func() {
		_ = ours.Close()
		_ = theirs.Close()
	}
	if err := l.send(h, theirs); err != nil {
		stop()
		return nil, err
	}
	var start int64
	seekable := isFile && hasMode(file, 0)
	if seekable {
		start, _ = file.Seek(0, io.SeekCurrent)
	}
	copied := make(chan int64, 1)
	go func() {
		// The wrappers keep io.Copy to plain reads and writes, whose count is exact.
		n, _ := io.Copy(struct{ io.Writer }{ours}, struct{ io.Reader }{r})
		_ = ours.Close()
		copied <- n
	}()
	if !seekable {
		return stop, nil
	}
	// What the command did not read stays for the next one, as in "while read" loops.
	return func() {
		defer stop()
		_ = ours.SetWriteDeadline(time.Now())
		n := <-copied
		unread, _ := io.Copy(io.Discard, theirs)
		_, _ = file.Seek(start+n-unread, io.SeekStart)
	}, nil
}

func (l socketLink) Output(h Header, w io.Writer) (func(), error) {
	if file, ok := w.(*os.File); ok && hasMode(file, fs.ModeNamedPipe) {
		return l.sendPipe(h, file)
	}
	ours, theirs, err := Pipe(false)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if err := l.send(h, theirs); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return Pump(w, ours), nil
}

func (l socketLink) Close() error { return l.conn.Close() }
