package transfer

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs"
)

// Folder copies a local folder that a sandbox has written, with the same care as Out.
func Folder(ctx context.Context, from, to string) error {
	if err := copyFolder(ctx, from, to); err != nil {
		return advice.Wrap(err, "cannot copy "+from, "Copy what you need from there by hand.")
	}
	return nil
}

func copyFolder(ctx context.Context, from, to string) error {
	// What cannot be opened up is reported when it is read.
	_ = hostfs.OpenUp(from)
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := openTarget(to)
	if err != nil {
		return err
	}
	defer target.Close()
	// One file that cannot be copied must not cost the others.
	var failures []error
	err = filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if name, relErr := filepath.Rel(from, path); err == nil {
			err = cmp.Or(relErr, copyEntry(source, target, name))
		}
		// A command that still runs may remove a file at any time.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
		}
		return ctx.Err()
	})
	if err == nil && len(failures) > 0 {
		err = fmt.Errorf("%d of its files are missing from the copy, the first as: %w", len(failures), failures[0])
	}
	return err
}

func copyEntry(source, target *os.Root, name string) error {
	info, err := source.Lstat(name)
	if err != nil {
		return err
	}
	entry := &tar.Header{Name: filepath.ToSlash(name), Mode: int64(info.Mode().Perm()), Typeflag: tar.TypeDir}
	var content io.Reader
	switch info.Mode().Type() {
	case fs.ModeDir:
	case fs.ModeSymlink:
		entry.Typeflag = tar.TypeSymlink
		if entry.Linkname, err = source.Readlink(name); err != nil {
			return err
		}
	case 0:
		// Not blocking, in case it has just become a pipe.
		file, err := source.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		entry.Typeflag, content = tar.TypeReg, io.LimitReader(file, info.Size())
	default:
		return nil
	}
	return unpackEntry(target, entry, content)
}
