package access

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// pattern is one alternative of a rule: a literal path, and the wildcards below it.
type pattern struct {
	start    string
	segments []segment
}

// segment matches one name in a path.
type segment struct {
	glob string
	// plain says that glob has no wildcard, and matches only literal.
	plain   bool
	literal string
	// anyDepth is set for "**".
	anyDepth bool
	// needs are characters that every match has. They rule out most names at once,
	// so that a further rule adds next to nothing to a walk.
	needs charSet
}

// charSet is a lossy set of ASCII characters, in which both cases of a letter are one.
type charSet uint64

func charsOf(text string) (set charSet) {
	for i := range len(text) {
		if c := text[i]; c >= 'A' && c < 0x80 {
			set |= 1 << (32 + c%32)
		} else if c < 'A' {
			set |= 1 << (c % 32)
		}
	}
	return set
}

var escapeBrackets = strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// compile returns the patterns of a rule. A glob also names the path that is
// spelled just like it, such as app/[id], and so app/[id]/*.key works too.
// A glob that is over the limits gives an error, and that path alone.
func compile(rule policy.PathRule) ([]pattern, error) {
	patterns := []pattern{{start: rule.String()}}
	globs, err := rule.Alternatives()
	if literal := escapeBrackets.Replace(rule.Glob); err == nil && literal != rule.Glob {
		globs = append(globs, literal)
	}
	for _, glob := range globs {
		p := pattern{start: rule.Base}
		for part := range strings.SplitSeq(glob, "/") {
			switch literal, plain := literalPart(part); {
			case plain && len(p.segments) == 0:
				p.start = filepath.Join(p.start, literal)
			case part != "" && part != ".":
				p.segments = append(p.segments, segment{glob: part, plain: plain, literal: literal, anyDepth: part == "**", needs: charsOf(literal)})
			}
		}
		patterns = append(patterns, p)
	}
	return patterns, err
}

// literalPart returns characters of a glob that stand for themselves, and whether that is all of it.
func literalPart(glob string) (text string, plain bool) {
	var literal []byte
	plain = true
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '[':
			return string(literal), false
		case c == '*' || c == '?':
			plain = false
		case c == '\\' && i+1 < len(glob):
			i++
			literal = append(literal, glob[i])
		default:
			literal = append(literal, c)
		}
	}
	return string(literal), plain
}

func (s *segment) matches(name string) bool {
	if s.plain {
		return s.literal == name
	}
	return doublestar.MatchUnvalidated(s.glob, name)
}

func (s *segment) matchesInAnyCase(name string) bool {
	if s.plain {
		return strings.EqualFold(s.literal, name)
	}
	return doublestar.MatchUnvalidated(strings.ToLower(s.glob), strings.ToLower(name))
}

// names reports whether the pattern names exactly this path.
func (p pattern) names(path string, anyCase bool) bool {
	if last := len(p.segments) - 1; last >= 0 && p.segments[last].needs&^charsOf(filepath.Base(path)) != 0 {
		return false
	}
	if anyCase && len(path) >= len(p.start) && strings.EqualFold(path[:len(p.start)], p.start) {
		path = p.start + path[len(p.start):]
	}
	if len(p.segments) == 0 || !policy.Within(path, p.start) {
		return len(p.segments) == 0 && path == p.start
	}
	globs := make([]string, len(p.segments))
	for i, s := range p.segments {
		globs[i] = s.glob
	}
	glob, rest := strings.Join(globs, "/"), strings.TrimPrefix(filepath.ToSlash(path[len(p.start):]), "/")
	if anyCase {
		glob, rest = strings.ToLower(glob), strings.ToLower(rest)
	}
	// Of all wildcards, only "**" can name the folder in which it starts.
	return (rest != "" || glob == "**") && doublestar.MatchUnvalidated(glob, rest)
}

// matcher tests paths against rules. The paths need not exist. It is not safe for concurrent use.
type matcher struct {
	patterns []pattern
	// deny makes the rules hold for every spelling, in a folder that ignores case.
	deny bool
	// anyCase remembers the answer for each folder, as finding it out lists the folder.
	anyCase map[string]bool
}

func newMatcher(rules []policy.PathRule, deny bool) matcher {
	m := matcher{deny: deny, anyCase: map[string]bool{}}
	for _, rule := range rules {
		// A run refuses a glob that is over the limits when it starts.
		patterns, _ := compile(rule)
		m.patterns = append(m.patterns, patterns...)
	}
	return m
}

// names reports whether a rule names exactly this path.
func (m matcher) names(path string) bool {
	return slices.ContainsFunc(m.patterns, func(p pattern) bool {
		return p.names(path, false) || m.deny && p.names(path, true) && m.ignoresCaseIn(filepath.Dir(path))
	})
}

func (m matcher) ignoresCaseIn(dir string) bool {
	if _, known := m.anyCase[dir]; !known {
		m.anyCase[dir] = ignoresCaseAround(dir)
	}
	return m.anyCase[dir]
}

func (m matcher) covers(path string) bool {
	for at := range upwards(path) {
		if m.names(at) {
			return true
		}
	}
	return false
}

// Covering returns a test of whether one of the deny rules names a path below
// root, or a folder above it. The path is relative to root, and need not exist.
func Covering(rules []policy.PathRule, root string) func(path string) bool {
	m := newMatcher(rules, true)
	return func(path string) bool { return m.covers(filepath.Join(root, path)) }
}

// upwards yields an absolute path, then each folder above it.
func upwards(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) {
			parent := filepath.Dir(path)
			if parent == path {
				return
			}
			path = parent
		}
	}
}

// subtrees is a set of absolute paths, each with all that is below it. A test
// costs the depth of a path, whatever the size of the set.
type subtrees map[string]bool

func subtreesOf(lists ...[]string) subtrees {
	set := subtrees{}
	for _, paths := range lists {
		for _, path := range paths {
			set[path] = true
		}
	}
	return set
}

func (s subtrees) covers(path string) bool { return s[path] || s.above(path) }

// above reports whether a folder above path is in the set.
func (s subtrees) above(path string) bool {
	for at := range upwards(path) {
		if s[at] && at != path {
			return true
		}
	}
	return false
}

// foldersTo returns the paths, and every folder on the way to one.
func foldersTo(paths []string) map[string]bool {
	folders := map[string]bool{}
	for _, path := range paths {
		for at := range upwards(path) {
			folders[at] = true
		}
	}
	return folders
}
