package gitstore

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"
)

// WriteBlob writes the content of a blob.
func (v *Store) WriteBlob(ctx context.Context, id string, w io.Writer) error {
	_, err := v.git.Stream(ctx, nil, w, "cat-file", "blob", id)
	return err
}

// BlobStart returns the first bytes of a blob, or all of a shorter one.
func (v *Store) BlobStart(ctx context.Context, id string, size int) (string, error) {
	var start []byte
	err := v.reading(ctx, "", []string{"cat-file", "blob", id}, func(out *bufio.Reader) (err error) {
		start, err = io.ReadAll(io.LimitReader(out, int64(size)))
		return err
	})
	return string(start), err
}

// AddBlob stores what write produces, just as it is, and returns its ID.
func (v *Store) AddBlob(ctx context.Context, write func(io.Writer) error) (id string, err error) {
	err = v.Spool(write, func(file *os.File) error {
		id, err = v.git.Line(ctx, "", "hash-object", "-w", "--no-filters", file.Name())
		return err
	})
	return id, err
}

// Introduced returns each version of a file that the commits of a replay hold and r.From does not.
func (v *Store) Introduced(ctx context.Context, r Replay, tips []string) ([]Entry, error) {
	commits, err := v.commitsBetween(ctx, tips, append(slices.Clip(r.Known), r.From))
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	diffs, err := v.diffChain(ctx, r.From, commits)
	var versions []Entry
	seen := map[Entry]bool{}
	for _, c := range slices.Concat(diffs...) {
		// An old side is either as r.From has it, or was a new side before.
		if seen[c.old] = true; !seen[c.new] {
			seen[c.new], versions = true, append(versions, c.new)
		}
	}
	return versions, err
}

// Missing returns those of the objects that the store cannot read.
func (v *Store) Missing(ctx context.Context, ids []string) (missing []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	out, err := v.git.Output(ctx, revList(ids), "cat-file", "--batch-check=%(objectname)")
	for line := range strings.Lines(out) {
		if id, absent := strings.CutSuffix(line, " missing\n"); absent {
			missing = append(missing, id)
		}
	}
	return missing, err
}
