package access

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// search is a rule, and the way to each existing path that it names.
type search struct {
	rule  policy.PathRule
	deny  bool
	found []symlinks.Resolved
}

func pathsOf(searches []*search) []string {
	var paths []string
	for _, s := range searches {
		for _, t := range s.found {
			paths = append(paths, t.Path)
		}
	}
	return pathset.Sorted(paths)
}

// walker finds the matches of any number of rules, and reads each folder at
// most once. It follows links up to a rule's first wildcard, and in a match itself.
type walker struct {
	spelling *spelling
	// enters, if set, says in which folders "**" is to look.
	enters func(dir string) bool
	// list, if set, stands in for readDir.
	list func(dir string) ([]fs.DirEntry, error)

	searches []*search
	// starts has the patterns that begin in each folder which is yet to be read.
	starts map[string][]cursor
	err    error
}

// cursor is a pattern that has matched as far as some folder.
type cursor struct {
	*origin
	// rest is never empty.
	rest []segment
}

// origin is what the cursors of one pattern share.
type origin struct {
	search *search
	// links are those on the way to the pattern's start.
	links []symlinks.Link
}

// add returns a search for each rule, which run fills.
func (w *walker) add(rules []policy.PathRule, deny bool) []*search {
	searches := make([]*search, len(rules))
	for i, rule := range rules {
		searches[i] = &search{rule: rule, deny: deny}
	}
	w.searches = append(w.searches, searches...)
	return searches
}

// run goes on after an error, so that the searches have all that could be found.
func (w *walker) run(ctx context.Context) error {
	w.starts = map[string][]cursor{}
	for _, s := range w.searches {
		patterns, err := compile(s.rule)
		w.err = cmp.Or(w.err, err, ctx.Err())
		for _, p := range patterns {
			switch t := w.spelling.follow(p.start); {
			case t.Info == nil:
			case len(p.segments) == 0:
				s.found = append(s.found, t)
			case t.Info.IsDir():
				w.starts[t.Path] = append(w.starts[t.Path], cursor{&origin{s, t.Links}, p.segments})
			}
		}
	}
	// A folder comes before those in it, so a walk picks up the patterns that start on its way.
	for _, dir := range slices.Sorted(maps.Keys(w.starts)) {
		if _, unread := w.starts[dir]; unread {
			w.visit(ctx, dir, nil)
		}
	}
	return w.err
}

func (w *walker) visit(ctx context.Context, dir string, arriving []cursor) {
	cursors := w.enter(dir, slices.Concat(arriving, w.starts[dir]))
	delete(w.starts, dir)
	if len(cursors) == 0 {
		return
	}
	var below []cursor
	for _, entry := range w.read(ctx, dir) {
		name, isDir := entry.Name(), entry.IsDir()
		chars := charsOf(name)
		below = below[:0]
		for i := range cursors {
			c := &cursors[i]
			switch s := &c.rest[0]; {
			case s.needs&^chars != 0:
			case s.anyDepth && isDir:
				below = append(below, *c)
			case !s.anyDepth && !s.matches(name) && (!c.search.deny || !s.matchesInAnyCase(name) || !w.spelling.ignoresCase(dir, name)):
			case len(c.rest) == 1:
				w.accept(c.origin, dir, name)
			case isDir:
				below = append(below, cursor{c.origin, c.rest[1:]})
			}
		}
		if len(below) > 0 {
			w.visit(ctx, filepath.Join(dir, name), below)
		}
	}
}

// enter returns the cursors to try on the entries of dir, each once. A "**" may
// span no folder at all, so what follows it is tried as well.
func (w *walker) enter(dir string, arriving []cursor) []cursor {
	deep := w.enters == nil || w.enters(dir)
	cursors := make([]cursor, 0, 2*len(arriving))
	// The cursors of one pattern are next to each other, and further ones come later.
	var last cursor
	for _, c := range arriving {
		if c.origin == last.origin && len(c.rest) >= len(last.rest) {
			continue
		}
		for ; ; c.rest = c.rest[1:] {
			last = c
			if deep || !c.rest[0].anyDepth {
				cursors = append(cursors, c)
			}
			if c.rest[0].anyDepth && len(c.rest) == 1 {
				w.accept(c.origin, dir, ".")
			}
			if !deep || !c.rest[0].anyDepth || len(c.rest) == 1 {
				break
			}
		}
	}
	return cursors
}

func (w *walker) accept(from *origin, dir, name string) {
	t := symlinks.From(dir, name)
	if t.Info == nil {
		return
	}
	if len(t.Links) > 0 {
		t.Path = w.spelling.stored(t.Path)
	}
	t.Links = slices.Concat(from.links, t.Links)
	from.search.found = append(from.search.found, t)
}

func (w *walker) read(ctx context.Context, dir string) []fs.DirEntry {
	if ctx.Err() != nil {
		w.err = ctx.Err()
		return nil
	}
	list := w.list
	if list == nil {
		list = readDir
	}
	entries, err := list(dir)
	// A folder that the user cannot list, or that has just gone, has nothing to find.
	if err != nil && w.err == nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		w.err = advice.Wrap(errors.Unwrap(err), "cannot search "+pathset.Show(dir)+" for the matches of a path rule",
			"Repair or remove that folder, or narrow the rule so that it does not look there.")
	}
	return entries
}

// readDir is a variable so that tests can count the reads.
var readDir = os.ReadDir

// Appeared returns the paths within areas that the deny rules name now, apart
// from those within known. If ctx ends, it returns those found so far.
func Appeared(ctx context.Context, rules []policy.PathRule, areas, known []string, before Listings) []string {
	if len(rules) == 0 {
		return nil
	}
	writable, old, toAreas := subtreesOf(areas), subtreesOf(known), foldersTo(areas)
	w := walker{spelling: newSpelling(areas...), list: before.reread, enters: func(dir string) bool { return toAreas[dir] || writable.covers(dir) }}
	searches := w.add(rules, true)
	// This only warns, so a folder that cannot be read must not keep the rest from being reported.
	_ = w.run(ctx)
	return pathset.Select(pathsOf(searches), func(path string) bool { return writable.covers(path) && !old.covers(path) })
}
