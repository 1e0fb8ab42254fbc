package schema

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// Unknown refuses a name, and gives the nearest of the known ones.
func Unknown(what, name string, known []string) error {
	name = fmt.Sprintf("%.40s", name)
	nearest, best := "", -1.0
	for _, candidate := range known {
		if score := levenshtein.Match(strings.ToLower(name), strings.ToLower(candidate), nil); score > best {
			nearest, best = candidate, score
		}
	}
	return advice.New(fmt.Sprintf("unknown %s %q; the nearest known one is %q", what, name, nearest),
		"Use one of "+strings.Join(known, ", ")+".")
}
