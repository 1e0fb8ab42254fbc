// Package safefs reads and removes files in places that a sandbox has written,
// where any name may be a link, a pipe or a folder without permissions.
package safefs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/parallel-cc/parallel-cc/app/internal/atomicfile"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
)

// maxText bounds what is read into memory.
const maxText = 64 << 20

// Open opens a regular file within root. It never blocks on a pipe.
func Open(root *os.Root, name string) (*os.File, error) {
	return regular(root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0))
}

func regular(file *os.File, err error) (*os.File, error) {
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", file.Name())
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// OpenIn opens a regular file that, whatever its links say, lies within dir.
func OpenIn(dir, name string) (*os.File, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return Open(root, name)
}

// ReadIn returns the text of a regular file within dir.
func ReadIn(dir, name string) (string, error) { return readAll(OpenIn(dir, name)) }

// Read returns the text of a regular file, wherever its links lead.
func Read(path string) (string, error) {
	return readAll(regular(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)))
}

func readAll(file *os.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxText+1))
	if len(text) > maxText {
		return "", fmt.Errorf("%s is too large", file.Name())
	}
	return string(text), err
}

// CopyOut copies a regular file within dir to dest, with its time of change.
func CopyOut(dir, name, dest string) error {
	file, err := OpenIn(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := Write(dest, 0o644, file); err != nil {
		return err
	}
	return os.Chtimes(dest, info.ModTime(), info.ModTime())
}

// Write replaces the file at path in one step, making its folders.
func Write(path string, mode fs.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, mode, content)
}

// Overwrite gives a regular file within dir new content, and makes it with mode if it is absent.
func Overwrite(dir, name string, mode fs.FileMode, write func(io.Writer) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := regular(root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, mode))
	if err != nil {
		return err
	}
	// The file is wrapped, so that write cannot hand its descriptor to a sandbox.
	return errors.Join(write(struct{ io.Writer }{file}), file.Close())
}

// NameFor returns a short file name that stands for path.
func NameFor(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:12])
}

// Lstat describes a slash-separated path in root. As for git, a path that lies
// beyond a link or a file does not exist.
func Lstat(root *os.Root, path string) (fs.FileInfo, error) {
	for parent := range pathset.Parents(path) {
		if info, err := root.Lstat(parent); err != nil {
			return nil, err
		} else if !info.IsDir() {
			return nil, &fs.PathError{Op: "lstat", Path: path, Err: fs.ErrNotExist}
		}
	}
	return root.Lstat(path)
}

// EachFile calls take for each regular file at or below a path in root, and passes over links.
func EachFile(root *os.Root, dir string, take func(path string, file *os.File) error) error {
	info, err := Lstat(root, dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil
	}
	return fs.WalkDir(root.FS(), dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		file, err := Open(root, path)
		if err != nil {
			return err
		}
		defer file.Close()
		return take(path, file)
	})
}
