//go:build unix

package workspace_test

import (
	"context"
	"errors"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestCarriedFilesKeepModesTimesAndLinks(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, `echo deps >.gitignore; git add .; git commit -qm ignore
			mkdir -p deps/empty deps/shut; echo tool >'deps/a b'; echo x >deps/shut/x; ln -s 'a b' deps/link; ln -s /nowhere deps/out; mkfifo deps/pipe
			chmod 775 'deps/a b'; chmod 444 deps/shut/x; touch -t 200102030405 'deps/a b' deps/shut; chmod 555 deps/shut`)
		const look = `ls -ld deps/empty deps/shut/x | cut -c1-10; ls -ld 'deps/a b' deps/shut | awk '{print $1, $6, $7, $8}'; readlink deps/link; readlink deps/out`
		j := p.start(m, workspace.Options{Include: []string{"/deps"}})
		is.Equal(j.sh(look), p.sh(look))
		j.sh("test ! -e deps/pipe; echo changed >'deps/a b'; rm .gitignore")
		is.Equal(j.reopen().finish().ChangedFiles, []string{".gitignore"})
		is.Equal(p.sh("cat 'deps/a b'"), "tool")
	})
}

func TestWhatIsLeftBehindIsNamedInOneLine(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, `printf '.env\ndeps\nbig\ntrees\nstate\n' >.gitignore; git add .; git commit -qm ignore
		mkdir -p deps/site-packages/certifi deps/private big state; git init -q deps/clone; git worktree add -q trees/one
		for name in .env trees/one/.env deps/id_rsa deps/site-packages/certifi/cacert.pem deps/private/a deps/private/b deps/clone/file; do echo x >$name; done
		dd if=/dev/null of=big/file bs=1048576 seek=5000 2>/dev/null`)
	p.states = p.root + "/state"
	const look = "find .env deps big trees state -type f 2>/dev/null | sort | xargs"
	rules := policy.Filesystem{DenyRead: p.rules("deps/private"), AllowRead: p.rules("deps/private/b")}
	j := p.start(localCopy(), workspace.Options{Ignored: workspace.IgnoredCopy, Rules: rules})
	is.Equal(j.sh(look), "deps/clone/file deps/private/b deps/site-packages/certifi/cacert.pem")
	is.True(mentions(j.notices, ".env, deps/id_rsa (named like credentials", "big (over the limit", "deps/private/a, state (hidden", "deps/clone/.git, trees/one (other"))

	j = p.start(localCopy(), workspace.Options{Include: []string{".env", "id_rsa", "state/runs", "private/"}, Rules: rules})
	is.Equal(j.sh(look), ".env deps/id_rsa deps/private/b")
}

func TestNewWorkBesideCarriedFilesArrives(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, addSubmodules+`; printf '*.o\nout\n' >.gitignore; git add .; git commit -qm ignore
		mkdir only mixed out; echo '*.o' >deps/lib/.gitignore; touch only/a.o mixed/a.o mixed/note out/old ./:odd.o deps/lib/a.o`)
	j := p.start(localCopy(), workspace.Options{Include: []string{"*.o", "out"}})
	is.Equal(j.sh("find . -name '*.o' -o -name note | sort | xargs"), "./:odd.o ./deps/lib/a.o ./mixed/a.o ./only/a.o")
	j.sh("echo x >only/new; git add only; git commit -qm new; echo '*.o' >.gitignore; echo x >out/new; rm deps/lib/a.o")
	is.Equal(j.finish().ChangedFiles, []string{".gitignore", "only/new", "out/new"})
}

func TestCarriedFilesNeverReplaceOrPassThroughTrackedOnes(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, `ln -s src out; git add out; git commit -qm link
		git rm -q --cached out old.txt; rm out; mkdir out; echo x >out/x; echo mine >old.txt; printf 'out\nold.txt\n' >.gitignore`)
	j := p.start(localCopy(), workspace.Options{Ignored: workspace.IgnoredCopy})
	is.Equal(j.sh("ls src; head -1 old.txt; git status --porcelain"), "main.txt\n30")
}

func TestOnlyNamedFilesLeaveTheMachine(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, `echo '*.dat' >.gitignore; echo b.dat >.remoteignore; echo c.dat >.worktreeinclude; touch a.dat b.dat c.dat`)
	j := p.start(remoteInPlace(), workspace.Options{Ignored: workspace.IgnoredCopy, Include: []string{"[ab].dat"}})
	is.Equal(j.sh("ls *.dat"), "a.dat")
	is.True(mentions(j.notices, "b.dat (must not leave") && mentions(j.notices, "--ignored copy sends nothing"))
	is.True(mentions(p.start(remoteInPlace(), workspace.Options{Include: []string{"typo"}}).notices, "matches no ignored file: typo"))
}

func TestACopyThatIsInterruptedLeavesNothing(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "echo deps >.gitignore; touch deps")
	ctx, cancel := context.WithCancel(t.Context())
	// The notice of uncommitted changes comes just before the ignored files are copied.
	opts := p.options(workspace.Options{Branch: "work", Ignored: workspace.IgnoredCopy, Notify: func(string) { cancel() }})
	_, err := workspace.New(opts).Prepare(ctx, true)
	is.True(errors.Is(err, context.Canceled))
	is.Equal(p.shIn(opts.RunDir, "ls"), "")
}
