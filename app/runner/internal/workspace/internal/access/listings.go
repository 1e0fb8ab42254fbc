package access

import (
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

// Listings remembers the folders that the walk at a run's start read, so that the
// check at its end reads only those that have changed. With nil, it reads them all.
type Listings map[string]listing

type listing struct {
	info fs.FileInfo
	// ways are the folders and links in it: the only entries through which a new file can be reached.
	ways []fs.DirEntry
}

// coarsestClock is the longest time that a file system may give one time stamp to.
const coarsestClock = 2 * time.Second

// record lists dir, and remembers it unless a change right now could go unnoticed.
func (l Listings) record(dir string) ([]fs.DirEntry, error) {
	info, statErr := os.Lstat(dir)
	stable := statErr == nil && safefs.ChangedAt(info) < now().Add(-coarsestClock).UnixNano()
	entries, err := readDir(dir)
	if stable && err == nil {
		ways := slices.DeleteFunc(slices.Clone(entries), func(entry fs.DirEntry) bool { return entry.Type().IsRegular() })
		l[dir] = listing{info, slices.Clone(ways)}
	}
	return entries, err
}

// reread lists dir, but leaves out its regular files if no name in it has changed.
func (l Listings) reread(dir string) ([]fs.DirEntry, error) {
	if was, known := l[dir]; known {
		if info, err := os.Lstat(dir); err == nil && os.SameFile(info, was.info) && safefs.ChangedAt(info) == safefs.ChangedAt(was.info) {
			return was.ways, nil
		}
	}
	return readDir(dir)
}

// now is a variable so that tests need not wait for a folder to be old enough.
var now = time.Now
