//go:build unix

package workspace_test

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// withCipher commits old.enc under a filter that is not marked as required.
const withCipher = `git config filter.cipher.clean 'tr A-Z N-ZA-M'; git config filter.cipher.smudge 'tr A-Z N-ZA-M'
	echo '*.enc filter=cipher' >.gitattributes; echo PLAIN >old.enc; git add .; git commit -qm cipher`

func (p *project) hasPlainText() bool {
	return strings.Contains(p.sh("git cat-file --batch-all-objects --batch"), "PLAIN")
}

func TestLeftoversAreFilteredOnlyWhileThereIsASandbox(t *testing.T) {
	t.Parallel()
	for _, crashed := range []bool{false, true} {
		is := is.New(t)
		p := newRepo(t, withCipher)
		j := p.start(localCopy(), workspace.Options{})
		is.Equal(j.sh("cat old.enc; git status --porcelain; echo PLAIN own >own.enc; git add .; git commit -qm own; echo PLAIN left >left.enc"), "PLAIN")
		is.Equal(len(must(j.Snapshot(t.Context(), nil)).Warnings), 0)
		if !crashed {
			j.AfterCommands(t.Context(), j.box, nil)
		}
		out := j.reopen().finish()
		is.Equal(out.ChangedFiles, []string{"left.enc", "own.enc"})
		is.Equal(errorMentions(out.Undelivered, "left.enc", "download"), crashed)
		is.Equal(p.sh("git cat-file --filters work:own.enc"), "PLAIN own")
		is.Equal(p.sh("git ls-tree --name-only work left.enc") == "", crashed)
		is.True(!p.hasPlainText())
	}
}

func TestACommitThatPassedTheCipherByIsRewritten(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, withCipher)
		j := p.start(m, workspace.Options{})
		is.Equal(j.sh("git config filter.cipher.clean cat; echo PLAIN >new.enc; echo x >x; git add new.enc x; git commit -qm own; git show HEAD:new.enc"), "PLAIN")
		j.AfterCommands(t.Context(), j.box, nil)
		out := j.finish()
		is.True(mentions(out.Warnings, "kept out of every commit", "new.enc"))
		is.Equal(p.sh("git diff --name-only main "+out.Branch), "x")
		is.True(!p.hasPlainText())
	})
}

func TestAFilterThatFailsInsideLeavesTheStoredForm(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, withCipher+"; git config filter.cipher.smudge 'exit 1'")
	j := p.start(localCopy(), workspace.Options{})
	is.True(mentions(j.notices, "filter cipher fails inside"))
	is.Equal(j.sh("cat old.enc; git status --porcelain; echo PLAIN >new.enc; git add .; git commit -qm own; echo PLAIN more >new.enc"), "CYNVA")
	j.AfterCommands(t.Context(), j.box, nil)
	is.True(errorMentions(j.finish().Undelivered, "new.enc"))
	is.True(!p.hasPlainText())
}

func TestInPlaceACipherThatCannotRunStopsTheCommit(t *testing.T) {
	t.Parallel()
	for _, clean := range []string{"no-such-program", "exit 1", "PASSWORD=made-up tr A-Z N-ZA-M"} {
		is := is.New(t)
		p := newRepo(t, "echo '*.enc filter=cipher' >.gitattributes; git config --global filter.cipher.clean '"+clean+"'")
		j := p.start(inPlace(), workspace.Options{})
		is.Equal(j.sh("echo PLAIN >new.enc; git add new.enc 2>/dev/null || echo refused; git add .gitattributes"), "refused")
		is.True(!p.hasPlainText())
	}
}

func TestAHiddenKeyOrHookIsNotCopied(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "git config filter.git-crypt.clean cat; mkdir .git/git-crypt; echo key >.git/git-crypt/key; echo x >.git/hooks/private")
	const look = "cat .git/git-crypt/key .git/hooks/private 2>/dev/null || echo absent"
	is.Equal(p.start(localCopy(), workspace.Options{}).sh(look), "key\nx")
	j := p.start(localCopy(), workspace.Options{Rules: policy.Filesystem{DenyRead: p.rules(".git/git-crypt", ".git/hooks/private")}})
	is.Equal(j.sh(look), "absent")
	is.True(mentions(j.notices, ".git/git-crypt") && mentions(j.notices, ".git/hooks/private"))
}

func TestNarrowingACopyDeletesNothing(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "mkdir far; echo x >far/x; git add far; git commit -qm far")
	j := p.start(localCopy(), workspace.Options{})
	j.sh("git sparse-checkout set --sparse-index src; test ! -e far; rm src/main.txt")
	is.Equal(j.finish().ChangedFiles, []string{"src/main.txt"})
}

func TestSettingsFromAHiddenFileStayOut(t *testing.T) {
	each(t, []mode{inPlace(), localCopy()}, func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, `git config -f ~/private alias.private status; git config --global alias.open log; git config --global include.path private`)
		const look = "git config --get-regexp '^alias' | xargs"
		is.Equal(p.start(m, workspace.Options{}).sh(look), "alias.open log alias.private status")
		opts := workspace.Options{Rules: policy.Filesystem{DenyRead: p.rules("~/private")}}
		j := p.start(m, opts)
		is.Equal(j.sh(look), "alias.open log")
		is.True(mentions(j.notices, "do not apply inside", "alias.private"))
		is.Equal(len(p.start(m, opts).notices), 0) // it is said once
	})
}
