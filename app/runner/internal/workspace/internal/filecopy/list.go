// Package filecopy copies trees of files with their modes, times and links. It
// follows no link, as a sandbox may have written the source.
package filecopy

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
)

// Folder is some of the entries of one folder: regular files, links and folders.
type Folder struct {
	// Path is slash-separated and relative to the source, which itself is ".".
	Path    string
	Entries []fs.FileInfo
}

// Size is an amount of files.
type Size struct {
	Files int
	Bytes int64
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size { return Size{s.Files + other.Files, s.Bytes + other.Bytes} }

// Exceeds reports whether either figure is above the limit's.
func (s Size) Exceeds(limit Size) bool { return s.Files > limit.Files || s.Bytes > limit.Bytes }

// Tree is a file, or a folder with what is to be copied of it.
type Tree struct {
	Path string
	// Folders has each folder ahead of those in it. It is empty if there is nothing to copy.
	Folders []Folder
	Size    Size
	// Unreadable are the folders that could not be listed for lack of permission.
	Unreadable []string
}

// Lister finds the files to copy.
type Lister struct {
	Source *os.Root
	// Take says whether to copy an entry. A folder that it refuses is not entered.
	Take func(path string, info fs.FileInfo) bool
	// Limit, unless it is zero, ends the listing of a tree that has grown beyond it.
	Limit Size
}

// List returns the tree at a path. Pipes, sockets, devices and what vanishes meanwhile are passed over.
func (l Lister) List(ctx context.Context, name string) (Tree, error) {
	tree := Tree{Path: name}
	parent, err := l.Source.OpenRoot(path.Dir(name))
	if err == nil {
		defer parent.Close()
		err = l.add(ctx, &tree, parent, path.Dir(name), []string{path.Base(name)})
	}
	return tree, tree.forgive(err, name)
}

func (t *Tree) forgive(err error, name string) error {
	if errors.Is(err, fs.ErrPermission) {
		t.Unreadable = append(t.Unreadable, name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// add puts the named entries of dir into the tree, and then all that is below them.
func (l Lister) add(ctx context.Context, tree *Tree, dir *os.Root, dirPath string, names []string) error {
	folder := Folder{Path: dirPath}
	for _, name := range names {
		info, err := dir.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if kind := info.Mode().Type(); kind&^(fs.ModeDir|fs.ModeSymlink) == 0 && l.Take(path.Join(dirPath, name), info) {
			folder.Entries = append(folder.Entries, info)
			if tree.Size.Files++; kind.IsRegular() {
				tree.Size.Bytes += info.Size()
			}
		}
	}
	if len(folder.Entries) > 0 {
		tree.Folders = append(tree.Folders, folder)
	}
	for _, info := range folder.Entries {
		if ctx.Err() != nil || l.Limit != (Size{}) && tree.Size.Exceeds(l.Limit) {
			break
		}
		if below := path.Join(dirPath, info.Name()); info.IsDir() {
			if err := tree.forgive(l.enter(ctx, tree, dir, below), below); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (l Lister) enter(ctx context.Context, tree *Tree, parent *os.Root, dirPath string) error {
	dir, err := parent.OpenRoot(path.Base(dirPath))
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := namesIn(dir)
	if err != nil {
		return err
	}
	return l.add(ctx, tree, dir, dirPath, names)
}

func namesIn(dir *os.Root) ([]string, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}
