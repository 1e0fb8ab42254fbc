package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

// Skip says which files a scan must not read. A tracked one keeps its entry.
type Skip func(path string, tracked bool) bool

// Scan brings the index up to date with its folder, by git's ignore rules. It
// returns what went unread for lack of permission.
//
// It is not `git add -A`, which would run git inside each nested repository,
// with that repository's settings, and would leave out the files in it.
func (i *Index) Scan(ctx context.Context, skip Skip) (unread []string, err error) {
	var out strings.Builder
	said, err := i.git.Stream(ctx, nil, &out, "diff-files", "-z", "--name-only", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	changed := pathset.Select(git.Split(out.String()), func(path string) bool { return !skip(path, true) })
	if unread, err = i.Read(ctx, changed); err != nil {
		return nil, err
	}
	others, saidToo, err := i.untracked(ctx, skip)
	if err != nil {
		return nil, err
	}
	more, err := i.Read(ctx, others)
	if err != nil || said+saidToo == "" {
		return append(unread, more...), err
	}
	// git passes over a folder that it cannot enter with a mere warning.
	closed, err := i.closedFolders(ctx, skip)
	return slices.Concat(unread, more, closed), err
}

// closedFolders returns the folders that may not be listed or entered.
func (i *Index) closedFolders(ctx context.Context, skip Skip) (closed []string, err error) {
	err = filepath.WalkDir(i.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return nil
		}
		name := cmp.Or(strings.Join(pathset.Below(i.dir, []string{path}), ""), ".")
		if filepath.Base(path) == ".git" || skip(name, true) {
			return fs.SkipDir
		}
		if err == nil {
			_, err = os.Lstat(path + "/.")
		}
		switch {
		case errors.Is(err, fs.ErrPermission):
			closed = append(closed, name)
		case !errors.Is(err, fs.ErrNotExist):
			return cmp.Or(err, ctx.Err())
		}
		return fs.SkipDir
	})
	return closed, err
}

func (i *Index) untracked(ctx context.Context, skip Skip) (files []string, said string, err error) {
	var markers []string
	for {
		var out strings.Builder
		if said, err = i.git.Stream(ctx, nil, &out, "ls-files", "-z", "--others", "--exclude-standard"); err != nil {
			return nil, "", err
		}
		files = nil
		var fresh []Entry
		for _, item := range git.Split(out.String()) {
			path, nested := strings.CutSuffix(item, "/")
			switch marker := i.store.markerIn(path); {
			case skip(path, false):
			case !nested:
				files = append(files, path)
			case !slices.Contains(markers, marker.Path):
				markers = append(markers, marker.Path)
				fresh = append(fresh, marker)
			}
		}
		if len(fresh) == 0 {
			return files, said, i.Update(ctx, i.store.Removals(markers))
		}
		if err := i.Update(ctx, fresh); err != nil {
			return nil, "", err
		}
	}
}

// Read makes the entries of paths match the folder, ignored or not. It returns
// those that it had no permission to read.
func (i *Index) Read(ctx context.Context, paths []string) (unread []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(i.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var present, gone []string
	for _, path := range slices.Compact(paths) {
		info, err := safefs.Lstat(root, path)
		if err == nil && info.Mode().IsRegular() {
			var file *os.File
			if file, err = safefs.Open(root, path); err == nil {
				file.Close()
			}
		}
		switch {
		case errors.Is(err, fs.ErrPermission):
			unread = append(unread, path)
		case err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0):
			present = append(present, path)
		case err == nil || errors.Is(err, fs.ErrNotExist):
			gone = append(gone, path)
		default:
			return nil, err
		}
	}
	if err := i.Update(ctx, i.store.Removals(gone)); err != nil {
		return nil, err
	}
	if err := i.git.Run(ctx, git.Join(present), "update-index", "-z", "--add", "--remove", "--replace", "--stdin"); err != nil {
		return nil, err
	}
	return unread, i.toPointers(ctx, present)
}

// Overlay returns tree with paths as they are in dir now.
func (v *Store) Overlay(ctx context.Context, tree, dir string, paths []string) (string, error) {
	return v.withTree(ctx, tree, dir, func(index *Index) error {
		// git compresses a large file before it learns that it has it already, as it mostly does here.
		index.git = index.git.WithConfig("pack.compression=0")
		unread, err := index.Read(ctx, paths)
		if len(unread) > 0 {
			return fmt.Errorf("%s: %w", pathset.Show(unread...), fs.ErrPermission)
		}
		return err
	})
}
