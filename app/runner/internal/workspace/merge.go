package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/deliver"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// mergeIntoFolder merges a remote run's changes into the user's folder.
func (c *Checkout) mergeIntoFolder(ctx context.Context, out *run.Outcome) error {
	if c.Result.Tree == "" {
		return nil
	}
	v, err := c.openStore()
	if err != nil {
		return err
	}
	changes, err := v.Diff(ctx, c.Base, c.Result.Tree)
	if err != nil {
		return err
	}
	withheld := pathset.Of(c.Result.Withheld...)
	tree, err := v.Edit(ctx, c.Base, gitstore.Without(changes, func(e gitstore.Entry) bool { return withheld.Covers(e.Path) }))
	if err != nil {
		return err
	}
	if c.leaveFolder && tree != cmp.Or(c.Delivered, c.Base) {
		out.Undelivered = advice.New("the work is stored, and not in your folder yet", c.howToGet())
		return nil
	}
	_, conflicts, err := c.merge(ctx, v, tree)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 {
		out.Undelivered = c.conflictError(conflicts)
		return nil
	}
	switch kept := "not put into your folder unasked: " + pathset.Show(c.Result.Withheld...); {
	case len(c.Result.Withheld) == 0:
	case out.Branch == "" || len(c.Result.OffBranch)+len(c.Result.Unencrypted) > 0:
		out.Undelivered = advice.New(kept, c.howToGet())
	default:
		out.Warnings = append(out.Warnings, "on the branch "+out.Branch+", and "+kept)
	}
	c.Delivered = tree
	return c.save()
}

func (c *Checkout) howToGet() string {
	return fmt.Sprintf("See the changes with `parallel-cc diff %[1]s`, and take them with `parallel-cc apply %[1]s` or `parallel-cc download %[1]s --output DIR`.", c.Run)
}

func (c *Checkout) conflictError(paths []string) error {
	hint := fmt.Sprintf("To merge by hand, get the run's files with `parallel-cc download %[1]s --output DIR`, or its patch with `parallel-cc diff %[1]s`", c.Run)
	if len(c.Published) > 0 && c.OnBranch {
		hint += ", or commit your changes and run `git merge " + strings.TrimPrefix(c.Published[0].Name, heads) + "`"
	}
	return advice.New("nothing in your folder was changed, as the run's work conflicts with yours in "+pathset.Show(paths...), hint+".")
}

// merge brings what tree adds to the delivered work into the user's folder, or changes nothing.
func (c *Checkout) merge(ctx context.Context, v *gitstore.Store, tree string) (changed, conflicts []string, err error) {
	base := cmp.Or(c.Delivered, c.Base)
	theirs, err := v.Diff(ctx, base, tree)
	if err := cmp.Or(err, c.deliveries().undoVersion1(ctx, c.dir)); err != nil || len(theirs) == 0 {
		return nil, nil, err
	}
	err = c.deliveries().withJournal(ctx, c.Repo.Root, func(journal deliver.Journal) error {
		root, err := os.OpenRoot(c.Repo.Root)
		if err != nil {
			return err
		}
		defer root.Close()
		// The look comes before the read, so that an edit in between is noticed.
		seen := stampsOf(root, theirs)
		ours, err := v.Overlay(ctx, base, c.Repo.Root, slices.Sorted(maps.Keys(seen)))
		if err != nil {
			return err
		}
		var merged string
		if merged, conflicts, err = v.Merge(ctx, base, ours, tree); err != nil || len(conflicts) > 0 {
			return err
		}
		changes, err := v.Diff(ctx, ours, merged)
		if err != nil {
			return err
		}
		source, err := v.Export(ctx, ours, merged)
		defer os.RemoveAll(source)
		if err != nil {
			return err
		}
		err = journal.Apply(ctx, root, source, asSeen(changes, seen))
		if blocked, ok := errors.AsType[*deliver.InTheWayError](err); ok && !journal.Pending() {
			conflicts = []string{blocked.Path}
			return nil
		}
		changed = pathset.Sorted(gitstore.Paths(changes))
		return err
	})
	return changed, conflicts, err
}

// stampsOf returns the state of each changed path in root.
func stampsOf(root *os.Root, changes []gitstore.Entry) map[string]safefs.Stamp {
	seen, removed := map[string]safefs.Stamp{}, map[string]safefs.Stamp{}
	for _, e := range changes {
		if seen[e.Path] = deliver.StampOf(root, e.Path); e.Removed() {
			removed[strings.ToLower(e.Path)] = seen[e.Path]
		}
	}
	// Where case is ignored, a file that is renamed in case alone seems to be there under its new name.
	for _, e := range changes {
		if !e.Removed() && seen[e.Path].Exists() && removed[strings.ToLower(e.Path)] == seen[e.Path] {
			delete(seen, e.Path)
		}
	}
	return seen
}

// asSeen pairs each change with the file that it was worked out for.
func asSeen(entries []gitstore.Entry, seen map[string]safefs.Stamp) []deliver.Change {
	var changes []deliver.Change
	for _, e := range gitstore.Without(entries, gitstore.Entry.Gitlink) {
		changes = append(changes, deliver.Change{Path: e.Path, Remove: e.Removed(), Seen: seen[e.Path]})
	}
	return changes
}
