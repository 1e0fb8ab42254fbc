package vault

import (
	"context"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/pathset"
)

// Replay says how a sandbox's commits become the user's.
type Replay struct {
	// From is the commit at which the sandbox started, and Onto is the user's
	// that it stands for. They differ when the sandbox had no history.
	From, Onto string
	// Known are further commits that the user already has.
	Known []string
	// Keep are the paths that every commit has as Onto has them.
	Keep []string
}

// Replay returns the user's commit for each of the sandbox's tips, with the same
// authors, dates, messages and merges. A commit that needs no change keeps its ID.
func (v *Vault) Replay(ctx context.Context, r Replay, tips []string) ([]string, error) {
	if r.From == r.Onto && len(r.Keep) == 0 && v.settings.LFSDir == "" {
		return tips, nil
	}
	out, err := v.git.Output(ctx, revList(tips, append(r.Known, r.From)...), "rev-list", "--ignore-missing", "--topo-order", "--reverse", "--stdin")
	if err != nil {
		return nil, err
	}
	became := map[string]string{r.From: r.Onto}
	home := func(id string) string {
		if other, ok := became[id]; ok {
			return other
		}
		return id
	}
	keep := pathset.Of(r.Keep...)
	for commit := range strings.FieldsSeq(out) {
		changes, err := v.Diff(ctx, r.From, commit)
		if err != nil {
			return nil, err
		}
		tree, err := v.Edit(ctx, r.Onto, Without(changes, func(e Entry) bool { return keep.Touches(e.Path) }))
		if err != nil {
			return nil, err
		}
		if became[commit], err = v.rewrite(ctx, commit, tree, r, home); err != nil {
			return nil, err
		}
	}
	replayed := make([]string, len(tips))
	for i, tip := range tips {
		replayed[i] = home(tip)
	}
	return replayed, nil
}

func (v *Vault) rewrite(ctx context.Context, commit, tree string, r Replay, home func(string) string) (string, error) {
	text, err := v.git.Output(ctx, "", "cat-file", "commit", commit)
	if err != nil {
		return "", err
	}
	header, message, _ := strings.Cut(text, "\n\n")
	var parents, rest []string
	for line := range strings.SplitSeq(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "parent":
			parents = append(parents, home(value))
		case "author", "committer", "encoding":
			rest = append(rest, line)
		}
	}
	// The sandbox's only root stood for the user's commit, and so does an amended one.
	if len(parents) == 0 && r.From != r.Onto {
		parents = []string{r.Onto}
	}
	parents = slices.DeleteFunc(parents, func(id string) bool { return id == "" })
	start := strings.Join(append([]string{"tree " + tree}, parents...), "\nparent ") + "\n"
	if strings.HasPrefix(text, start+"author ") {
		return commit, nil
	}
	// Other headers, such as a signature, would not hold for the new commit.
	return v.git.Line(ctx, start+strings.Join(rest, "\n")+"\n\n"+message, "hash-object", "-t", "commit", "-w", "--stdin")
}
