package gitstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// Git LFS is done here and not by git-lfs, which would read settings from the
// sandbox's files and might go to the network. Trees hold pointers.

const (
	pointerFormat  = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
	maxPointerSize = 1024
)

// filters returns the filter driver of each path that has one.
func (i *Index) filters(ctx context.Context, paths []string) (map[string]string, error) {
	out, err := i.git.Output(ctx, git.Join(paths), "check-attr", "--cached", "-z", "--stdin", "filter")
	drivers := map[string]string{}
	for item := range slices.Chunk(git.Split(out), 3) {
		if len(item) == 3 && item[2] != "unspecified" && item[2] != "unset" {
			drivers[item[0]] = item[2]
		}
	}
	return drivers, err
}

// Filtered returns the driver of each path that, by the attributes in tree, has one of drivers.
func (v *Store) Filtered(ctx context.Context, tree string, paths, drivers []string) (map[string]string, error) {
	if len(drivers) == 0 || len(paths) == 0 {
		return nil, nil
	}
	index, err := v.Load(ctx, tree, "")
	if err != nil {
		return nil, err
	}
	defer index.Close()
	filters, err := index.filters(ctx, paths)
	maps.DeleteFunc(filters, func(_, driver string) bool { return !slices.Contains(drivers, driver) })
	return filters, err
}

// lfsFile is a file that belongs in LFS. Its object is empty unless the entry is a pointer.
type lfsFile struct {
	Entry
	object string
}

// lfsFiles looks among paths, or with nil among all.
func (i *Index) lfsFiles(ctx context.Context, paths []string) ([]lfsFile, error) {
	if i.store.settings.LFSDir == "" {
		return nil, nil
	}
	var entries []Entry
	if paths == nil {
		out, err := i.git.Output(ctx, "", "ls-files", "-z", ":(attr:filter=lfs)")
		if paths = git.Split(out); err != nil || len(paths) == 0 {
			return nil, err
		}
	}
	filters, err := i.filters(ctx, paths)
	if err != nil || len(filters) == 0 {
		return nil, err
	}
	if entries, _, err = i.Entries(ctx); err != nil {
		return nil, err
	}
	return i.store.readPointers(ctx, Without(entries, func(e Entry) bool { return filters[e.Path] != "lfs" || !e.Regular() }))
}

func (v *Store) readPointers(ctx context.Context, entries []Entry) ([]lfsFile, error) {
	var ids, small strings.Builder
	for _, e := range entries {
		ids.WriteString(e.ID + "\n")
	}
	out, err := v.git.Output(ctx, ids.String(), "cat-file", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	sizes := map[string]int{}
	for line := range strings.Lines(out) {
		id, size, _ := strings.Cut(strings.TrimSpace(line), " ")
		if sizes[id], _ = strconv.Atoi(size); sizes[id] > 0 && sizes[id] <= maxPointerSize {
			small.WriteString(id + "\n")
		}
	}
	if out, err = v.git.Output(ctx, small.String(), "cat-file", "--batch=%(objectname)"); err != nil {
		return nil, err
	}
	objects := map[string]string{}
	for out != "" {
		id, rest, _ := strings.Cut(out, "\n")
		var object string
		var size int64
		if _, err := fmt.Sscanf(rest[:sizes[id]], pointerFormat, &object, &size); err == nil && isLFSObject(object) {
			objects[id] = object
		}
		out = rest[sizes[id]+1:]
	}
	var files []lfsFile
	for _, e := range entries {
		if sizes[e.ID] > 0 {
			files = append(files, lfsFile{Entry: e, object: objects[e.ID]})
		}
	}
	return files, nil
}

func isLFSObject(name string) bool {
	raw, err := hex.DecodeString(name)
	return err == nil && len(raw) == sha256.Size
}

// toPointers moves the content of those paths that belong in LFS into the store's LFS objects.
func (i *Index) toPointers(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	files, err := i.lfsFiles(ctx, paths)
	if err != nil {
		return err
	}
	var changes []Entry
	for _, file := range files {
		if file.object != "" {
			continue
		}
		pointer, err := i.store.storeLFS(func(w io.Writer) error {
			_, err := i.git.Stream(ctx, nil, w, "cat-file", "blob", file.ID)
			return err
		})
		if err != nil {
			return err
		}
		if file.ID, err = i.git.Line(ctx, pointer, "hash-object", "-w", "--stdin"); err != nil {
			return err
		}
		changes = append(changes, file.Entry)
	}
	return i.Update(ctx, changes)
}

// storeLFS stores content under the name that it really has, and returns its pointer.
func (v *Store) storeLFS(write func(io.Writer) error) (string, error) {
	file, err := os.Create(v.Temp())
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	sum := sha256.New()
	err = write(io.MultiWriter(file, sum))
	size, seekErr := file.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, seekErr, file.Close()); err != nil {
		return "", err
	}
	object := hex.EncodeToString(sum.Sum(nil))
	dest := filepath.Join(v.dir, "lfs/objects", lfsName(object))
	if err := os.MkdirAll(filepath.Dir(dest), 0o777); err != nil {
		return "", err
	}
	return fmt.Sprintf(pointerFormat, object, size), os.Rename(file.Name(), dest)
}

func lfsName(object string) string { return object[:2] + "/" + object[2:4] + "/" + object }

// eachLFSContent calls use for each pointer whose content is on this machine.
func (i *Index) eachLFSContent(ctx context.Context, paths []string, use func(Entry, *os.File) error) error {
	files, err := i.lfsFiles(ctx, paths)
	if len(files) == 0 {
		return err
	}
	// Each repository keeps its LFS objects beside its git objects.
	homes := []string{filepath.Dir(i.store.settings.LFSDir)}
	names := []string{filepath.Base(i.store.settings.LFSDir)}
	for _, objects := range i.store.objectDirs() {
		homes, names = append(homes, filepath.Dir(objects)), append(names, "lfs")
	}
	for _, file := range files {
		for n := 0; n < len(homes) && file.object != ""; n++ {
			content, err := safefs.OpenIn(homes[n], names[n]+"/objects/"+lfsName(file.object))
			if isFault(err) {
				return err
			} else if err != nil {
				continue
			}
			if err := errors.Join(use(file.Entry, content), content.Close()); err != nil {
				return err
			}
			break
		}
	}
	return nil
}

// isFault tells a failure of this machine from a file that is absent, or that
// lies behind a link which may not be followed.
func isFault(err error) bool {
	_, fromKernel := errors.AsType[syscall.Errno](err)
	return fromKernel && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ELOOP)
}

// fillPointers replaces pointers that were just checked out by their content, and returns their entries.
func (i *Index) fillPointers(ctx context.Context, paths []string) (filled []Entry, err error) {
	// git cannot trust a file that is as new as the index, and would take it for changed.
	past := time.Now().Add(-time.Minute)
	err = i.eachLFSContent(ctx, paths, func(e Entry, content *os.File) error {
		path := filepath.Join(i.dir, e.Path)
		info, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) {
			// The checkout is sparse.
			return nil
		}
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		filled = append(filled, e)
		return cmp.Or(safefs.Write(path, info.Mode(), content), os.Chtimes(path, past, past))
	})
	return filled, err
}

// Filled returns a tree with LFS content in place of pointers, for a sandbox that has no LFS objects.
func (v *Store) Filled(ctx context.Context, tree string) (string, error) {
	return v.withTree(ctx, tree, "", func(index *Index) error {
		var changes []Entry
		err := index.eachLFSContent(ctx, nil, func(e Entry, content *os.File) (err error) {
			e.ID, err = v.git.Line(ctx, "", "hash-object", "-w", "--no-filters", content.Name())
			changes = append(changes, e)
			return err
		})
		return cmp.Or(err, index.Update(ctx, changes))
	})
}

// shareLFS copies the store's LFS objects into the user's repository.
func (v *Store) shareLFS() error {
	if v.settings.LFSDir == "" {
		return nil
	}
	own, err := os.OpenRoot(v.dir)
	if err != nil {
		return err
	}
	defer own.Close()
	return safefs.EachFile(own, "lfs/objects", func(name string, content *os.File) error {
		dest := symlinks.From(v.settings.LFSDir, strings.TrimPrefix(name, "lfs/"))
		if len(dest.Links) > 0 {
			return fmt.Errorf("%s is a link", dest.Links[0].Path)
		}
		if dest.Info != nil {
			return nil
		}
		return safefs.Write(dest.Path, 0o644, content)
	})
}
