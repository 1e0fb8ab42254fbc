package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestTextFromASandboxCannotSteerTheTerminal(t *testing.T) {
	is := is.New(t)
	hostile := "a\x1b[2J\x1b[1;31mb\x1b]0;title\x07\r\u009b\u202ec\td\n\x1b"
	is.Equal(Clean(hostile), "ab]0;titlec\td\n")
	is.Equal(Line(hostile, 8), "ab]0;ti…")
	is.Equal(Path("é b")+Path("a\nb\xff"), `é b"a\nb\xff"`)

	var shown strings.Builder
	fmt.Fprint(Visible{&shown}, "+\x1b[8mhidden\r\n")
	is.Equal(shown.String(), "+^[[8mhidden^M\n")
}

func TestWrappingKeepsCommandsWhole(t *testing.T) {
	is := is.New(t)
	is.Equal(wrap("  one two three `run this now` four\n", 14), "  one two\n    three\n    `run this now`\n    four\n")
	is.Equal(wrap(Palette(true).Bold("one")+" two", 7), "\x1b[1mone\x1b[0m two")
	is.Equal(wrap("one two three", 0), "one two three")
}

func TestTablesAndFigures(t *testing.T) {
	is := is.New(t)
	is.Equal(Table([][]string{{"A", "TASK"}, {"été", strings.Repeat("x", 30)}}, 20), []string{"A    TASK", "été  xxxxxxxxxxxxxx…"})
	is.Equal(Duration(1250)+Duration(61_400)+Cost(0.0042)+Cost(1.5), "1.2s1m1s$0.0042$1.50")
	changes := Changes(make([]string, 25))
	is.Equal(changes[len(changes)-1], "  and 5 more; --json lists them all")
}
