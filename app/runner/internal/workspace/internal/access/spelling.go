package access

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// spelling finds the folders that ignore case, where one file has many names.
// It costs one failed look-up for each other folder that it is asked about.
type spelling struct {
	// given are folders whose names are to stay as the caller spells them.
	given map[string]bool
	// folders has the names in each folder that ignores case, by their lower
	// case, and nil for a folder that is known to heed it.
	folders map[string]map[string]string
}

func newSpelling(given ...string) *spelling {
	return &spelling{given: foldersTo(given), folders: map[string]map[string]string{}}
}

// ignoresCase reports whether name, which exists in dir, has other spellings.
func (s *spelling) ignoresCase(dir, name string) bool {
	other := otherCase(name)
	if names, known := s.folders[dir]; known || other == name {
		return names != nil && other != name
	}
	s.folders[dir] = nil
	if _, err := os.Lstat(filepath.Join(dir, other)); err != nil {
		return false
	}
	// Only the listing tells two files from two spellings: FUSE may give each spelling an inode
	// of its own. A folder that cannot be listed counts as one that ignores case.
	entries, _ := os.ReadDir(dir)
	names := map[string]string{}
	for _, entry := range entries {
		names[strings.ToLower(entry.Name())] = entry.Name()
	}
	for given := range s.given {
		if filepath.Dir(given) == dir {
			names[strings.ToLower(filepath.Base(given))] = filepath.Base(given)
		}
	}
	listed := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name })
	}
	if listed(name) && listed(other) {
		return false
	}
	s.folders[dir] = names
	return true
}

// otherCase returns name with the case of one letter changed, or name if it has none.
// It prefers an ASCII letter, as some file systems ignore the case of no other.
func otherCase(name string) string {
	for i := range len(name) {
		if lower := name[i] | 0x20; lower >= 'a' && lower <= 'z' {
			return name[:i] + string(rune(name[i]^0x20)) + name[i+1:]
		}
	}
	for i, r := range name {
		if other := unicode.SimpleFold(r); other != r {
			return name[:i] + string(other) + name[i+len(string(r)):]
		}
	}
	return name
}

// stored returns an existing path in the one spelling that listings and git use.
func (s *spelling) stored(path string) string {
	if s.given[path] || filepath.Dir(path) == path {
		return path
	}
	dir, name := s.stored(filepath.Dir(path)), filepath.Base(path)
	if s.ignoresCase(dir, name) {
		if listed, ok := s.folders[dir][strings.ToLower(name)]; ok {
			name = listed
		}
	}
	return filepath.Join(dir, name)
}

// follow resolves a path's links and, if it exists, its spelling.
func (s *spelling) follow(path string) symlinks.Resolved {
	t := symlinks.Follow(path)
	if t.Info != nil {
		t.Path = s.stored(t.Path)
	}
	return t
}

// ignoresCaseAround reports whether case is ignored in a folder, which need not
// exist, or else in the nearest one above it that can tell.
func ignoresCaseAround(folder string) bool {
	for dir := range upwards(folder) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); otherCase(name) != name {
				return newSpelling().ignoresCase(dir, name)
			}
		}
	}
	return false
}
