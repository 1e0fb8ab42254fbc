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
