package filecopy

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"
)

// WriteTar writes the listed files as an archive that names no owner. Like Copy, it returns those that it missed.
func WriteTar(ctx context.Context, source *os.Root, folders []Folder, w io.Writer) (missed []string, err error) {
	archive := tar.NewWriter(w)
	type entry struct {
		name string
		info fs.FileInfo
	}
	var entries []entry
	for _, folder := range folders {
		for _, info := range folder.Entries {
			entries = append(entries, entry{path.Join(folder.Path, info.Name()), info})
		}
	}
	// tar sets a folder's time and mode once it meets a path outside it, so each folder must be in one piece.
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name+"/", b.name+"/") })
	for _, e := range entries {
		if err := addToTar(ctx, archive, source, e.name, e.info); isMissed(err) {
			missed = append(missed, e.name)
		} else if err != nil {
			return nil, err
		}
	}
	return missed, errors.Join(archive.Close(), ctx.Err())
}

func addToTar(ctx context.Context, archive *tar.Writer, source *os.Root, name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	if info.Mode().Type() == fs.ModeSymlink {
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = source.Readlink(name); err != nil {
			return err
		}
	}
	if !info.Mode().IsRegular() {
		return archive.WriteHeader(header)
	}
	file, info, err := openListed(source, name, info)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if err := copyContent(ctx, archive, file, header.Size); !errors.Is(err, errReplaced) {
		return err
	}
	// The header is written, so the file cannot be left out any more.
	return errors.New(name + " was cut short while it was being read")
}
