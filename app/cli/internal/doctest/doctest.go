// Package doctest holds parts of the manual equal to the code.
package doctest

import (
	"os"
	"strings"
	"testing"
)

const (
	start = "<!-- From the code: `task docs` writes it again. -->\n"
	end   = "<!-- End of the part from the code. -->\n"
)

// Equal checks the marked part of a page, or rewrites it if PARALLEL_CC_UPDATE_DOCS is set.
func Equal(t *testing.T, page, want string) {
	t.Helper()
	data, err := os.ReadFile(page)
	before, rest, _ := strings.Cut(string(data), start)
	got, after, marked := strings.Cut(rest, end)
	switch {
	case err != nil || !marked:
		t.Fatalf("%s has no marked part: %v", page, err)
	case got == want:
	case os.Getenv("PARALLEL_CC_UPDATE_DOCS") == "":
		t.Errorf("%s is out of date; run `task docs`. It should have:\n%s", page, want)
	default:
		if err := os.WriteFile(page, []byte(before+start+want+end+after), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
