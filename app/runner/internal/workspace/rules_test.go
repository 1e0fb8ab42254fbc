//go:build unix

package workspace_test

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestFind(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "mkdir -p src/deep ~/notes; ln -s project/src ../link; git init -q ~; mkdir -p ../fake/.git")
	is.Equal(must(workspace.Find(p.top+"/link/deep", p.home)), workspace.Location{Root: p.root, Subdir: "src/deep", IsRepo: true})
	is.Equal(must(workspace.Find(p.home+"/notes", p.home)), workspace.Location{Root: p.home + "/notes"})
	is.Equal(must(workspace.Find(p.top+"/fake", "")), workspace.Location{Root: p.top + "/fake"})
	for _, dir := range []string{"/", p.home, p.top, p.top + "/missing", p.root + "/old.txt"} {
		_, err := workspace.Find(dir, p.home)
		is.True(errorMentions(err, dir, "--repo"))
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "git branch a/b; touch ~/.parallel-cc/config.hcl; ln -s ~/.parallel-cc ../alias")
	refused := func(p *project, opts workspace.Options, why string) {
		t.Helper()
		opts = p.options(opts)
		is.True(errorMentions(workspace.New(opts).Check(t.Context()), why))
		_, err := workspace.New(opts).Prepare(t.Context(), true)
		is.True(errorMentions(err, why))
		_, err = workspace.Reopen(opts.RunDir, nil)
		is.True(errors.Is(err, fs.ErrNotExist))
	}
	for _, name := range []string{"main", "a", "a/b/c"} {
		refused(p, workspace.Options{Branch: name}, "already exists")
	}
	for _, name := range []string{"-x", "a b", "a..b", "HEAD", "x\ny", "x\x00", "@{-1}", strings.Repeat("x", 300)} {
		refused(p, workspace.Options{Branch: name}, "not a valid")
	}
	for _, path := range []string{"~/.parallel-cc", "~/.parallel-cc/*.hcl", "../alias"} {
		refused(p, workspace.Options{Rules: policy.Filesystem{AllowWrite: p.rules(path)}}, "no sandbox may write")
	}
	refused(p, workspace.Options{Rules: policy.Filesystem{AllowWrite: p.rules("~"), AllowRead: p.rules("~/.parallel-cc")}}, "no sandbox may write")
	plain := newFolder(t)
	refused(plain, workspace.Options{Branch: "auto"}, "git init")
	plain.sh("git init -q")
	refused(plain, workspace.Options{Branch: "main"}, "already exists")

	p.sh("ln -s /nowhere/else .remoteignore")
	for why, opts := range map[string]workspace.Options{
		"whole workspace": {Rules: policy.Filesystem{DenyRead: p.rules(".")}},
		"must stay":       {},
	} {
		opts = p.options(opts)
		_, err := workspace.New(opts).Prepare(t.Context(), false)
		is.True(errorMentions(err, why))
		is.Equal(len(must(os.ReadDir(opts.RunDir))), 0)
	}
}

func TestPrepareAgainForTheNextProvider(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "echo x >dirty")
	var notices []string
	opts := p.options(workspace.Options{Branch: "work", Notify: func(line string) { notices = append(notices, line) }})
	w := workspace.New(opts)
	for _, local := range []bool{true, false} {
		is.NoErr(must(w.Prepare(t.Context(), local)).Release(t.Context()))
	}
	checkout := must(w.Prepare(t.Context(), true))
	p.shIn(checkout.Files().Workspace, "echo x >a")
	is.Equal(must(checkout.Collect(t.Context(), nil)).Branch, "work")
	is.Equal(len(notices), 1)
}

func TestRulesBecomePaths(t *testing.T) {
	t.Parallel()
	const state = "/home/.parallel-cc"
	type rules struct{ allowWrite, denyWrite, denyRead, allowRead string }
	for _, c := range []struct {
		name, setup                          string
		rules                                rules
		writable, readable, readOnly, hidden string
		notice                               string
	}{
		{name: "stores", setup: "mkdir -p ~/.ssh ~/.config/gh ../xdg/gh ../claude ../kept; touch ~/.netrc; ln -s ../kept ~/.aws",
			hidden: "/claude /home/.config/gh /home/.netrc " + state + " /home/.ssh /kept /xdg/gh"},
		{name: "reopened", setup: "mkdir ~/.ssh ~/.aws ~/.kube; touch ~/.ssh/known_hosts", rules: rules{allowRead: "~/.ssh/known_hosts ~/.aws src", allowWrite: "~/.kube"},
			writable: "/home/.kube", readable: "/home/.aws /home/.ssh/known_hosts", hidden: state + " /home/.ssh"},
		{name: "globs", setup: "mkdir -p 'app/[id]' app/i a/b; touch a/b/.env .env 'app/[id]/x.key'; ln -s ../.. a/up",
			rules:    rules{denyWrite: "app/[id]", denyRead: "**/.env absent app/[id]/*.key"},
			readOnly: "app/[id] app/i", hidden: state + " .env a/b/.env app/[id]/x.key"},
		{name: "nested", setup: "mkdir -p ../out/a/b", rules: rules{allowWrite: "../out ../out/a src", denyWrite: "../out/a ../out/a/b ~", denyRead: "src src/main.txt"},
			writable: "/out", readOnly: "/out/a", hidden: state + " src", notice: "has no effect"},
		{name: "a deny above", rules: rules{denyRead: ".. ../home", denyWrite: ".."}, readOnly: "/project", hidden: "TOP", notice: "git settings do not apply"},
		{name: "deny and allow_write", setup: "mkdir ../out", rules: rules{allowWrite: "../out", denyRead: "../out"}, hidden: state + " /out", notice: "add allow_read"},
		{name: "an absent grant", rules: rules{allowWrite: "../later build"}, hidden: state, notice: "later has no effect"},
		{name: "a steered grant", setup: "ln -s ~ build", rules: rules{allowWrite: "build"}, hidden: state, notice: "does not follow"},
	} {
		t.Run(c.name, func(t *testing.T) {
			is := is.New(t)
			p := newFolder(t)
			p.sh(starterFiles + "\n" + c.setup)
			p.environ = append(p.environ, "XDG_CONFIG_HOME="+p.top+"/xdg", "CLAUDE_CONFIG_DIR="+p.top+"/claude", "HISTFILE=/dev/null", "GNUPGHOME="+p.home)
			list := func(text string) []policy.PathRule { return p.rules(strings.Fields(text)...) }
			j := p.start(inPlace(), workspace.Options{Rules: policy.Filesystem{AllowWrite: list(c.rules.allowWrite),
				DenyWrite: list(c.rules.denyWrite), DenyRead: list(c.rules.denyRead), AllowRead: list(c.rules.allowRead)}})
			is.Equal(p.short(j.Files().Writable), c.writable)
			is.Equal(p.short(j.Files().Readable), c.readable)
			is.Equal(j.readOnly(), c.readOnly)
			is.Equal(p.short(j.Files().Hidden), strings.ReplaceAll(c.hidden, "TOP", p.top))
			is.Equal(len(j.notices) > 0, c.notice != "")
			is.True(c.notice == "" || mentions(j.notices, c.notice))
		})
	}
}

func TestRulesCoverTheOriginalAndTheCopy(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "mkdir .vscode; touch .vscode/a; git add .; git commit -qm editor; rm gone.txt; touch .env")
	opts := workspace.Options{
		Rules: policy.Filesystem{AllowWrite: p.rules("src"), DenyWrite: p.rules("tool.sh"), DenyRead: p.rules("*.txt", ".env")}}
	j := p.start(localCopy(), opts)
	const inCopy = "/home/.parallel-cc/runs/r1/copy"
	is.Equal(p.short([]string{j.Files().Workspace}), inCopy)
	is.Equal(p.short(j.Files().Writable), "")
	is.Equal(p.short(j.Files().Readable), ".git/objects")
	is.Equal(j.readOnly(), inCopy+"/tool.sh")
	is.Equal(p.short(j.Files().Hidden), "/home/.parallel-cc "+inCopy+"/gone.txt "+inCopy+"/old.txt /project")

	j = p.start(localCopy(), workspace.Options{Rules: policy.Filesystem{AllowWrite: p.rules("..")}})
	is.Equal(j.readOnly(), "/home/.gitconfig /project")

	is.Equal(p.start(localCopy(), workspace.Options{Rules: policy.Filesystem{DenyWrite: p.rules("~")}}).readOnly(), "")
	j = p.start(localCopy(), workspace.Options{Rules: policy.Filesystem{DenyWrite: p.rules("..")}})
	is.Equal(j.Files().ReadOnly, []string{j.Files().Workspace})
}

// mask hides the run's hidden files in the way that a real sandbox does.
func (j *job) mask() {
	j.box.wrap = []string{"bwrap", "--dev-bind", "/", "/"}
	for _, path := range j.Files().Hidden {
		if !policy.Within(path, j.Files().Workspace) {
			continue
		}
		if must(os.Stat(path)).IsDir() {
			j.box.wrap = append(j.box.wrap, "--tmpfs", path)
		} else {
			j.box.wrap = append(j.box.wrap, "--ro-bind", "/dev/null", path)
		}
	}
}

func TestHiddenFilesAreNeverCommittedAsGone(t *testing.T) {
	need(t, "bwrap", "--dev-bind", "/", "/", "true")
	each(t, []mode{inPlace(), localCopy()}, func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, addSubmodules+"; git tag before; echo secret >'a [b].key'; git update-index --skip-worktree gone.txt")
		j := p.start(m, workspace.Options{Track: true, Rules: policy.Filesystem{DenyRead: p.rules("src", "*.txt", "*.key", "deps/lib/file")}})
		is.True(mentions(j.notices, "history", "old.txt, src/main.txt"))
		j.mask()
		is.Equal(j.sh("test ! -s old.txt; git status --porcelain; echo x >a; git add -A; git commit -qam all"), "")
		if m.branch != "" {
			j.sh("git update-index --force-remove src/main.txt; git commit -qm forced")
		}
		out := j.reopen().finish()
		is.Equal(out.ChangedFiles, []string{"a"})
		is.Equal(p.sh("git log --format= --name-only before.."+cmp.Or(out.Branch, "main")), "a")
		is.Equal(p.sh("git ls-files -t --recurse-submodules | grep ^S"), "S gone.txt")
	})
}

func TestMarksLastUntilTheLastRunEnds(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "touch .git/index.lock")
	opts := workspace.Options{Rules: policy.Filesystem{DenyRead: p.rules("old.txt")}}
	time.AfterFunc(200*time.Millisecond, func() { os.Remove(p.root + "/.git/index.lock") })
	first, second := p.start(inPlace(), opts), p.start(inPlace(), opts)
	first.finish()
	is.Equal(p.sh("git ls-files -t old.txt"), "S old.txt")
	second.finish()
	second.finish()
	is.Equal(p.sh("git ls-files -t old.txt"), "H old.txt")
}

func TestALinkCannotSmuggleAFileInAsIgnoreRules(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "echo SECRET >../private; git config core.excludesFile rules; ln -s ../private rules; ln -sf ../../../private .git/info/exclude")
	const inside = "cat ~/.config/git/ignore || true"
	is.Equal(p.start(inPlace(), workspace.Options{Track: true}).sh(inside), "")
	p.sh("git config core.excludesFile ../private")
	is.Equal(strings.TrimSpace(p.start(inPlace(), workspace.Options{}).sh(inside)), "SECRET")
}
