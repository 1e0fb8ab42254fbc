// Package filecopy copies trees of files with their modes, times and links. It
// follows no link, as a sandbox may have written the source.
package filecopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"sync"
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
	work := listing{Lister: l, helpers: newHelpers(runtime.GOMAXPROCS(0)), tree: Tree{Path: name}}
	parent, err := l.Source.OpenRoot(path.Dir(name))
	if err == nil {
		defer parent.Close()
		work.tree.Folders, err = work.folders(ctx, parent, path.Dir(name), []string{path.Base(name)})
	}
	err = work.forgive(err, name)
	return work.tree, err
}

// listing is one tree in the making. It reads several folders at once.
type listing struct {
	Lister
	helpers helpers

	// mu guards the tree, and lets Take be called for one entry at a time.
	mu   sync.Mutex
	tree Tree
}

func (l *listing) forgive(err error, name string) error {
	if errors.Is(err, fs.ErrPermission) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.tree.Unreadable = append(l.tree.Unreadable, name)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// folders returns the named entries of dir, and then all that is below them.
func (l *listing) folders(ctx context.Context, dir *os.Root, dirPath string, names []string) ([]Folder, error) {
	entries := make([]fs.FileInfo, 0, len(names))
	for _, name := range names {
		if info, err := dir.Lstat(name); err == nil {
			entries = append(entries, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if entries = l.take(dirPath, entries); len(entries) == 0 {
		return nil, ctx.Err()
	}
	below, errs := make([][]Folder, len(entries)), make([]error, len(entries))
	var started sync.WaitGroup
	for n, info := range entries {
		if info.IsDir() && ctx.Err() == nil && !l.overLimit() {
			l.helpers.do(&started, func() {
				name := path.Join(dirPath, info.Name())
				below[n], errs[n] = l.enter(ctx, dir, name)
				errs[n] = l.forgive(errs[n], name)
			})
		}
	}
	started.Wait()
	return append([]Folder{{Path: dirPath, Entries: entries}}, slices.Concat(below...)...), cmp.Or(ctx.Err(), cmp.Or(errs...))
}

// take returns those of a folder's entries that are to be copied, and counts them.
func (l *listing) take(dirPath string, entries []fs.FileInfo) (taken []fs.FileInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, info := range entries {
		if kind := info.Mode().Type(); kind&^(fs.ModeDir|fs.ModeSymlink) == 0 && l.Take(path.Join(dirPath, info.Name()), info) {
			taken = append(taken, info)
			if l.tree.Size.Files++; kind.IsRegular() {
				l.tree.Size.Bytes += info.Size()
			}
		}
	}
	return taken
}

func (l *listing) overLimit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Limit != (Size{}) && l.tree.Size.Exceeds(l.Limit)
}

func (l *listing) enter(ctx context.Context, parent *os.Root, dirPath string) ([]Folder, error) {
	dir, err := parent.OpenRoot(path.Base(dirPath))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := namesIn(dir)
	if err != nil {
		return nil, err
	}
	return l.folders(ctx, dir, dirPath, names)
}

func namesIn(dir *os.Root) ([]string, error) {
	file, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}
