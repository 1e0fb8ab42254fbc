package gitstore

import (
	"context"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
)

// IgnoredIn returns the untracked files and folders of a repository that an ignore rule names.
func (v *Store) IgnoredIn(ctx context.Context, r repo.Repo) (ignored []string, err error) {
	index, err := v.Adopt(r)
	if err != nil {
		return nil, err
	}
	defer index.Close()
	candidates, err := index.Ignored(ctx)
	if err != nil || len(candidates) == 0 {
		return nil, err
	}
	// git also lists a folder that no rule names, if all that is in it just now is ignored.
	// The "./" keeps it from reading a name that starts with a colon as a pattern.
	for i, path := range candidates {
		candidates[i] = "./" + path
	}
	out, err := index.git.Output(ctx, git.Join(candidates), "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !git.Ended(err, 1) {
		return nil, err
	}
	for _, path := range git.Split(out) {
		ignored = append(ignored, strings.TrimPrefix(path, "./"))
	}
	return ignored, nil
}

// MatchingThrough is MatchingIn, and also looks into the given submodules.
func (v *Store) MatchingThrough(ctx context.Context, dir, rules string, submodules []string) ([]string, error) {
	if rules == "" {
		return nil, nil
	}
	index := v.index(v.Temp(), dir)
	defer index.Close()
	var markers []Entry
	for _, path := range submodules {
		markers = append(markers, v.markerIn(path))
	}
	if err := index.Update(ctx, markers); err != nil {
		return nil, err
	}
	return index.matching(ctx, rules, "--others", "--directory")
}

// markerIn returns an entry that makes git look into a nested repository, as it does once the index has any path in it.
func (v *Store) markerIn(dir string) Entry {
	return Entry{Mode: modeFile, ID: v.emptyTree(), Path: dir + "/.parallel-cc-marker"}
}
