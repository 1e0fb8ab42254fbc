package gitstore

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
)

// Edit is a part of a file that was changed. git cannot merge two edits of one
// path if their ranges overlap or touch, unless the edits are equal. So many
// results can be checked against each other without a trial merge of each pair.
type Edit struct {
	Path string
	// Start and End count the lines before the edit, and up to its end, in the old file.
	// The other things that can change about a file have numbers below zero.
	Start, End int
	// Outcome stands for what the part has become.
	Outcome string
	// OldID and NewID are the file's two versions, if the edit is to its content.
	OldID, NewID string
}

// The ranges of edits that are not to some lines. A removal reaches from partName to partEnd.
const (
	// partNewPath is the taking of a path that was free, by a file or by a folder.
	partNewPath = -3
	partName    = -2
	partMode    = -1
	partEnd     = math.MaxInt
)

// Whole returns the edit of all the content, of which e is a part.
func (e Edit) Whole() Edit {
	return Edit{Path: e.Path, End: partEnd, Outcome: e.NewID}
}

// Edits returns what turns one tree into another, in two git processes.
func (v *Store) Edits(ctx context.Context, from, to string) ([]Edit, error) {
	changes, err := v.changes(ctx, from, to, "--find-renames")
	if err != nil {
		return nil, err
	}
	hunks, err := v.hunks(ctx, from, to)
	if err != nil {
		return nil, err
	}
	var edits []Edit
	add := func(path string, start, end int, outcome string) {
		edits = append(edits, Edit{Path: path, Start: start, End: end, Outcome: outcome})
	}
	folders := map[string]bool{}
	take := func(path, by string) {
		add(path, partNewPath, partNewPath, by)
		for folder := range pathset.Parents(path) {
			if !folders[folder] {
				folders[folder] = true
				add(folder, partNewPath, partNewPath, "a folder")
			}
		}
	}
	for _, c := range changes {
		switch path := c.old.Path; {
		case c.old.Removed():
			take(path, c.new.Mode+" "+c.new.ID)
		case c.new.Removed():
			add(path, partName, partEnd, "removed")
		case c.retyped():
			add(path, partName, partEnd, c.new.Mode+" "+c.new.ID)
		default:
			if c.new.Path != path {
				add(path, partName, partName, c.new.Path)
				take(c.new.Path, "renamed from "+path)
			}
			if c.new.Mode != c.old.Mode {
				add(path, partMode, partMode, c.new.Mode)
			}
			edits = append(edits, contentEdits(c, hunks[c.old.ID+".."+c.new.ID])...)
		}
	}
	return edits, nil
}

func contentEdits(c change, hunks []Edit) (edits []Edit) {
	if c.old.ID == c.new.ID {
		return nil
	}
	// git merges no binary file, link or submodule by lines.
	if len(hunks) == 0 || !c.new.Regular() {
		return []Edit{Edit{Path: c.old.Path, NewID: c.new.ID}.Whole()}
	}
	for _, e := range hunks {
		e.Path, e.OldID, e.NewID = c.old.Path, c.old.ID, c.new.ID
		edits = append(edits, e)
	}
	return edits
}

// hunks returns the changed lines of each text file, by "OLD..NEW" with the IDs of its versions.
func (v *Store) hunks(ctx context.Context, from, to string) (map[string][]Edit, error) {
	// These flags find the lines that a merge would. Without a line of context, git takes a short cut that can move a hunk.
	args := []string{"diff-tree", "-p", "--unified=1", "--histogram", "--no-indent-heuristic", "--full-index", "--find-renames", "--diff-filter=MR", from, to}
	parser := hunkParser{hunks: map[string][]Edit{}}
	return parser.hunks, v.reading(ctx, "", args, func(out *bufio.Reader) error {
		for {
			line, err := out.ReadString('\n')
			if errors.Is(err, io.EOF) {
				parser.endEdit()
				return nil
			}
			if err != nil {
				return err
			}
			if err := parser.read(line); err != nil {
				return err
			}
		}
	})
}

// hunkParser reads a patch. Each run of removed and added lines is one edit.
type hunkParser struct {
	hunks map[string][]Edit
	// versions names the current file, and inHunk is set once its headers are over.
	versions string
	inHunk   bool
	// passed counts the lines of the old file so far, and start those before the current edit.
	passed, start int
	// lines is the hash of the current edit, and nil between edits.
	lines hash.Hash
}

func (p *hunkParser) read(line string) error {
	switch sign := line[0]; {
	case strings.HasPrefix(line, "diff --git "):
		p.endEdit()
		p.inHunk = false
	case strings.HasPrefix(line, "index "):
		p.versions = strings.Fields(line)[1]
		// Two files may have changed in the same way.
		delete(p.hunks, p.versions)
	case sign == '@':
		p.endEdit()
		if _, err := fmt.Sscanf(line, "@@ -%d", &p.passed); err != nil {
			return unexpected("diff-tree", line)
		}
		// Lines are numbered from 1, and a hunk of an empty file starts at 0.
		p.passed, p.inHunk = max(p.passed-1, 0), true
	case !p.inHunk:
	case sign == ' ':
		p.endEdit()
		p.passed++
	case sign == '\\' && p.lines == nil:
		// The note of a missing line break is about a line of context.
	default:
		if p.lines == nil {
			p.start, p.lines = p.passed, sha256.New()
		}
		if sign == '-' {
			p.passed++
		}
		p.lines.Write([]byte(line))
	}
	return nil
}

func (p *hunkParser) endEdit() {
	if p.lines != nil {
		p.hunks[p.versions] = append(p.hunks[p.versions], Edit{Start: p.start, End: p.passed, Outcome: string(p.lines.Sum(nil))})
		p.lines = nil
	}
}
