package e2e

import (
	"os"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/internal/gittest"
)

func TestAGitThatIsTooOldIsNamed(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		edit := script("echo x >new", "--branch", "work")
		w.is.NoErr(os.Symlink(gittest.Install(w, "2.30")+"/git", w.at("bin/git")))
		w.contains(w.ok("doctor"), "git 2.34 or later is needed", "2.30.")
		message := w.refused(edit...)
		w.contains(message, "git 2.34 or later is needed", "2.30.", "hint: Install git 2.34")
		w.lacks(message, "usage", "disk")

		w.is.NoErr(os.Remove(w.at("bin/git")))
		w.lacks(w.ok("doctor"), "or later is needed")
		w.ok(edit...)
		w.is.Equal(w.sh("git show work:new"), "x")
	})
}
