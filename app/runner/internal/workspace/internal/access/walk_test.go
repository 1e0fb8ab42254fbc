//go:build unix

package access

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/matryer/is"
	"pgregory.net/rapid"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// newHost makes a workspace with the given empty files.
func newHost(t *testing.T, files ...string) Host {
	is := is.New(t)
	top, err := filepath.EvalSymlinks(t.TempDir())
	is.NoErr(err)
	host := Host{Root: top + "/project", Home: top + "/home", StateDir: top + "/home/.parallel-cc"}
	is.NoErr(os.MkdirAll(host.StateDir, 0o700))
	for _, name := range files {
		path := filepath.Join(host.Root, name)
		is.NoErr(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)))
	}
	return host
}

func (h Host) rules(globs ...string) (rules []policy.PathRule) {
	for _, glob := range globs {
		rules = append(rules, policy.PathRule{Base: h.Root, Glob: glob})
	}
	return rules
}

// beforeEachRead calls hook for each folder that a walk lists. An error from it stands for the listing's.
func beforeEachRead(t *testing.T, hook func(dir string) error) {
	t.Cleanup(func() { readDir = os.ReadDir })
	readDir = func(dir string) ([]os.DirEntry, error) {
		if err := hook(dir); err != nil {
			return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
		}
		return os.ReadDir(dir)
	}
}

func TestAllRulesShareOneWalk(t *testing.T) {
	is := is.New(t)
	host := newHost(t, "a/b/x.pem", "a/b/open.pem", "a/y.lock", "c/z.key", "c/d/out")
	reads := map[string]int{}
	beforeEachRead(t, func(dir string) error { reads[dir]++; return nil })
	rules := policy.Filesystem{
		DenyRead: host.rules("**/*.pem", "**/*.{key,crt}", "a/**/none"), AllowRead: host.rules("**/open.pem"),
		DenyWrite: host.rules("**/*.lock", "*/**/b/none"), AllowWrite: host.rules("**/out"),
	}
	plan, err := Resolve(t.Context(), rules, host)
	is.NoErr(err)
	files, err := plan.Files(sandbox.Files{Workspace: host.Root})
	is.NoErr(err)

	is.Equal(files.Hidden, []string{host.StateDir, host.Root + "/a/b/x.pem", host.Root + "/c/z.key"})
	is.Equal(files.ReadOnly, []string{host.Root + "/a/y.lock"})
	is.Equal(reads, map[string]int{host.Root: 1, host.Root + "/a": 1, host.Root + "/a/b": 1, host.Root + "/c": 1, host.Root + "/c/d": 1})

	clear(reads)
	_, err = Grants(t.Context(), rules, host)
	is.NoErr(err)
	is.Equal(reads[host.Root+"/a/b"]+reads[host.Root+"/c/d"], 0) // the check before a start does not walk
}

func TestTheWalkFindsWhatEachGlobMatches(t *testing.T) {
	names := []string{"a", "b", "ab", "A.c"}
	var files []string
	for _, first := range names {
		for _, second := range names {
			files = append(files, first+"/"+second+"/a/b", first+"/"+second+"/A.c", first+"/f")
		}
	}
	host := newHost(t, files...)
	var all []string
	is.New(t).NoErr(filepath.WalkDir(host.Root, func(path string, _ fs.DirEntry, err error) error {
		all = append(all, path)
		return err
	}))
	segments := []string{"a", "b", "*", "?", "a*", "*.c", "[ab]", "[^a]", "{a,b}", "{a/b,f}", `\a`}
	rapid.Check(t, func(t *rapid.T) {
		glob := rapid.Custom(func(t *rapid.T) string {
			parts := rapid.SliceOfN(rapid.OneOf(rapid.Just("**"), rapid.SampledFrom(segments)), 0, 4).Draw(t, "parts")
			return strings.Join(append(slices.Compact(parts), rapid.SampledFrom(segments).Draw(t, "last")), "/")
		})
		w := walker{spelling: newSpelling(host.Root)}
		searches := w.add(host.rules(rapid.SliceOfN(glob, 1, 4).Draw(t, "globs")...), false)
		if err := w.run(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, s := range searches {
			found, named := pathsOf([]*search{s}), newMatcher([]policy.PathRule{s.rule}, false)
			for _, path := range all[1:] {
				want := doublestar.MatchUnvalidated(s.rule.Glob, path[len(host.Root)+1:])
				if slices.Contains(found, path) != want || named.names(path) != want {
					t.Fatalf("%s should match %s: %v", s.rule.Glob, path, want)
				}
			}
		}
	})
}

func TestTheWalkStopsWithItsContext(t *testing.T) {
	is := is.New(t)
	host := newHost(t, "a/x", "b/x", "c/x")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var read []string
	beforeEachRead(t, func(dir string) error {
		if read = append(read, dir); dir == host.Root+"/a" {
			cancel()
		}
		return nil
	})
	_, err := Resolve(ctx, policy.Filesystem{DenyRead: host.rules("**/x")}, host)
	is.True(errors.Is(err, context.Canceled))
	is.Equal(read, []string{host.Root, host.Root + "/a"})
}

func TestAFolderThatCannotBeSearchedRefusesTheRun(t *testing.T) {
	is := is.New(t)
	host := newHost(t, "bad/x")
	beforeEachRead(t, func(dir string) error {
		if filepath.Base(dir) == "bad" {
			return syscall.EIO
		}
		return nil
	})
	_, err := Resolve(t.Context(), policy.Filesystem{DenyRead: host.rules("**/x")}, host)
	is.True(errors.Is(err, syscall.EIO) && strings.Contains(err.Error(), host.Root+"/bad") && advice.Hint(err) != "")
}

func TestAnExplodingGlobIsRefusedBeforeAnyWalk(t *testing.T) {
	is := is.New(t)
	host := newHost(t, "a/x")
	beforeEachRead(t, func(dir string) error { t.Errorf("%s was read", dir); return nil })
	rules := policy.Filesystem{DenyRead: host.rules("**/x", strings.Repeat("{a,b}", 30))}
	_, checkErr := Grants(t.Context(), rules, host)
	_, startErr := Resolve(t.Context(), rules, host)
	for _, err := range []error{checkErr, startErr} {
		is.True(err != nil && strings.Contains(err.Error(), "more than 1000 alternatives"))
	}
}

func TestThousandsOfMatchesGiveOneNotice(t *testing.T) {
	is := is.New(t)
	var names []string
	for n := range 3200 {
		names = append(names, fmt.Sprintf("%d/%d.pem", n/100, n))
	}
	host := newHost(t, names...)
	plan, err := Resolve(t.Context(), policy.Filesystem{DenyRead: host.rules("**/*.pem"), AllowWrite: host.rules("**/*.pem")}, host)
	is.NoErr(err)
	files, err := plan.Files(sandbox.Files{Workspace: host.Root})
	is.NoErr(err)
	is.Equal(len(files.Hidden), len(names)+1) // and the state folder
	is.Equal(len(plan.Notices), 1)
	is.True(strings.Contains(plan.Notices[0], "and 3188 more"))
}

func TestTheCheckAtTheEndReadsOnlyChangedFolders(t *testing.T) {
	is := is.New(t)
	host := newHost(t, "a/b/old.lock", "c/d/x")
	now = func() time.Time { return time.Now().Add(time.Hour) }
	t.Cleanup(func() { now = time.Now })
	plan, err := Resolve(t.Context(), policy.Filesystem{DenyWrite: host.rules("**/*.lock")}, host)
	is.NoErr(err)
	rules, known := plan.DenyWrite()

	// This outlasts a tick of the file system's clock.
	time.Sleep(50 * time.Millisecond)
	is.NoErr(os.WriteFile(host.Root+"/c/d/new.lock", nil, 0o644))
	var read []string
	beforeEachRead(t, func(dir string) error { read = append(read, dir); return nil })
	is.Equal(Appeared(t.Context(), rules, []string{host.Root}, known, plan.Listings), []string{host.Root + "/c/d/new.lock"})
	is.Equal(read, []string{host.Root + "/c/d"})
	is.Equal(Appeared(t.Context(), rules, []string{host.Root}, known, nil), []string{host.Root + "/c/d/new.lock"})
}
