package daemon

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"
)

type pathRequest struct {
	Path, Source, Destination string
	Depth                     int
}

type entry struct {
	Name     string    `json:"name"`
	Path     string    `json:"path"`
	Type     string    `json:"type"`
	Size     int64     `json:"size,string,omitempty"`
	Mode     uint32    `json:"mode,omitempty"`
	Owner    string    `json:"owner"`
	Modified time.Time `json:"modifiedTime"`
}

type entries struct {
	Entry   *entry  `json:"entry,omitempty"`
	Entries []entry `json:"entries,omitempty"`
}

func fileFailure(err error) *rpcError {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return failf("not_found", "%v", err)
	case errors.Is(err, fs.ErrExist):
		return failf("already_exists", "%v", err)
	default:
		return failf("internal", "%v", err)
	}
}

func (d *Daemon) stat(in pathRequest) (entries, *rpcError) {
	name := d.resolve(in.Path)
	info, err := os.Lstat(name)
	if err != nil {
		return entries{}, fileFailure(err)
	}
	kind := "FILE_TYPE_FILE"
	if info.IsDir() {
		kind = "FILE_TYPE_DIRECTORY"
	}
	return entries{Entry: &entry{info.Name(), name, kind, info.Size(), uint32(info.Mode().Perm()), User, info.ModTime().UTC()}}, nil
}

func (d *Daemon) makeDir(in pathRequest) (entries, *rpcError) {
	name := d.resolve(in.Path)
	if err := errors.Join(os.MkdirAll(path.Dir(name), 0o755), os.Mkdir(name, 0o755)); err != nil {
		return entries{}, fileFailure(err)
	}
	return d.stat(in)
}

func (d *Daemon) move(in pathRequest) (entries, *rpcError) {
	if err := os.Rename(d.resolve(in.Source), d.resolve(in.Destination)); err != nil {
		return entries{}, fileFailure(err)
	}
	return d.stat(pathRequest{Path: in.Destination})
}

func (d *Daemon) remove(in pathRequest) (empty, *rpcError) {
	return empty{}, fileFailure(os.RemoveAll(d.resolve(in.Path)))
}

func (d *Daemon) listDir(in pathRequest) (entries, *rpcError) {
	children, err := os.ReadDir(d.resolve(in.Path))
	var out entries
	for _, child := range children {
		below := pathRequest{Path: path.Join(in.Path, child.Name()), Depth: in.Depth - 1}
		if found, failure := d.stat(below); failure == nil {
			out.Entries = append(out.Entries, *found.Entry)
		}
		if child.IsDir() && below.Depth > 0 {
			deeper, _ := d.listDir(below)
			out.Entries = append(out.Entries, deeper.Entries...)
		}
	}
	return out, fileFailure(err)
}
