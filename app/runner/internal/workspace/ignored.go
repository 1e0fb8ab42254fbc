package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/access"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/filecopy"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/gitstore"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/pathset"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/repo"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// This file chooses the git-ignored files that a copy gets.

// Ignored says whether a private copy gets the git-ignored files. The zero
// value copies them for a provider that runs the host's programs.
type Ignored string

// The values of Ignored.
const (
	IgnoredCopy Ignored = "copy"
	IgnoredNone Ignored = "none"
)

// includeFile lists ignored files for a local copy, as Options.Include does.
const includeFile = ".worktreeinclude"

// ignoredLimit bounds what is carried without being named by a pattern.
var ignoredLimit = filecopy.Size{Files: 500_000, Bytes: 4 << 30}

// The reasons for which an ignored file is left behind.
const (
	leftCredential = "named like credentials; --include carries them"
	leftTooBig     = "over the limit of 4 GiB or 500,000 files; --include carries them"
	leftHidden     = "hidden by deny_read"
	leftRepository = "other worktrees and repositories"
	leftLocal      = "must not leave this machine"
	leftUnreadable = "unreadable, or replaced meanwhile"
)

// ignoredFiles are the ignored files for a copy.
type ignoredFiles struct {
	// roots are the outermost paths of all that folders lists.
	roots   []string
	folders []filecopy.Folder
	// left has the paths that stay behind, by the reason.
	left map[string][]string
}

// notice names all that stays behind in one line, or is empty.
func (f ignoredFiles) notice() string {
	var parts []string
	for _, reason := range []string{leftCredential, leftTooBig, leftHidden, leftRepository, leftLocal, leftUnreadable} {
		if paths := f.left[reason]; len(paths) > 0 {
			parts = append(parts, pathset.Show(pathset.Sorted(paths)...)+" ("+reason+")")
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return "ignored files left behind: " + strings.Join(parts, "; ")
}

// copiesIgnored reports whether the copy gets ignored files that no pattern names.
func (p *preparation) copiesIgnored() bool {
	return !p.Remote && (p.opts.Ignored == IgnoredCopy || p.opts.Ignored == "" && p.can.Has(policy.CapHostTools))
}

func (p *preparation) includeRules() (string, error) {
	rules := strings.Join(p.opts.Include, "\n")
	if p.Remote {
		return rules, nil
	}
	text, err := safefs.ReadIn(p.Repo.Root, includeFile)
	if errors.Is(err, fs.ErrNotExist) {
		return rules, nil
	}
	if err != nil {
		return "", advice.Wrap(err, "cannot read "+includeFile, "Make it a file in the repository that you can read, or remove it.")
	}
	// The later pattern wins, and that should be the user's own.
	return text + "\n" + rules, nil
}

// chooseIgnored lists the ignored files to carry. Those that mustStay covers are never among them.
func (p *preparation) chooseIgnored(ctx context.Context, v *gitstore.Store, submodules []gitstore.Submodule, mustStay pathset.Set) (ignoredFiles, error) {
	files := ignoredFiles{left: map[string][]string{}}
	rules, err := p.includeRules()
	if err != nil || rules == "" && !p.copiesIgnored() {
		return files, err
	}
	ignored, matches, err := p.findIgnored(ctx, v, submodules, rules)
	if err != nil {
		return files, err
	}
	included, isIgnored := pathset.Of(matches...), pathset.Of(ignored...)
	named := pathset.Outermost(slices.Concat(pathset.Select(ignored, included.Covers), pathset.Select(matches, isIgnored.Covers)))
	if len(named) == 0 && len(p.opts.Include) > 0 {
		p.notify("--include matches no ignored file: " + pathset.Show(p.opts.Include...))
	}

	source, err := os.OpenRoot(p.Repo.Root)
	if err != nil {
		return files, err
	}
	defer source.Close()
	isNamed, refuse := pathset.Of(named...), p.refusal(mustStay)
	list := func(paths []string, limit filecopy.Size, take func(string, fs.FileInfo) bool) (trees []filecopy.Tree, err error) {
		lister := filecopy.Lister{Source: source, Limit: limit, Take: func(name string, info fs.FileInfo) bool {
			return !files.leave(refuse(name, info), name) && take(name, info)
		}}
		for _, name := range paths {
			// A pattern may name a path inside a folder that is refused as a whole.
			if p.refusesParent(source, &files, refuse, name) {
				continue
			}
			tree, err := lister.List(ctx, name)
			if err != nil {
				return nil, err
			}
			trees = append(trees, tree)
		}
		return trees, nil
	}
	trees, err := list(named, filecopy.Size{}, func(string, fs.FileInfo) bool { return true })
	if err != nil {
		return files, err
	}
	if p.copiesIgnored() {
		rest, err := list(ignored, ignoredLimit, func(name string, info fs.FileInfo) bool {
			credential := !info.IsDir() && access.LooksLikeCredential(name) && !inInstalledPackage(name)
			return !isNamed.Covers(name) && (!credential || !files.leave(leftCredential, name))
		})
		if err != nil {
			return files, err
		}
		trees = append(files.withinLimit(rest), trees...)
	}
	files.take(trees)
	return files, nil
}

// findIgnored returns the outermost ignored paths, those in submodules too, and the paths that rules match.
func (p *preparation) findIgnored(ctx context.Context, v *gitstore.Store, submodules []gitstore.Submodule, rules string) (ignored, matches []string, err error) {
	for _, sub := range append([]gitstore.Submodule{{Repo: p.Repo}}, submodules...) {
		paths, err := v.IgnoredIn(ctx, sub.Repo)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range paths {
			ignored = append(ignored, path.Join(sub.Path, name))
		}
	}
	matches, err = v.MatchingThrough(ctx, p.Repo.Root, rules, p.Submodules)
	return ignored, matches, err
}

// refusal returns a function that says why not even a pattern can carry a path, or returns "".
func (p *preparation) refusal(mustStay pathset.Set) func(string, fs.FileInfo) string {
	_, open := p.plan.Reading()
	reopened := pathset.Of(pathset.Below(p.Repo.Root, open)...)
	return func(name string, info fs.FileInfo) string {
		absolute := filepath.Join(p.Repo.Root, name)
		switch {
		case absolute == p.StateDir || p.plan.Hides(absolute) && (!info.IsDir() || !reopened.Touches(name)):
			return leftHidden
		case mustStay.Covers(name):
			return leftLocal
		case strings.EqualFold(info.Name(), ".git") || info.IsDir() && isLinkedWorktree(absolute):
			// A repository's settings may hold tokens, and a worktree is a whole second checkout.
			return leftRepository
		}
		return ""
	}
}

func (p *preparation) refusesParent(source *os.Root, files *ignoredFiles, refuse func(string, fs.FileInfo) string, name string) bool {
	for parent := range pathset.Parents(name) {
		if info, err := source.Lstat(parent); err != nil || !info.IsDir() || files.leave(refuse(parent, info), parent) {
			return true
		}
	}
	return false
}

func isLinkedWorktree(dir string) bool {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || info.IsDir() {
		return false
	}
	r := repo.Open(dir)
	return r.GitDir != r.CommonDir
}

// inInstalledPackage reports whether a path lies inside a package that was downloaded. Such
// files are published ones whatever their names, and some are needed, as certifi's cacert.pem is.
func inInstalledPackage(name string) bool {
	parts := strings.Split(name, "/")
	return slices.ContainsFunc(parts[:max(len(parts)-2, 0)], func(dir string) bool {
		return dir == "node_modules" || dir == "site-packages" || dir == "gems"
	})
}

// leave notes a path as left behind, unless there is no reason. It reports whether there was one.
func (f *ignoredFiles) leave(reason, name string) bool {
	if reason != "" {
		f.left[reason] = append(f.left[reason], name)
	}
	return reason != ""
}

// withinLimit leaves the largest trees behind, each as a whole, until the rest fit.
func (f *ignoredFiles) withinLimit(trees []filecopy.Tree) (kept []filecopy.Tree) {
	slices.SortStableFunc(trees, func(a, b filecopy.Tree) int { return cmp.Compare(a.Size.Bytes, b.Size.Bytes) })
	var total filecopy.Size
	for _, tree := range trees {
		if sum := total.Plus(tree.Size); sum.Exceeds(ignoredLimit) {
			f.leave(leftTooBig, tree.Path)
		} else {
			kept, total = append(kept, tree), sum
		}
	}
	return kept
}

func (f *ignoredFiles) take(trees []filecopy.Tree) {
	for _, tree := range trees {
		f.left[leftUnreadable] = append(f.left[leftUnreadable], tree.Unreadable...)
		if len(tree.Folders) > 0 {
			f.roots, f.folders = append(f.roots, tree.Path), append(f.folders, tree.Folders...)
		}
	}
	f.roots = pathset.Outermost(f.roots)
}
