package gitstore

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
)

// This file works on the change from one tree to another without reading the
// rest of either, which only the user's repository holds.

// treeDelta is all that differs between two trees.
type treeDelta struct {
	// entries are the files and the folders that differ, with the root among them.
	entries []Entry
	// attributes are the .gitattributes files that apply to the new files.
	attributes []Entry
}

func (v *Store) delta(ctx context.Context, from, to string) (treeDelta, error) {
	entries, err := parseChanges(v.git.Output(ctx, "", "diff-tree", "-r", "-t", "-z", "--ignore-submodules=none", from, to))
	if err != nil {
		return treeDelta{}, err
	}
	c := treeDelta{entries: append(entries, Entry{OldMode: modeTree, OldID: from, Mode: modeTree, ID: to})}
	folders := Without(c.entries, func(e Entry) bool { return e.Mode != modeTree })
	var names strings.Builder
	for _, folder := range folders {
		names.WriteString(folder.ID + ":.gitattributes\n")
	}
	out, err := v.git.Line(ctx, names.String(), "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return treeDelta{}, err
	}
	for n, line := range strings.Split(out, "\n") {
		if id, ok := strings.CutSuffix(line, " blob"); ok {
			c.attributes = append(c.attributes, Entry{Mode: modeFile, ID: id, Path: path.Join(folders[n].Path, ".gitattributes")})
		}
	}
	return c, nil
}

// objects returns the IDs on both sides, one a line.
func (c treeDelta) objects() string {
	var ids strings.Builder
	add := func(mode, id string) {
		if mode != "" && mode != modeAbsent && mode != modeGitlink {
			ids.WriteString(id + "\n")
		}
	}
	for _, e := range slices.Concat(c.entries, c.attributes) {
		add(e.OldMode, e.OldID)
		add(e.Mode, e.ID)
	}
	return ids.String()
}

// Keep copies the borrowed objects that Patch and Export need for two trees into
// the store, so that both work whatever becomes of the user's repository. If
// some are damaged there, the error is ErrCorrupt.
func (v *Store) Keep(ctx context.Context, from, to string) error {
	lenders := v.objectDirs()[1:]
	if from == to || len(lenders) == 0 {
		return nil
	}
	c, err := v.delta(ctx, from, to)
	if err != nil {
		return err
	}
	borrowed, err := v.heldBy(ctx, lenders, c.objects())
	if err != nil || borrowed == "" {
		return err
	}
	pack := func(destination string) error {
		return v.git.Run(ctx, borrowed, "pack-objects", "-q", "--window=0", destination)
	}
	return confirmDamage(pack("objects/pack/pack"), func() error { return pack("--stdout") })
}

// heldBy returns those of the IDs, one a line, that the object folders hold.
func (v *Store) heldBy(ctx context.Context, objectDirs []string, ids string) (string, error) {
	scratch := v.Temp()
	defer os.RemoveAll(scratch)
	if err := writeIn(scratch, "info/alternates", alternates(objectDirs)); err != nil {
		return "", err
	}
	out, err := v.git.WithEnv("GIT_OBJECT_DIRECTORY="+scratch).Output(ctx, ids, "cat-file", "--batch-check=%(objectname)")
	var held strings.Builder
	for line := range strings.Lines(out) {
		if v.IsID(strings.TrimSpace(line)) {
			held.WriteString(line)
		}
	}
	return held.String(), err
}

// Export writes the files that the tree to adds or changes into a new temporary folder.
func (v *Store) Export(ctx context.Context, from, to string) (string, error) {
	dir := v.Temp()
	if err := os.Mkdir(dir, 0o700); err != nil || from == to {
		return dir, err
	}
	c, err := v.delta(ctx, from, to)
	files := Without(c.entries, func(e Entry) bool { return e.Mode == modeTree || e.Removed() || e.Gitlink() })
	if err != nil || len(files) == 0 {
		return dir, err
	}
	index := v.index(v.Temp(), dir)
	defer index.Close()
	if err := index.Update(ctx, slices.Concat(c.attributes, files)); err != nil {
		return dir, err
	}
	if err := index.git.Run(ctx, git.Join(Paths(files)), "checkout-index", "-z", "--stdin"); err != nil {
		return dir, err
	}
	_, err = index.fillPointers(ctx, Paths(files))
	return dir, err
}
