package gitstore

import (
	"context"
	"io"
	"slices"
	"strings"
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
// The number of git processes does not depend on the number of commits.
func (v *Store) Replay(ctx context.Context, r Replay, tips []string) ([]string, error) {
	if r.From == r.Onto && len(r.Keep) == 0 && v.settings.LFSDir == "" {
		return tips, nil
	}
	commits, err := v.commitsBetween(ctx, tips, append(slices.Clip(r.Known), r.From))
	if err != nil {
		return nil, err
	}
	trees, err := v.replayTrees(ctx, r, commits)
	if err != nil {
		return nil, err
	}

	// became has an ID, or a mark of the script, for each commit that does not stay as it is.
	became := map[string]string{r.From: r.Onto}
	home := func(id string) string {
		if other, ok := became[id]; ok {
			return other
		}
		return id
	}
	var script importScript
	for i, c := range commits {
		var parents []string
		for _, parent := range c.parents {
			parents = append(parents, home(parent))
		}
		// The sandbox's only root stood for the user's commit, and so does an amended one.
		if len(parents) == 0 && r.From != r.Onto {
			parents = []string{r.Onto}
		}
		parents = slices.DeleteFunc(parents, func(id string) bool { return id == "" })
		if trees[i] != c.tree || !slices.Equal(parents, c.parents) {
			became[c.id] = script.commit(c.headers, c.message, parents...)
			script.setTree(trees[i])
		}
	}

	replayed := make([]string, len(tips))
	var marked []int
	for i, tip := range tips {
		if replayed[i] = home(tip); strings.HasPrefix(replayed[i], ":") {
			script.askID(replayed[i])
			marked = append(marked, i)
		}
	}
	ids, err := v.runImport(ctx, &script)
	if err != nil {
		return nil, err
	}
	for n, i := range marked {
		replayed[i] = ids[n]
	}
	return replayed, nil
}

// commit is what a replay keeps of one. Other headers, such as a signature,
// would not hold for the new commit.
type commit struct {
	id, tree string
	parents  []string
	// headers are the lines for author, committer and encoding.
	headers []string
	message string
}

// commitsBetween returns the commits that tips reach and known do not, parents first.
func (v *Store) commitsBetween(ctx context.Context, tips, known []string) ([]commit, error) {
	out, err := v.git.Output(ctx, revList(tips, known...), "rev-list", "--ignore-missing", "--topo-order", "--reverse", "--stdin")
	if err != nil {
		return nil, err
	}
	var commits []commit
	err = v.eachObject(ctx, strings.Fields(out), func(id string, content io.Reader) error {
		text, err := io.ReadAll(content)
		commits = append(commits, parseCommit(id, string(text)))
		return err
	})
	return commits, err
}

func parseCommit(id, text string) commit {
	header, message, _ := strings.Cut(text, "\n\n")
	c := commit{id: id, message: message}
	// As for git, the first of a header counts, and a parent only in its place after the tree.
	first := map[string]string{}
	for line := range strings.SplitSeq(header, "\n") {
		key, value, _ := strings.Cut(line, " ")
		if key == "parent" && len(first) == 1 {
			c.parents = append(c.parents, value)
		} else if _, seen := first[key]; !seen {
			first[key] = value
		}
	}
	c.tree = first["tree"]
	for _, key := range []string{"author", "committer", "encoding"} {
		if value, ok := first[key]; ok {
			c.headers = append(c.headers, key+" "+value)
		}
	}
	return c
}
