package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
)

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

func TestWideCharactersLineUpAndWrap(t *testing.T) {
	is := is.New(t)
	rows := [][]string{{"A", "TASK"}, {"中文", strings.Repeat("测", 30)}, {"e\u0301", "x"}}
	is.Equal(Table(rows, 20), []string{"A     TASK", "中文  测测测测测测…", "e\u0301     x"})
	is.Equal(wrap("中文 中文 中文\n", 10), "中文 中文\n  中文\n")
}

// Ten times the text should take about ten times as long.
func BenchmarkWrapOneLongLine(b *testing.B) {
	short, long := strings.Repeat("word ", 100_000), strings.Repeat("word ", 1_000_000)
	var took [2]time.Duration
	for b.Loop() {
		for i, text := range []string{short, long} {
			start := time.Now()
			wrap(text, 80)
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "x-for-10x-text")
}

func TestAPatchCannotHidePartOfItself(t *testing.T) {
	var shown strings.Builder
	fmt.Fprint(Visible{&shown}, "+\x1b[8mhidden\r\n")
	is.New(t).Equal(shown.String(), "+^[[8mhidden^M\n")
}
