//go:build unix

package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// wrapGit puts a script ahead of the host's git. Unless it exits, the real git runs after it.
func (p *project) wrapGit(script string) {
	dir := p.top + "/wrapped"
	p.check(os.MkdirAll(dir, 0o755))
	p.check(os.WriteFile(dir+"/git", fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", script, must(exec.LookPath("git"))), 0o755))
	p.environ = append(p.environ, "PATH="+dir+":"+os.Getenv("PATH"))
}

func (p *project) hiding(paths ...string) workspace.Options {
	return workspace.Options{Rules: policy.Filesystem{DenyRead: p.rules(paths...)}}
}

const withLFS = `git lfs install --local --skip-repo >/dev/null; git lfs track '*.bin' >/dev/null; echo one >a.bin; git add -A; git commit -qm lfs`

func TestReplayStartsNoProcessForACommit(t *testing.T) {
	need(t, "git", "lfs", "version")
	each(t, onBranches(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, withLFS)
		p.wrapGit(`echo >>"$TOP/calls"`)
		processes := func(commits int) string {
			opts := p.hiding("old.txt")
			opts.Branch = fmt.Sprint("work", commits)
			j := p.start(m, opts)
			j.sh(fmt.Sprintf("for n in $(seq %d); do echo $n >f$n; echo %[1]d $n >a.bin; git add f$n a.bin; git commit -qm $n; done", commits))
			p.sh(": >../calls")
			j.finish()
			count := p.sh("wc -l <../calls")
			is.Equal(p.sh("git rev-list --count main.."+opts.Branch+" -- a.bin"), fmt.Sprint(commits))
			is.Equal(p.sh("git show "+opts.Branch+"~1:a.bin | git lfs smudge"), fmt.Sprint(commits, commits-1))
			is.True(count != "0")
			return count
		}
		is.Equal(processes(30), processes(3))
	})
}

func TestReplayKeepsEveryTreeAndHeader(t *testing.T) {
	each(t, onBranches(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, "")
		j := p.start(m, p.hiding("old.txt"))
		const describe = `; for c in $(git rev-list --topo-order "$tip" "^$start"); do
			git cat-file commit $c | sed 's/^parent .*/parent/; /^tree /d' | cksum; git ls-tree -r $c | sed /old.txt/d; done`
		want := j.sh(`start=$(git rev-parse HEAD); tip=HEAD; save() { git add -A; git commit -q --allow-empty --allow-empty-message "$@"; }
			{ git update-index --force-remove old.txt; rm -f old.txt
			for name in 'a b' '"q\' "$(printf 'new\nline')" é; do echo x >"$name"; done; save -m names
			save -m ''
			rm gone.txt; mkdir gone.txt; echo x >gone.txt/a; rm -r src; echo x >src; save -m swapped --date '@1 +1400'
			git checkout -qb side HEAD~2; chmod +x tool.sh; ln -s tool.sh link; save -m side --author 'Zoë <z@example.test>'
			git checkout -qb third HEAD~1; echo x >third; printf 'caf\351\n\ndata 3\ndone' >.git/message
			git add -A; git -c i18n.commitEncoding=latin1 commit -q --cleanup=verbatim -F .git/message
			git checkout -q work; git reset -q --hard "$(git commit-tree -m merged -p work -p side -p third side^{tree})"
			git read-tree -u --reset "$start"; git update-index --force-remove old.txt; git commit -qm restored
			git read-tree --empty; git commit -qm emptied; git clean -qfdx; } >/dev/null` + describe)
		is.Equal(j.finish().Branch, "work")
		is.Equal(p.sh("start=main; tip=work"+describe), want)
		is.Equal(p.sh("git log --format= --name-only -m main..work -- old.txt; git fsck --strict --no-dangling 2>&1"), "")
	})
}

func TestReplayPutsBackWhatTheUserCommitted(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	// The sandbox starts from these uncommitted changes, and its commits go onto HEAD, which lacks them.
	p := newRepo(t, "echo dirty >old.txt; rm -r src gone.txt; echo file >src; mkdir gone.txt; echo x >gone.txt/a")
	j := p.start(remoteInPlace(), workspace.Options{})
	j.sh(`echo edited | tee old.txt src gone.txt/a; git commit -qam edited
		git checkout -q HEAD~1 old.txt gone.txt; git commit -qam undone
		git rm -q src; git commit -qm removed`)
	branch := j.finish().Branch
	changed := func(commit string) string {
		return strings.Join(strings.Fields(p.sh("git diff --no-renames --name-status main "+branch+commit)), " ")
	}
	is.Equal(changed("~2"), "D gone.txt A gone.txt/a M old.txt A src D src/main.txt")
	is.Equal(changed("~1"), "A src D src/main.txt")
	is.Equal(changed(""), "")
}

func TestReplayFollowsTheAttributesOfEachCommit(t *testing.T) {
	need(t, "git", "lfs", "version")
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, withLFS)
	j := p.start(remoteCopy(), workspace.Options{})
	j.sh(`echo raw >b.dat; echo two >a.bin; git add -A; git commit -qm before
		echo '*.dat filter=lfs' >>.gitattributes; git commit -qam after
		echo one >a.bin; git commit -qam restored`)
	j.finish()
	is.Equal(p.sh("git show work~2:b.dat"), "raw")
	is.Equal(p.sh("git show work~1:b.dat | head -c 7; git show work~1:b.dat | git lfs smudge"), "versionraw")
	is.Equal(p.sh("git rev-parse work:a.bin"), p.sh("git rev-parse main:a.bin"))
}

func TestAReplayedCommitThatNeedsNoChangeKeepsItsID(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "")
	j := p.start(localCopy(), p.hiding("old.txt"))
	untouched := j.sh(`echo x >a; git add a; git commit -qm a; git rev-parse HEAD
		git update-index --force-remove old.txt; git mv tool.sh TOOL.sh; git commit -qm b`)
	j.finish()
	is.Equal(p.sh("git rev-parse work~1; git diff --no-renames --name-only work~1 work"), untouched+"\nTOOL.sh\ntool.sh")
}
