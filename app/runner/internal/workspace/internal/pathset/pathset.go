// Package pathset works with slash-separated paths relative to a workspace.
package pathset

import (
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Set is a set of paths, each with all that is below it.
type Set struct {
	members, parents map[string]bool
}

// Of returns the set of paths.
func Of(paths ...string) Set {
	s := Set{members: map[string]bool{}, parents: map[string]bool{}}
	for _, path := range paths {
		s.members[path] = true
		for parent := range Parents(path) {
			s.parents[parent] = true
		}
	}
	return s
}

// Covers reports whether path is a member or lies below one.
func (s Set) Covers(path string) bool {
	for parent := range Parents(path) {
		if s.members[parent] {
			return true
		}
	}
	return s.members[path]
}

// Touches reports whether a file at path would be in a member's way, or the reverse.
func (s Set) Touches(path string) bool { return s.parents[path] || s.Covers(path) }

// Parents yields the folders above path, outermost first.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// Below returns those of the absolute paths that lie below dir, relative to it.
func Below(dir string, paths []string) []string {
	var below []string
	for _, path := range paths {
		if path != dir && policy.Within(path, dir) {
			below = append(below, filepath.ToSlash(strings.TrimPrefix(path[len(dir):], string(filepath.Separator))))
		}
	}
	return below
}

// Select returns the paths for which keep is true.
func Select(paths []string, keep func(string) bool) []string {
	var kept []string
	for _, path := range paths {
		if keep(path) {
			kept = append(kept, path)
		}
	}
	return kept
}

// Sorted returns the paths in order, each once.
func Sorted(paths []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// Outermost returns, in order, those of the paths that lie below none of the others.
func Outermost(paths []string) []string {
	all := Of(paths...)
	return Select(Sorted(paths), func(name string) bool { return !all.Covers(path.Dir(name)) })
}

// Show returns the paths as text for one line, safe to print whoever chose the names.
func Show(paths ...string) string {
	const most = 12
	var shown []string
	for _, path := range paths[:min(len(paths), most)] {
		if quoted := strconv.Quote(path); strings.ReplaceAll(quoted[1:len(quoted)-1], `\\`, `\`) != path {
			path = quoted
		}
		shown = append(shown, path)
	}
	text := strings.Join(shown, ", ")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}
