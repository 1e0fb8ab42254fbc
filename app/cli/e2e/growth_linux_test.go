package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
)

// wrapGit puts a script ahead of the host's git. Unless it exits, the real git runs after it.
func (w *world) wrapGit(script string) {
	// Not from the world's PATH, where an earlier script may stand first.
	git, err := exec.LookPath("git")
	w.is.NoErr(err)
	shim := w.write("../bin/git", "#!/bin/sh\n"+script+"\nexec "+git+" \"$@\"\n")
	w.is.NoErr(os.Chmod(shim, 0o755))
}

func TestAnExplodingGlobIsRefused(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.write("abababab", "secret\n")
		w.is.Equal(w.attempt("cat abababab README"), "secret\nhello\n")
		w.is.Equal(w.attempt("cat abababab README", "--deny-read", strings.Repeat("{a,b}", 8)), "hello\n")
		w.contains(w.refused(script("touch ran", "--deny-read", strings.Repeat("{a,b}", 30))...), "more than 1000 alternatives")
		w.is.Equal(w.read("ran"), "absent")
	})
}

func TestCtrlCEndsTheCheckForConflicts(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.withShellAgent()
		w.wrapGit(`case "$*" in *--histogram*) exec ` + sleeper() + `; esac`)
		p := w.start(append(tasks("echo 1 >README", "echo 2 >README"), "--json")...).await("looking for conflicts: 0 of 2")
		p.signal(syscall.SIGINT)
		result := decode[batch.Result](w, p.exits(0).stdout.String())
		w.is.True(result.Summary.Completed == 2 && !result.Summary.ConflictsChecked)
		w.contains(p.stderr.String(), "Not all branches were compared")
	})
}

func TestAStreamedDiffIsOneDocumentAlsoWhenItFails(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		type document struct {
			Success       bool
			Output, Error string
			ChangedFiles  []string
		}
		w.ok(script("yes 'é \"語\"' | head -n 50000 >text", "--branch", "work")...)
		whole := decode[document](w, w.ok("diff", "last", "--json"))
		w.is.Equal(whole, document{Success: true, Output: w.ok("diff", "last"), ChangedFiles: []string{"text"}})

		w.wrapGit(`case "$*" in *--binary*) echo start; kill -KILL $$; esac`)
		cut := decode[document](w, w.start("diff", "last", "--json").exits(125).stdout.String())
		w.is.True(!cut.Success && cut.Output == "start\n" && strings.Contains(cut.Error, "git diff-tree"))
	})
}
