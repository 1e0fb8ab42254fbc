package gitstore

import (
	"context"
	"fmt"
	"strings"
)

// change is one file in the difference of two trees, with both its versions.
// A side on which the file is absent is Removed. The paths differ in a rename.
type change struct{ old, new Entry }

// changes returns the difference of two trees. The flags say how to look for renames.
func (v *Store) changes(ctx context.Context, from, to string, flags ...string) ([]change, error) {
	args := append([]string{"diff-tree", "-r", "-z", "--ignore-submodules=none"}, flags...)
	out, err := v.git.Output(ctx, "", append(args, v.treeish(from), v.treeish(to))...)
	if err != nil {
		return nil, err
	}
	changes, rest, err := cutChanges(out)
	if err == nil && rest != "" {
		err = unexpected("diff-tree", rest)
	}
	return changes, err
}

// cutChanges reads the changes at the start of what `git diff-tree -z` printed.
func cutChanges(out string) (changes []change, rest string, err error) {
	for strings.HasPrefix(out, ":") {
		about, rest, _ := strings.Cut(out[1:], "\x00")
		f := strings.Fields(about)
		oldPath, rest, whole := strings.Cut(rest, "\x00")
		newPath := oldPath
		if len(f) == 5 && f[4][0] == 'R' {
			newPath, rest, whole = strings.Cut(rest, "\x00")
		}
		if len(f) != 5 || !whole {
			return nil, "", unexpected("diff-tree", out)
		}
		changes = append(changes, change{Entry{Mode: f[0], ID: f[2], Path: oldPath}, Entry{Mode: f[1], ID: f[3], Path: newPath}})
		out = rest
	}
	return changes, out, nil
}

// retyped reports whether a file, a link or a submodule became another of the three.
func (c change) retyped() bool {
	return !c.old.Removed() && !c.new.Removed() && c.old.Mode[:3] != c.new.Mode[:3]
}

func unexpected(command, output string) error {
	return fmt.Errorf("git %s gave an answer that cannot be read: %.100q", command, output)
}

// quotePath writes a path as patches and fast-import have it: in quotes, with
// octal escapes, unless it is plain ASCII.
func quotePath(path string) string {
	var text strings.Builder
	for _, b := range []byte(path) {
		switch {
		case b == '"' || b == '\\':
			text.Write([]byte{'\\', b})
		case b < ' ' || b > '~':
			fmt.Fprintf(&text, `\%03o`, b)
		default:
			text.WriteByte(b)
		}
	}
	if text.Len() == len(path) {
		return path
	}
	return `"` + text.String() + `"`
}
