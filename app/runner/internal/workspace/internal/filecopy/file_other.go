//go:build !linux

package filecopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

// pair is a folder and its copy.
type pair struct{ from, to *os.Root }

func openPair(from, to *os.Root) (pair, error) { return pair{from, to}, nil }

func (pair) close() {}

// copy copies one regular file.
func (p pair) copy(ctx context.Context, listed fs.FileInfo) error {
	name := listed.Name()
	in, info, err := openListed(p.from, name, listed)
	if err != nil {
		return err
	}
	defer in.Close()
	if cloneFile(in, p.to, name) {
		return nil
	}
	out, err := p.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(copyContent(ctx, out, in, info.Size()), out.Chmod(info.Mode().Perm()), out.Close()); err != nil {
		return err
	}
	return p.to.Chtimes(name, time.Time{}, info.ModTime())
}
