package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/access"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// mask is the hidden part of the folder in which a local sandbox works.
type mask struct {
	Hidden []string `json:"hidden,omitempty"`
	// Open are paths that a rule reopens.
	Open []string `json:"open,omitempty"`
}

func maskOf(plan *access.Plan, dir string) mask {
	hidden, open := plan.Reading()
	m := mask{Hidden: pathset.Below(dir, hidden)}
	m.Open = pathset.Select(pathset.Below(dir, open), pathset.Of(m.Hidden...).Covers)
	return m
}

// covers returns a test for hidden paths, in which the nearest rule wins.
func (m mask) covers() func(path string) bool {
	hides := map[string]bool{}
	for _, path := range m.Open {
		hides[path] = false
	}
	for _, path := range m.Hidden {
		hides[path] = true
	}
	return func(file string) bool {
		for ; file != "."; file = path.Dir(file) {
			if hide, ruled := hides[file]; ruled {
				return hide
			}
		}
		return false
	}
}

func (m mask) skip() gitstore.Skip {
	covers := m.covers()
	return func(path string, _ bool) bool { return covers(path) }
}

// within returns the mask as a repository in the workspace dir sees it.
func (m mask) within(dir string, r repo.Repo) mask {
	rebase := func(paths []string) []string {
		var absolute []string
		for _, path := range paths {
			absolute = append(absolute, filepath.Join(dir, path))
		}
		return pathset.Below(r.Root, absolute)
	}
	return mask{Hidden: rebase(m.Hidden), Open: rebase(m.Open)}
}

// claim lists the index entries that one run needs git to pass over. They stay
// marked until the last run that claims them is released.
type claim struct {
	Paths []string `json:"paths"`
}

// skipHiddenAndSave keeps git in a local sandbox from taking hidden files for
// emptied, deleted or new ones, and completes the state on disk.
func (p *preparation) skipHiddenAndSave(ctx context.Context) error {
	if len(p.Mask.Hidden) == 0 {
		return p.save()
	}
	trees := p.Watch.Trees
	if !p.inPlace() {
		trees = []string{p.workDir()}
		for _, path := range p.Submodules {
			trees = append(trees, filepath.Join(p.workDir(), path))
		}
	}
	var marked []repo.Repo
	for _, tree := range trees {
		r := repo.Open(tree)
		p.setup.ignore += p.Mask.within(p.workDir(), r).ignoreRules()
		facts, err := p.indexFacts(ctx, r)
		if err != nil {
			return err
		}
		if len(facts.Hidden) > 0 {
			marked = append(marked, r)
			p.notify("hidden, but tracked by git, so history still holds the content: " + pathset.Show(facts.Hidden...))
		}
	}
	if len(marked) > 0 {
		// In a sparse checkout, git would take the mark off a file that seems to be there.
		p.setup.config = append(p.setup.config, repo.Setting{Key: "sparse.expectfilesoutsideofpatterns", Value: "true"})
	}
	if p.inPlace() {
		p.Marked = marked
	}
	// The notes come first, so that any later command can undo the marks.
	err := errors.Join(p.save(), p.noteMarks())
	for _, r := range marked {
		if err == nil {
			err = p.setSkipWorktree(ctx, r)
		}
	}
	return err
}

func (m mask) ignoreRules() string {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	open := pathset.Of(m.Open...)
	var rules strings.Builder
	for _, path := range m.Hidden {
		// A folder with something reopened in it shows just that, which git may see.
		if open.Covers(path) || !open.Touches(path) {
			rules.WriteString("/" + escape.Replace(path) + "\n")
		}
	}
	return rules.String()
}

func (c *Checkout) setSkipWorktree(ctx context.Context, r repo.Repo) error {
	mark := func(claimed []string, ownFile string) error {
		entries, skipped, err := c.listIndex(ctx, r)
		if err != nil {
			return err
		}
		// A mark that no run claims is the user's own, and must outlast this run.
		theirs, ours := pathset.Of(skipped...), pathset.Of(claimed...)
		paths := pathset.Select(trackedHidden(entries, c.Mask.within(c.workDir(), r)), func(path string) bool {
			return ours.Covers(path) || !theirs.Covers(path)
		})
		if ownFile != "" {
			if err := safefs.Save(ownFile, claim{Paths: paths}); err != nil {
				return err
			}
		}
		return c.opened.SetSkipped(ctx, r, paths, true)
	}
	if !c.inPlace() {
		return mark(nil, "")
	}
	return c.withClaims(ctx, r, mark)
}

// clearSkipWorktree takes back the marks in the user's repositories.
func (c *Checkout) clearSkipWorktree(ctx context.Context) error {
	var err error
	for _, r := range c.Marked {
		err = errors.Join(err, c.withClaims(ctx, r, func(claimed []string, ownFile string) error {
			own, err := safefs.Load[claim](ownFile)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			_, skipped, listErr := c.listIndex(ctx, r)
			if err := cmp.Or(err, listErr); err != nil {
				return err
			}
			ours, needed := pathset.Of(own.Paths...), pathset.Of(claimed...)
			paths := pathset.Select(skipped, func(path string) bool { return ours.Covers(path) && !needed.Covers(path) })
			if err := c.opened.SetSkipped(ctx, r, paths, false); err != nil {
				return err
			}
			return os.Remove(ownFile)
		}))
	}
	if err != nil || len(c.Marked) == 0 {
		return err
	}
	return os.RemoveAll(c.marksNote())
}

// withClaims calls do, under a lock, with the paths that other runs claim and the file for this run's claim.
func (c *Checkout) withClaims(ctx context.Context, r repo.Repo, do func(claimed []string, ownFile string) error) error {
	dir := sharedPath(c.StateDir, "hidden", r.GitDir)
	ownFile := filepath.Join(dir, string(c.Run)+".json")
	return withLock(ctx, filepath.Join(dir, "lock"), func() error {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		var claimed []string
		for _, entry := range entries {
			if file := filepath.Join(dir, entry.Name()); file != ownFile && filepath.Ext(file) == ".json" {
				other, err := safefs.Load[claim](file)
				if err != nil {
					return advice.Wrap(err, "cannot tell which hidden files another run has marked", "Remove "+file+", then check `git ls-files -t` for lines that start with S.")
				}
				claimed = append(claimed, other.Paths...)
			}
		}
		return do(claimed, ownFile)
	})
}
