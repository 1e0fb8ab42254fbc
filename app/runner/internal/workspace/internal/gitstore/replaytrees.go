package gitstore

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
)

// treeStep makes the tree of one replayed commit from the tree before it in the list.
type treeStep struct {
	// fresh says to start from Onto instead, with all that has changed since From.
	fresh bool
	// newAttributes says that a .gitattributes changed. Such a step is fresh.
	newAttributes bool
	changes       []Entry
	// restored are files that are again as the user committed them, and so are never moved to LFS.
	restored []Entry
	// lfs has the paths that belong in LFS in this tree.
	lfs map[string]bool
}

// replayTrees returns, for each commit, Onto with the changes that lead from From to that commit.
func (v *Store) replayTrees(ctx context.Context, r Replay, commits []commit) ([]string, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	diffs, err := v.diffChain(ctx, r.From, commits)
	if err != nil {
		return nil, err
	}
	gap, err := v.Diff(ctx, r.From, r.Onto)
	if err != nil {
		return nil, err
	}
	steps := planSteps(diffs, gap, pathset.Of(r.Keep...), v.settings.LFSDir != "")
	pointers, err := v.moveToLFS(ctx, r.Onto, steps)
	if err != nil {
		return nil, err
	}

	// fast-import makes trees only for commits, so each gets one that nothing uses.
	var script importScript
	var parents []string
	for _, step := range steps {
		if step.fresh {
			parents = slices.DeleteFunc([]string{r.Onto}, func(id string) bool { return id == "" })
		}
		mark := script.commit([]string{"committer replay <replay> 0 +0000"}, "", parents...)
		// Removals come first, as a file may take the place of a folder, or the reverse.
		for _, removals := range []bool{true, false} {
			for i, e := range slices.Concat(step.changes, step.restored) {
				switch pointer := pointers[e.ID]; {
				case e.Removed() != removals:
				case pointer != "" && step.lfs[e.Path] && e.Regular() && i < len(step.changes):
					script.write(e, pointer)
				default:
					script.update(e)
				}
			}
		}
		script.askTree(mark)
		parents = []string{mark}
	}
	return v.runImport(ctx, &script)
}

// diffChain returns how each commit differs from the one before it in the list, and the first from from.
func (v *Store) diffChain(ctx context.Context, from string, commits []commit) ([][]change, error) {
	previous, err := v.TreeOf(ctx, from)
	if err != nil {
		return nil, err
	}
	pairs := make([]string, len(commits))
	for i, c := range commits {
		pairs[i], previous = previous+" "+c.tree+"\n", c.tree
	}
	out, err := v.git.Output(ctx, strings.Join(pairs, ""), "diff-tree", "-r", "-z", "--ignore-submodules=none", "--stdin")
	if err != nil {
		return nil, err
	}
	diffs := make([][]change, len(commits))
	for i, pair := range pairs {
		// git repeats each pair before its changes, and passes over one that it cannot read.
		rest, ok := strings.CutPrefix(out, pair)
		if !ok {
			return nil, unexpected("diff-tree", out)
		}
		if diffs[i], out, err = cutChanges(rest); err != nil {
			return nil, err
		}
	}
	return diffs, nil
}

// planSteps turns the sandbox's changes into the user's. gap leads from From to Onto.
func planSteps(diffs [][]change, gap []Entry, keep pathset.Set, usesLFS bool) []treeStep {
	inGap, notInOnto := pathset.Of(Paths(gap)...), map[string]bool{}
	for _, e := range gap {
		notInOnto[e.Path] = e.Removed()
	}
	// original has each file as From has it, and changed those that differ from that now.
	original, changed := map[string]Entry{}, map[string]Entry{}
	steps := make([]treeStep, len(diffs))
	for i, diff := range diffs {
		step := treeStep{fresh: i == 0}
		for _, c := range diff {
			e := c.new
			if keep.Touches(e.Path) {
				continue
			}
			if _, seen := original[e.Path]; !seen {
				original[e.Path] = c.old
			}
			restored := e == original[e.Path]
			if restored {
				delete(changed, e.Path)
				step.restored = append(step.restored, e)
			} else {
				changed[e.Path] = e
				step.changes = append(step.changes, e)
			}
			step.newAttributes = step.newAttributes || usesLFS && strings.EqualFold(path.Base(e.Path), ".gitattributes")
			// Where From and Onto differ, only Onto knows what belongs in the place that this frees.
			step.fresh = step.fresh || step.newAttributes || (restored || e.Removed()) && inGap.Touches(e.Path)
		}
		if step.fresh {
			// Removing a file that Onto lacks could remove a folder of that name.
			step.restored, step.changes = nil, Without(slices.Collect(maps.Values(changed)), func(e Entry) bool { return e.Removed() && notInOnto[e.Path] })
		}
		steps[i] = step
	}
	return steps
}

// moveToLFS fills in the lfs of each step, and stores the content of such files
// among the LFS objects. It returns the pointer that replaces each blob.
func (v *Store) moveToLFS(ctx context.Context, onto string, steps []treeStep) (map[string]string, error) {
	if v.settings.LFSDir == "" {
		return nil, nil
	}
	var entries []Entry
	for len(steps) > 0 {
		same := 1
		for same < len(steps) && !steps[same].newAttributes {
			same++
		}
		found, err := v.findLFS(ctx, onto, steps[:same])
		if err != nil {
			return nil, err
		}
		entries, steps = append(entries, found...), steps[same:]
	}
	if len(entries) == 0 {
		return nil, nil
	}
	files, err := v.readPointers(ctx, entries)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, file := range files {
		if file.object == "" {
			ids = append(ids, file.ID)
		}
	}
	pointers := map[string]string{}
	return pointers, v.eachObject(ctx, pathset.Sorted(ids), func(id string, content io.Reader) (err error) {
		pointers[id], err = v.storeLFS(func(w io.Writer) error { _, err := io.Copy(w, content); return err })
		return err
	})
}

// findLFS returns the changes that belong in LFS, in steps that share the attributes of the first.
func (v *Store) findLFS(ctx context.Context, onto string, steps []treeStep) ([]Entry, error) {
	index, err := v.Load(ctx, onto, "")
	if err != nil {
		return nil, err
	}
	defer index.Close()
	if err := index.Update(ctx, steps[0].changes); err != nil {
		return nil, err
	}
	lfs := map[string]bool{}
	var entries []Entry
	for i := range steps {
		steps[i].lfs = lfs
		entries = append(entries, Without(steps[i].changes, func(e Entry) bool { return !e.Regular() })...)
	}
	filters, err := index.filters(ctx, pathset.Sorted(Paths(entries)))
	if err != nil {
		return nil, err
	}
	for path, filter := range filters {
		lfs[path] = filter == "lfs"
	}
	return Without(entries, func(e Entry) bool { return !lfs[e.Path] }), nil
}
