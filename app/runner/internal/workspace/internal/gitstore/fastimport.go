package gitstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
)

// importScript is input for `git fast-import`, which writes any number of trees
// and commits in one process.
type importScript struct {
	text strings.Builder
	// marks counts the commits, and questions the lines that git will print.
	marks, questions int
}

// importRef is the branch on which the commits are made. It is never written.
const importRef = "refs/parallel-cc/import"

func (s *importScript) line(format string, args ...any) { fmt.Fprintf(&s.text, format+"\n", args...) }

func (s *importScript) data(content string) { s.line("data %d\n%s", len(content), content) }

// commit begins a commit with the files of its first parent, and returns a mark
// that stands for its ID. headers are the lines for author, committer and encoding.
func (s *importScript) commit(headers []string, message string, parents ...string) (mark string) {
	s.marks++
	mark = fmt.Sprint(":", s.marks)
	if len(parents) == 0 {
		s.line("reset %s", importRef)
	}
	s.line("commit %s\nmark %s\n%s", importRef, mark, strings.Join(headers, "\n"))
	s.data(message)
	verb := "from"
	for _, parent := range parents {
		s.line("%s %s", verb, parent)
		verb = "merge"
	}
	return mark
}

// setTree gives the current commit exactly the files of tree.
func (s *importScript) setTree(tree string) { s.line(`M 040000 %s ""`, tree) }

// update makes a change in the current commit.
func (s *importScript) update(e Entry) {
	if e.Removed() {
		s.line("D %s", quotePath(e.Path))
	} else {
		s.line("M %s %s %s", e.Mode, e.ID, quotePath(e.Path))
	}
}

// write puts a file into the current commit, with content in place of that of e.
func (s *importScript) write(e Entry, content string) {
	s.line("M %s inline %s", e.Mode, quotePath(e.Path))
	s.data(content)
}

// askID ends the current commit, and asks for the ID of a marked one.
func (s *importScript) askID(mark string) {
	s.questions++
	s.line("reset %s\nget-mark %s", importRef, mark)
}

// askTree ends the current commit, and asks for the tree of a marked one.
func (s *importScript) askTree(mark string) {
	s.questions++
	s.line("\nls %s \"\"", mark)
}

// runImport carries a script out, and returns the object that each of its questions asked for.
func (v *Store) runImport(ctx context.Context, s *importScript) ([]string, error) {
	if s.questions == 0 {
		return nil, nil
	}
	// A pack is locked under a name that comes from its content. With a random blob
	// in it, the lock of a killed import is never in the way of the next.
	s.line("blob")
	s.data(rand.Text())
	// A branch that is left without a commit is not written.
	s.line("reset %s\ndone", importRef)
	// With core.ignorecase, a file that is renamed in case alone would keep its old name.
	out, err := v.git.WithConfig("core.ignorecase=false").Output(ctx, s.text.String(), "fast-import", "--quiet", "--done", "--date-format=raw-permissive")
	if err != nil {
		return nil, err
	}
	var ids []string
	for field := range strings.FieldsSeq(out) {
		if v.IsID(field) {
			ids = append(ids, field)
		}
	}
	if len(ids) != s.questions {
		return nil, unexpected("fast-import", out)
	}
	return ids, nil
}
