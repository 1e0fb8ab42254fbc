package filecopy

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
)

// errReplaced is for a file that is no longer the one that was listed.
var errReplaced = errors.New("the file was replaced")

// isMissed reports whether an error is the fault of one source file, and so need not stop the rest.
func isMissed(err error) bool {
	return errors.Is(err, errReplaced) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// Copy copies the listed files from source into dest, several folders at once.
// It replaces nothing that dest has, and writes through none of its links. It
// returns the paths that could not be read, or were replaced since the listing.
func Copy(ctx context.Context, source, dest *os.Root, folders []Folder) (missed []string, err error) {
	c := copier{source: source, dest: dest, usable: map[string]bool{".": true}}
	err = inParallel(ctx, func(start func(job) bool) error {
		for _, folder := range folders {
			if usable, err := c.makeFolder(folder.Path); err != nil {
				return err
			} else if usable && !start(func(ctx context.Context) error { return c.copyFiles(ctx, folder) }) {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Folders get their modes and times last, and the innermost first, as a read-only one takes no more files.
	for _, folder := range slices.Backward(folders) {
		if err := c.finishFolders(folder); err != nil {
			return nil, err
		}
	}
	return c.missed, nil
}

type copier struct {
	source, dest *os.Root
	// usable says of each folder that was asked for whether it is one in dest, and not a file or a link.
	usable map[string]bool

	mu     sync.Mutex
	missed []string
}

func (c *copier) makeFolder(name string) (bool, error) {
	for _, dir := range append(slices.Collect(pathset.Parents(name)), name) {
		usable, known := c.usable[dir]
		if !known {
			err := c.dest.Mkdir(dir, 0o777)
			if usable = err == nil; errors.Is(err, fs.ErrExist) {
				var info fs.FileInfo
				info, err = c.dest.Lstat(dir)
				usable = err == nil && info.IsDir()
			}
			if c.usable[dir] = usable; err != nil {
				return false, err
			}
		}
		if !usable {
			return false, nil
		}
	}
	return true, nil
}

func (c *copier) finishFolders(parent Folder) error {
	if !c.usable[parent.Path] || !slices.ContainsFunc(parent.Entries, fs.FileInfo.IsDir) {
		return nil
	}
	dir, err := c.dest.OpenRoot(parent.Path)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, info := range parent.Entries {
		if !info.IsDir() {
			continue
		}
		// An empty folder is made only here.
		usable, err := c.makeFolder(path.Join(parent.Path, info.Name()))
		if usable {
			err = errors.Join(dir.Chtimes(info.Name(), time.Time{}, info.ModTime()), dir.Chmod(info.Name(), info.Mode().Perm()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyFiles(ctx context.Context, folder Folder) error {
	from, err := c.source.OpenRoot(folder.Path)
	if err != nil {
		return c.forgive(err, folder.Path)
	}
	defer from.Close()
	to, err := c.dest.OpenRoot(folder.Path)
	if err != nil {
		return err
	}
	defer to.Close()
	files, err := openPair(from, to)
	if err != nil {
		return c.forgive(err, folder.Path)
	}
	defer files.close()
	for _, info := range folder.Entries {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case info.IsDir():
			continue
		case info.Mode().IsRegular():
			err = files.copy(ctx, info)
		default:
			err = copyLink(from, to, info.Name())
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			if err := c.forgive(err, path.Join(folder.Path, info.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *copier) forgive(err error, name string) error {
	if !isMissed(err) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.missed = append(c.missed, name)
	return nil
}

func copyLink(from, to *os.Root, name string) error {
	target, err := from.Readlink(name)
	if err != nil {
		return err
	}
	return to.Symlink(target, name)
}

// openListed opens the very file that was listed, and never what a link put in its place leads to.
func openListed(dir *os.Root, name string, listed fs.FileInfo) (*os.File, fs.FileInfo, error) {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && (!os.SameFile(info, listed) || !info.Mode().IsRegular()) {
		err = errReplaced
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// piece is how much is copied at a time, so that a large file does not delay Ctrl-C.
const piece = 64 << 20

func copyContent(ctx context.Context, out io.Writer, in io.Reader, size int64) error {
	for ; size > 0 && ctx.Err() == nil; size -= piece {
		if _, err := io.CopyN(out, in, min(size, piece)); errors.Is(err, io.EOF) {
			return errReplaced
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
