package columns

import (
	"strings"
	"testing"

	"github.com/matryer/is"
	"pgregory.net/rapid"
)

const (
	family = "👨\u200d👩\u200d👧"
	flag   = "🇳🇱"
	accent = "e\u0301"
)

// widths states what each takes on a terminal, so that no test asks the code under test.
var widths = map[string]int{"a": 1, accent: 1, "中": 2, "🔧": 2, "👍🏽": 2, family: 2, flag: 2}

func TestCutKeepsAsManyWholeGraphemesAsFit(t *testing.T) {
	graphemes := rapid.SliceOf(rapid.SampledFrom([]string{"a", accent, "中", "🔧", "👍🏽", family, flag}))
	rapid.Check(t, func(t *rapid.T) {
		parts, width := graphemes.Draw(t, "text"), rapid.IntRange(-3, 20).Draw(t, "width")
		text, total, want := strings.Join(parts, ""), 0, ""
		for _, part := range parts {
			if total += widths[part]; total < width {
				want += part
			}
		}
		switch {
		case total <= width:
			want = text
		case width >= 1:
			want += "…"
		}
		if got := Cut(text, width, "…"); got != want || Width(text) != total {
			t.Fatalf("Cut = %q, want %q; Width = %d, want %d", got, want, Width(text), total)
		}
	})
}

func TestPadAndHead(t *testing.T) {
	is := is.New(t)
	is.Equal(Pad("中"+accent, 5), "中"+accent+"  ")
	is.Equal(Pad("中中", 3), "中中")
	is.Equal(Cut("abcdef", 5, "..."), "ab...")
	for size := range len(family) {
		is.Equal(Head("a"+family+"b", 1+size), "a")
	}
	is.Equal(Head("a"+family+"b", 1+len(family)), "a"+family)
	is.Equal(Head("ab", 2), "ab")
}
