// Package transfer copies files and folders into and out of a live sandbox, as
// cp -R does. Folders travel as tar, so they need that program inside.
package transfer

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Remote is the part of a sandbox that a copy needs.
type Remote interface {
	Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Result, error)
	Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error
	Download(ctx context.Context, path string, w io.Writer) error
}

const hint = "Check both paths. In ID:PATH, the path starts at the workspace."

// script runs at the workspace's root, with a path as $1, and returns the exit status.
func script(ctx context.Context, box Remote, streams sandbox.Command, text, name string) (int, error) {
	if !path.IsAbs(name) {
		name = "./" + name
	}
	streams.Argv, streams.Dir = []string{"sh", "-c", text, "sh", name}, "."
	result, err := box.Exec(ctx, streams)
	return result.ExitCode, err
}

// What probe finds.
const (
	isMissing = iota + 10
	isFolder
	isProgram
	isFile
)

func probe(ctx context.Context, box Remote, name string) (int, error) {
	return script(ctx, box, sandbox.Command{}, fmt.Sprintf(`test -e "$1" || exit %d; test -d "$1" && exit %d; test -x "$1" && exit %d; exit %d`,
		isMissing, isFolder, isProgram, isFile), name)
}

// pipeTar runs a tar command, and makes its complaint an error.
func pipeTar(ctx context.Context, box Remote, streams sandbox.Command, text, name string) error {
	complaint := &capped.Head{Limit: 500}
	streams.Stderr = complaint
	code, err := script(ctx, box, streams, text, name)
	if err == nil && code != 0 {
		err = fmt.Errorf("tar failed in the sandbox: %s", strings.TrimSpace(complaint.String()))
	}
	return err
}

// In copies a local file or folder to a path in the sandbox, or into it if that is a folder.
func In(ctx context.Context, box Remote, from, to string) error {
	if err := in(ctx, box, from, to); err != nil {
		return advice.Wrap(err, "cannot copy "+from, hint)
	}
	return nil
}

func in(ctx context.Context, box Remote, from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	kind, err := probe(ctx, box, to)
	if err != nil {
		return err
	}
	if kind == isFolder || strings.HasSuffix(to, "/") {
		to = path.Join(to, filepath.Base(from))
	}
	if !info.IsDir() {
		return box.Upload(ctx, to, info.Mode(), source)
	}

	return pack(from, func(archive io.Reader) error {
		return pipeTar(ctx, box, sandbox.Command{Stdin: archive}, `mkdir -p "$1" && cd "$1" && tar -xof -`, to)
	})
}

// pack calls take with a tar of a local folder, in which links stay links.
func pack(dir string, take func(io.Reader) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	archive, w := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packer := tar.NewWriter(w)
		err := errors.Join(packer.AddFS(root.FS()), packer.Close())
		w.CloseWithError(err)
		packed <- err
	}()
	err = take(archive)
	_ = archive.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}
