// Package trail is the earlier form of package symlinks.
//
// Deprecated: Use package symlinks.
package trail

import (
	"io/fs"
	"slices"

	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// Trail is symlinks.Resolved.
type Trail struct {
	Path  string
	Info  fs.FileInfo
	Links []Link
}

// Link is symlinks.Link.
type Link symlinks.Link

// Follow is symlinks.Follow.
func Follow(path string) Trail { return trailOf(symlinks.Follow(path)) }

// From is symlinks.From.
func From(dir, rest string) Trail { return trailOf(symlinks.From(dir, rest)) }

// Within is symlinks.Within.
func Within(path string, dirs []string) bool { return symlinks.Within(path, dirs) }

// LinksIn returns the links on the way that lie within any of dirs.
func (t Trail) LinksIn(dirs []string) []Link {
	return slices.DeleteFunc(slices.Clone(t.Links), func(link Link) bool { return !Within(link.Path, dirs) })
}

// Enters reports whether the file, or a link on the way, lies within any of dirs.
func (t Trail) Enters(dirs []string) bool { return Within(t.Path, dirs) || len(t.LinksIn(dirs)) > 0 }

func trailOf(resolved symlinks.Resolved) Trail {
	t := Trail{Path: resolved.Path, Info: resolved.Info}
	for _, link := range resolved.Links {
		t.Links = append(t.Links, Link(link))
	}
	return t
}
