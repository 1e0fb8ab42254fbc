//go:build unix

package wire

import (
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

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
	destination := w
	if wrapper, ok := w.(interface{ Unwrap() io.Writer }); ok {
		destination = wrapper.Unwrap()
	}
	if file, ok := destination.(*os.File); ok && hasMode(file, fs.ModeNamedPipe) {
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
