// Package trail is the earlier name of package symlinks.
//
// Deprecated: Use package symlinks.
package trail

import "github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"

// Trail is symlinks.Trail.
type Trail = symlinks.Trail

// Link is symlinks.Link.
type Link = symlinks.Link

// Follow is symlinks.Follow.
func Follow(path string) Trail { return symlinks.Follow(path) }

// From is symlinks.From.
func From(dir, rest string) Trail { return symlinks.From(dir, rest) }

// Within is symlinks.Within.
func Within(path string, dirs []string) bool { return symlinks.Within(path, dirs) }
