package filecopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// pair is a folder and its copy. It makes the system calls itself: package os would
// make twice as many for each file, and most of the time goes into small files.
type pair struct{ from, to *os.File }

func openPair(from, to *os.Root) (p pair, err error) {
	if p.from, err = from.Open("."); err != nil {
		return p, err
	}
	if p.to, err = to.Open("."); err != nil {
		p.from.Close()
	}
	return p, err
}

func (p pair) close() {
	p.from.Close()
	p.to.Close()
}

// copy copies one regular file.
func (p pair) copy(ctx context.Context, listed fs.FileInfo) error {
	if err := p.copyAt(ctx, listed); err != nil {
		return &fs.PathError{Op: "copy", Path: listed.Name(), Err: err}
	}
	return nil
}

func (p pair) copyAt(ctx context.Context, listed fs.FileInfo) (err error) {
	name := listed.Name()
	in, err := openAt(p.from, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.ELOOP) {
		return errReplaced
	} else if err != nil {
		return err
	}
	defer unix.Close(in)
	var stat unix.Stat_t
	if err := unix.Fstat(in, &stat); err != nil {
		return err
	}
	if was, ok := listed.Sys().(*syscall.Stat_t); !ok || was.Dev != stat.Dev || was.Ino != stat.Ino || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return errReplaced
	}
	out, err := openAt(p.to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, stat.Mode&0o777)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Close(out)) }()
	if err := copyRange(ctx, out, in, stat.Size); err != nil {
		return err
	}
	if err := ensureMode(out, stat.Mode&0o777); err != nil {
		return err
	}
	return unix.UtimesNanoAt(int(p.to.Fd()), name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

// ensureMode gives back what the umask took. That is rarely anything, and looking costs less than writing.
func ensureMode(fd int, mode uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&0o777 == mode {
		return err
	}
	return unix.Fchmod(fd, mode)
}

func openAt(dir *os.File, name string, flags int, mode uint32) (int, error) {
	for {
		if fd, err := unix.Openat(int(dir.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode); !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// copyRange uses copy_file_range, which makes reflinks where the file system has them.
// That call refuses many pairs of file systems, and sendfile takes any.
func copyRange(ctx context.Context, out, in int, size int64) error {
	ranges := true
	for size > 0 && ctx.Err() == nil {
		var n int
		var err error
		if ranges {
			n, err = unix.CopyFileRange(in, nil, out, nil, int(min(size, piece)), 0)
		} else {
			n, err = unix.Sendfile(out, in, nil, int(min(size, piece)))
		}
		switch {
		case n > 0:
			size -= int64(n)
		case errors.Is(err, unix.EINTR):
		case ranges:
			ranges = false
		case err == nil:
			return errReplaced
		default:
			return err
		}
	}
	return ctx.Err()
}
