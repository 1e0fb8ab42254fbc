package policy

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

func TestParsePathRule(t *testing.T) {
	root := t.TempDir()
	dir, home := filepath.Join(root, "my [project]"), filepath.Join(root, "home")
	for text, want := range map[string]PathRule{
		".":                           {Base: dir},
		"a/./b/":                      {Base: filepath.Join(dir, "a", "b")},
		"../x":                        {Base: filepath.Join(root, "x")},
		"~":                           {Base: home},
		"~/notes/*.md":                {Base: filepath.Join(home, "notes"), Glob: "*.md"},
		"**/.env":                     {Base: dir, Glob: "**/.env"},
		filepath.Join(home, "a{b,c}"): {Base: home, Glob: "a{b,c}"},
	} {
		if got, err := ParsePathRule(text, dir, home); got != want || err != nil {
			t.Errorf("%q = %+v, %v, want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", " ", "a\x00", "~other/x", "a[", "*/../x", "~/x"} {
		if _, err := ParsePathRule(text, dir, ""); advice.Hint(err) == "" {
			t.Errorf("%q: error = %v, want one with a hint", text, err)
		}
	}
}

func TestAlternatives(t *testing.T) {
	for glob, want := range map[string]string{
		"":               "",
		"**/*.{pem,key}": "**/*.pem **/*.key",
		"{a,b/{c,d}}/e":  "a/e b/c/e b/d/e",
		"x{,y}{1,2}":     "x1 x2 xy1 xy2",
		`\{a,b}`:         `\{a,b}`,
		"{[,}],b}":       "[,}] b",
		"a{b":            "a{b",
		"a}{b,c}":        "a}b a}c",
	} {
		if got, err := (PathRule{Glob: glob}).Alternatives(); strings.Join(got, " ") != want || err != nil {
			t.Errorf("%q = %q, %v, want %q", glob, got, err, want)
		}
	}
}

func TestAGlobThatWouldExplodeIsRefusedAtItsLimit(t *testing.T) {
	const digits = "{0,1,2,3,4,5,6,7,8,9}"
	nested := func(depth int) string { return strings.Repeat("{", depth) + "a" + strings.Repeat("}", depth) }
	for _, c := range []struct{ most, over, limit string }{
		{strings.Repeat(digits, 3), "{" + strings.Repeat(digits, 3) + ",x}", "1000"},
		{strings.Repeat("{a,b}", 9), strings.Repeat("{a,b}", 32), "1000"},
		{nested(32), nested(33), "32"},
		{nested(1), nested(100_000), "32"},
		{strings.Repeat("**/a/", 8), strings.Repeat("**/a/", 9), "8"},
		{"{" + strings.Repeat("**/a,", 20) + "b}", strings.Repeat("{*}{*}/", 9), "8"},
	} {
		if _, err := ParsePathRule(c.most, t.TempDir(), ""); err != nil {
			t.Errorf("%q: %v", c.most, err)
		}
		_, err := ParsePathRule(c.over, t.TempDir(), "")
		if advice.Hint(err) == "" || !strings.Contains(err.Error(), "more than "+c.limit+" ") || len(err.Error()) > 200 {
			t.Errorf("%.80q: error = %.300v, want a short one that names the limit of %s", c.over, err, c.limit)
		}
	}
}

func FuzzParsePathRule(f *testing.F) {
	for _, seed := range []string{"a", "~/b", "**/.env", "/x/../y", "a/[b-c]/d", "{"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := ParsePathRule(text, dir, dir)
		if err == nil && (!filepath.IsAbs(rule.Base) || !Within(rule.String(), rule.Base) || strings.HasPrefix(rule.Glob, "/")) {
			t.Errorf("%q = %+v, which does not lie below an absolute base", text, rule)
		}
	})
}
