//go:build unix

package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

func upload(stream wire.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.File](stream)
	if err != nil {
		return
	}
	err = store(request, stream)
	// The holder reads the reply only after it has sent everything.
	_, _ = io.Copy(io.Discard, stream)
	_ = wire.Send(stream, replyTo(0, err))
}

func store(request wire.File, content io.Reader) error {
	path := string(request.Path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, _, err := openRegular(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(request.Mode.Perm()), file.Close())
}

func download(stream wire.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.File](stream)
	if err != nil {
		return
	}
	file, size, err := openRegular(string(request.Path), os.O_RDONLY)
	if err != nil {
		_ = wire.Send(stream, replyTo(0, err))
		return
	}
	defer file.Close()
	var content io.Reader = file
	// Files under /proc and of cgroups claim to be empty until they are read.
	if size == 0 {
		data, _ := io.ReadAll(io.LimitReader(file, 1<<20))
		content, size = bytes.NewReader(data), int64(len(data))
	}
	if wire.Send(stream, replyTo(size, nil)) == nil {
		_, _ = io.CopyN(stream, content, size)
	}
}

func stat(stream wire.Conn) {
	defer stream.Close()
	request, err := wire.Receive[wire.File](stream)
	if err != nil {
		return
	}
	info, err := os.Lstat(string(request.Path))
	reply := replyTo(0, err)
	if err == nil {
		reply.Modified = info.ModTime().Unix()
	}
	_ = wire.Send(stream, reply)
}

func (g *guest) reportTempSize(stream wire.Conn) {
	defer stream.Close()
	_ = wire.Send(stream, wire.Reply{Size: g.limits.tempBytes()})
}

// openRegular never waits, as opening a named pipe would.
func openRegular(path string, flag int) (*os.File, int64, error) {
	file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, 0, fmt.Errorf("%s is not a regular file", path)
	}
	return file, info.Size(), nil
}

func replyTo(size int64, err error) wire.Reply {
	if err != nil {
		return wire.Reply{Error: err.Error(), Missing: errors.Is(err, fs.ErrNotExist)}
	}
	return wire.Reply{Size: size}
}
