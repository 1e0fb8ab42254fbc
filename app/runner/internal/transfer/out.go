package transfer

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Out copies a file or folder of the sandbox to a local path, or into it if that is a folder.
func Out(ctx context.Context, box Remote, from, to string) error {
	if err := out(ctx, box, from, to); err != nil {
		return advice.Wrap(err, "cannot copy "+from, hint)
	}
	return nil
}

func out(ctx context.Context, box Remote, from, to string) error {
	kind, err := probe(ctx, box, from)
	if err != nil {
		return err
	}
	if kind == isMissing {
		return errors.New("the sandbox has no such file")
	}
	dir, name := filepath.Split(to)
	if info, err := os.Stat(to); name == "" || err == nil && info.IsDir() {
		dir, name = to, path.Base(path.Join("/", from))
	}
	if name == "/" {
		name = "."
	}
	root, err := openTarget(filepath.Clean(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	if kind != isFolder {
		return writeFile(root, name, kind == isProgram, func(w io.Writer) error { return box.Download(ctx, from, w) })
	}

	archive, w := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := unpack(root, name, archive)
		if err == nil {
			_, _ = io.Copy(io.Discard, archive)
		}
		_ = archive.Close()
		unpacked <- err
	}()
	err = pipeTar(ctx, box, sandbox.Command{Stdout: w}, `cd "$1" && tar -cf - .`, from)
	_ = w.Close()
	return errors.Join(<-unpacked, err)
}

// openTarget confines writing to dir: names, and links already there, may be a sandbox's work.
func openTarget(dir string) (*os.Root, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// writeFile replaces a file only once the new content is whole.
func writeFile(root *os.Root, name string, executable bool, fill func(io.Writer) error) error {
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	partial := filepath.Join(filepath.Dir(name), ".pcc-"+rand.Text())
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(file), file.Close()); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}

func unpack(parent *os.Root, dir string, archive io.Reader) error {
	if err := parent.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := parent.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for entries := tar.NewReader(archive); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := unpackEntry(root, entry, entries); err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
	}
}

func unpackEntry(root *os.Root, entry *tar.Header, content io.Reader) error {
	name := filepath.FromSlash(path.Clean(entry.Name))
	// The host's git would run the hooks and config of such a folder.
	if strings.Contains("/"+strings.ToLower(path.Clean(entry.Name))+"/", "/.git/") {
		return nil
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case tar.TypeReg:
		return writeFile(root, name, entry.Mode&0o100 != 0, func(w io.Writer) error {
			_, err := io.Copy(w, content)
			return err
		})
	case tar.TypeSymlink:
		_ = root.Remove(name)
		return root.Symlink(entry.Linkname, name)
	case tar.TypeLink:
		_ = root.Remove(name)
		return root.Link(filepath.FromSlash(entry.Linkname), name)
	default:
		// Devices, sockets and pipes have no content to copy.
		return nil
	}
}
