package access

import (
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/hostfs/trail"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// Expand returns the way to each existing path that rule names. A glob also
// names the path that is spelled just like it, such as app/[id].
func Expand(rule policy.PathRule) []trail.Trail {
	var found []trail.Trail
	add := func(path string) {
		if t := trail.Follow(path); t.Info != nil {
			found = append(found, t)
		}
	}
	add(rule.String())
	for _, pattern := range patterns(rule) {
		// The only error is for a malformed pattern, and the literal spelling covers that.
		matches, _ := doublestar.Glob(folder(rule.Base), pattern, doublestar.WithNoFollow())
		for _, match := range matches {
			add(filepath.Join(rule.Base, match))
		}
	}
	return found
}

// patterns returns the glob and, for the like of app/[id]/*.key, the glob with its brackets taken literally.
func patterns(rule policy.PathRule) []string {
	if rule.Glob == "" {
		return nil
	}
	literal := strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(rule.Glob)
	return slices.Compact([]string{rule.Glob, literal})
}

// Names reports whether a rule names exactly this path, which need not exist.
func Names(rules []policy.PathRule, path string) bool {
	for _, rule := range rules {
		if rule.String() == path {
			return true
		}
		for _, rel := range pathset.Below(rule.Base, []string{path}) {
			if slices.ContainsFunc(patterns(rule), func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, rel) }) {
				return true
			}
		}
	}
	return false
}

// Covers reports whether a rule names path or a folder above it.
func Covers(rules []policy.PathRule, path string) bool {
	if len(rules) == 0 {
		return false
	}
	for at := range upwards(path) {
		if Names(rules, at) {
			return true
		}
	}
	return false
}

// upwards yields an absolute path, then each folder above it.
func upwards(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && filepath.Dir(path) != path {
			path = filepath.Dir(path)
		}
	}
}

// folder is like os.DirFS, which would pass over names that are not UTF-8.
type folder string

func (f folder) Open(name string) (fs.File, error) { return os.Open(filepath.Join(string(f), name)) }

func (f folder) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(string(f), name))
}

func (f folder) ReadDir(name string) ([]fs.DirEntry, error) {
	return os.ReadDir(filepath.Join(string(f), name))
}
