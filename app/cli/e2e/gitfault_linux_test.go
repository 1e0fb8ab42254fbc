package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// failGitInTurn runs parallel-cc again and again, with a later git call failing
// each time, until there is none left to fail. check gets each process, once it has ended.
func (w *world) failGitInTurn(failure string, args func(turn int) []string, check func(*process)) {
	w.Helper()
	w.wrapGit(`if test -n "$FAIL_GIT"; then
		echo >>"$HOME/calls"
		if test "$(wc -l <"$HOME/calls")" -ge "$FAIL_GIT" && mkdir "$HOME/struck" 2>/dev/null; then ` + failure + `; fi
	fi`)
	for turn := 1; ; turn++ {
		cmd := w.command(w.program, args(turn)...)
		cmd.Env = append(slices.Clip(cmd.Env), fmt.Sprint("FAIL_GIT=", turn))
		p := w.launch(cmd)
		p.wait()
		w.lacks(p.stderr.String(), "disk", "room")
		check(p)
		w.is.NoErr(os.RemoveAll(w.home + "/calls"))
		if os.Remove(w.home+"/struck") != nil {
			p.exits(0)
			w.is.True(turn > 1)
			w.Logf("%s: %d git calls", p.cmd.Args[1], turn-1)
			return
		}
	}
}

func TestEachGitCallIsKilledInTurn(t *testing.T) {
	each(t, []string{"bwrap", "e2b"}, func(w *world) { w.failEachGitCall("kill -9 $$") })
}

// git gives status 128 for damage too, after which commits are given up.
func TestAPassingFailureOfGitIsNeverTakenForDamage(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) { w.failEachGitCall("exit 128") })
}

func (w *world) failEachGitCall(failure string) {
	w.write(".gitignore", "*.log\n")
	w.commitFiles("edited")
	const work = `echo c >c; git add c; git commit -qm inside; echo s >>edited; git stash -q
		echo f >forced.log; git add -f forced.log; echo u >u; sed -i 's/^1$/theirs/' edited; echo wrote`
	var id string
	w.failGitInTurn(failure, func(turn int) []string { return script(work, "--json", "--branch", fmt.Sprint("work", turn)) }, func(p *process) {
		record := p.record()
		if !strings.Contains(p.stderr.String(), "wrote") {
			p.exits(run.ExitFailure)
			return
		}
		if id = string(record.ID); !record.Success {
			w.contains(p.exits(run.ExitFailure).stderr.String(), "parallel-cc kill "+id)
			record = decode[run.Record](w, w.ok("kill", id, "--json"))
		}
		w.is.Equal(record.ChangedFiles, []string{"c", "edited", "forced.log", "u"})
		w.is.Equal(w.sh(`git show "$1:c" "$1:forced.log" "$1:u"; git log -1 --format=%s "$1~"; git show "$1-stash:edited" | tail -n 1`, record.Branch), "c\nf\nu\ninside\ns")
	})
	w.expectNothingLeft()

	const reset = "git checkout -q .; git clean -qfdx; sed -i 's/^5$/mine/' edited; cat *"
	before := w.sh(reset)
	w.ok("apply", id)
	after := w.sh("cat *")
	w.contains(after, "theirs", "mine")
	w.sh(reset)
	w.failGitInTurn(failure, func(int) []string { return []string{"apply", id} }, func(p *process) {
		w.is.Equal(w.sh("cat *"), map[int]string{0: after, run.ExitFailure: before}[p.wait()])
		w.sh(reset)
	})
	w.failGitInTurn(failure, func(int) []string { return []string{"download", id, "--output", "../out"} }, func(p *process) {
		w.is.Equal(w.sh("ls ../out 2>/dev/null | xargs; rm -rf ../out"), map[int]string{0: "c edited forced.log u", run.ExitFailure: ""}[p.wait()])
	})
	w.failGitInTurn(failure, func(int) []string { return []string{"diff", id} }, func(p *process) {
		w.is.Equal(strings.Contains(p.stdout.String(), "+theirs"), p.wait() == 0)
	})
}

// A signal that reaches git while it creates a lock file leaves that file in the user's repository.
func TestGitFinishesSettingABranchAfterTheHolderIsKilled(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.wrapGit(`case " $* " in *" update-ref "*) touch "$HOME/began"; until test -e "$HOME/go"; do sleep 0.05; done; esac`)
		p := w.start(script("echo new >file", "--branch", "work")...)
		testkit.Eventually(w, "git is about to set the branch", func() bool { return w.read("../home/began") == "" })
		p.killAfter(0)
		w.write("../home/go", "")
		testkit.Eventually(w, "the branch is there", func() bool { return w.sh("git branch --list work") != "" })
		w.contains(w.ok("prune", "--all"), "Removed 1 run")
		w.is.Equal(w.sh("git show work:file; git branch --format='%(refname:short)'; find .git -name '*.lock'"), "new\nmain\nwork")
	})
}
