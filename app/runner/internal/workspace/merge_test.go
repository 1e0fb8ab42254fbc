//go:build unix

package workspace_test

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
)

// deliver ends a run and gets its work into the folder, in whichever way its mode has.
func (j *job) deliver() error {
	out := j.finish()
	if j.opts.Branch == "" {
		return out.Undelivered
	}
	_, err := j.reopen().Apply(j.p.tb.Context())
	return err
}

func TestEditsOnBothSidesAreMerged(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, "chmod 600 src/main.txt tool.sh")
		j := p.start(m, workspace.Options{})
		j.sh("echo theirs >>src/main.txt; chmod +x tool.sh; rm gone.txt")
		index := p.sh("{ echo mine; seq 1 20; } >src/main.txt; echo mine >>old.txt; cksum .git/index")
		is.NoErr(j.deliver())
		is.Equal(p.sh("head -1 src/main.txt; tail -1 src/main.txt; tail -1 old.txt; test ! -e gone.txt"), "mine\ntheirs\nmine")
		is.Equal(p.sh("cksum .git/index"), index)
		is.Equal(must(os.Stat(p.root+"/src/main.txt")).Mode(), fs.FileMode(0o600))
		is.Equal(must(os.Stat(p.root+"/tool.sh")).Mode(), fs.FileMode(0o700))

		changed, err := j.Apply(t.Context())
		is.NoErr(err)
		is.Equal(len(changed), 0)
	})
}

func TestAConflictChangesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, theirs, mine, path string }{
		{"the same line", "echo theirs >>old.txt", "echo mine >>old.txt", "old.txt"},
		{"deleted and edited", "rm old.txt", "echo mine >>old.txt", "old.txt"},
		{"an ignored file", "echo theirs >new", "echo new >>.git/info/exclude; echo mine >new", "new"},
		{"a folder in the way", "rm -r src; echo theirs >src", "echo mine >src/mine", "src"},
		{"a file in the way", "mkdir z; echo theirs >z/x", "echo mine >z", "z"},
		{"a link in the way", "mkdir z; echo theirs >z/pre-commit", "ln -s .git/hooks z", "z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			each(t, []mode{localCopy(), remoteInPlace()}, func(t *testing.T, is *is.I, m mode) {
				p := newRepo(t, "")
				j := p.start(m, workspace.Options{})
				j.sh("mkdir -p a/b; echo fine >a/b/c; echo fine >tool.sh; rm gone.txt;" + c.theirs)
				p.sh(c.mine)
				const listing = "find . -path ./.git/objects -prune -o -path ./.git/logs -prune -o -path ./.git/refs -prune -o -print | sort"
				before, names := files(p.root), p.sh(listing)
				is.True(errorMentions(j.deliver(), "yours in "+c.path+" ", "download r1"))
				is.Equal(files(p.root), before)
				is.Equal(p.sh(listing), names)
				_, err := j.Download(t.Context(), p.top+"/out")
				is.NoErr(err)
				is.Equal(p.sh("cat ../out/a/b/c"), "fine")
			})
		})
	}
}

func TestConflictsBetweenRuns(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "")
	work := func(m mode, script string) *workspace.Checkout {
		j := p.start(m, workspace.Options{Branch: "auto"})
		j.sh(script)
		j.finish()
		return j.reopen().Checkout
	}
	a := work(localCopy(), "echo a >>old.txt; echo a >x")
	for script, want := range map[string]string{
		"echo b >>old.txt":                  "old.txt",
		"{ echo b; seq 30 60; } >old.txt":   "",
		"echo b >y":                         "",
		"mkdir x; echo b >x/y; rm gone.txt": "x",
	} {
		paths := conflictsOf(t, a, work(remoteCopy(), script))
		is.Equal(strings.Join(paths, " "), want)
	}
}

func TestABrokenDownloadCanBeRetried(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "")
	before := files(p.root)
	j := p.start(remoteInPlace(), workspace.Options{})
	j.sh("seq 1 1000 >a; git add a; git commit -qm a")
	_, err := j.Collect(t.Context(), nil)
	is.True(errorMentions(err, "never fetched"))
	for _, failure := range []error{io.ErrUnexpectedEOF, nil} {
		for _, cutAt := range []int{1, 2} {
			calls := 0
			j.box.download = func(w io.Writer, content io.Reader) error {
				if calls++; calls == cutAt {
					_, err := io.CopyN(w, content, 60)
					return cmp.Or(failure, err)
				}
				_, err := io.Copy(w, content)
				return err
			}
			_, err := j.Collect(t.Context(), j.box)
			is.True(errorMentions(err, "kill r1"))
			is.Equal(files(p.root), before)
		}
	}
	j.box.download = nil
	out := j.finish()
	is.Equal(p.sh("tail -1 a; git log -1 --format=%s "+out.Branch), "1000\na")
}

// TestApplyInAChild is the process that other tests kill, or give a full disk.
func TestApplyInAChild(t *testing.T) {
	dir := os.Getenv("APPLY_RUN_DIR")
	if dir == "" {
		return
	}
	if _, err := must(workspace.Reopen(dir, os.Environ())).Apply(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestAKilledDeliveryIsCompleted(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	p := newRepo(t, "mkdir many; for n in $(seq 100 399); do echo old >many/$n; done; git add .; git commit -qm many")
	j := p.start(remoteInPlace(), workspace.Options{})
	j.sh("for f in many/*; do echo new >$f; done; rm gone.txt")
	want := files(j.box.info.Workspace)
	must(j.Snapshot(t.Context(), j.box))

	halfDone := func() bool { return len(must(filepath.Glob(p.states+"/pending/*.journal.steps"))) > 0 }
	// On a loaded machine the child may be through before it is killed.
	for range 20 {
		child := exec.Command(os.Args[0], "-test.run=TestApplyInAChild")
		child.Env = append(slices.Clip(p.environ), "APPLY_RUN_DIR="+j.opts.RunDir)
		is.NoErr(child.Start())
		for deadline := time.Now().Add(time.Minute); exists(p.root + "/gone.txt"); {
			is.True(time.Now().Before(deadline))
		}
		is.NoErr(child.Process.Kill())
		_ = child.Wait()
		if halfDone() {
			break
		}
		p.sh("git checkout -q .")
	}
	is.True(halfDone())

	out, err := j.reopen().Collect(t.Context(), nil)
	is.NoErr(err)
	is.NoErr(out.Undelivered)
	is.Equal(files(p.root), want)
	is.Equal(p.sh("find . -name '.parallel-cc*'"), "")
}

func TestAFullDiskChangesNothing(t *testing.T) {
	t.Parallel()
	need(t, "bwrap", "--dev-bind", "/", "/", "--size", "4096", "--tmpfs", "/mnt", "true")
	is := is.New(t)
	p := newRepo(t, "")
	j := p.start(localCopy(), workspace.Options{})
	j.sh("echo new >a; rm gone.txt; head -c 2000000 /dev/urandom >z")
	j.finish()
	p.environ = append(p.environ, "APPLY_RUN_DIR="+j.opts.RunDir, "TEST="+must(filepath.Abs(os.Args[0])))
	apply := func(size string) string {
		return p.sh(`bwrap --dev-bind / / --size ` + size + ` --tmpfs "$PWD" --chdir "$PWD" sh -c '
			cp -R ../saved/. .; "$TEST" -test.run=TestApplyInAChild | grep -o "no space left"
			git status --porcelain; find . -name ".parallel-cc*"'`)
	}
	p.sh("git clone -q --no-local --single-branch . ../saved")
	is.Equal(apply("1000000"), "no space left")
	is.Equal(apply("9000000"), " D gone.txt\n?? a\n?? z")
}
