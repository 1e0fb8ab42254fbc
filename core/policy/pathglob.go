package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// The limits of one glob. Braces multiply: thirty pairs stand for a billion patterns.
const (
	maxBraces       = 32
	maxAlternatives = 1000
	maxDoubleStars  = 8
)

// Alternatives returns the globs that Glob stands for once its braces are
// expanded, and none if it is empty. It refuses a Glob with more than 32 pairs
// of braces, more than 1000 alternatives, or more than 8 "**" in one of them.
func (r PathRule) Alternatives() ([]string, error) {
	tooMany := func(limit int, what string) error {
		return advice.New(fmt.Sprintf("the glob %.80q has more than %d %s", r.Glob, limit, what), "Simplify it, or split it into several rules.")
	}
	if r.Glob == "" {
		return nil, nil
	}
	if strings.Count(r.Glob, "{") > maxBraces {
		return nil, tooMany(maxBraces, "pairs of braces")
	}
	var globs []string
	for pending := []string{r.Glob}; len(pending) > 0; {
		glob := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		before, choices, after := cutBraces(glob)
		if len(globs)+len(pending)+len(choices) > maxAlternatives {
			return nil, tooMany(maxAlternatives, "alternatives")
		}
		for _, choice := range slices.Backward(choices) {
			pending = append(pending, before+choice+after)
		}
		if choices == nil {
			if strings.Count(glob, "**") > maxDoubleStars {
				return nil, tooMany(maxDoubleStars, `"**"`)
			}
			globs = append(globs, glob)
		}
	}
	return globs, nil
}

// cutBraces splits a glob around its first pair of braces. Without one, choices is nil.
func cutBraces(glob string) (before string, choices []string, after string) {
	depth, start, inClass := 0, 0, false
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				before, start = glob[:i], i+1
			}
		case c == ',' && depth == 1:
			choices, start = append(choices, glob[start:i]), i+1
		case c == '}' && depth > 0:
			if depth--; depth == 0 {
				return before, append(choices, glob[start:i]), glob[i+1:]
			}
		}
	}
	return "", nil, ""
}
