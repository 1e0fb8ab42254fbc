package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// This file kills the commands that come after a run.

// editedFiles gives the checkout 300 files with uncommitted edits. It returns the
// script of a run that edits them all elsewhere, and the state of the folder.
func (w *world) editedFiles() (work, before string) {
	w.sh("mkdir many; for n in {100..399}; do printf '1\\n2\\n3\\n4\\n5\\n' >many/$n; done; git add -A; git commit -qm many")
	return "sed -i s/1/theirs/ many/*; rm README; echo x >new", w.sh(editAgain + folderState)
}

const (
	editAgain   = "git checkout -q .; git clean -qfd; sed -i s/5/mine/ many/*; "
	folderState = "find . -name '.parallel-cc*'; find . -path ./.git -prune -o -type f -exec cksum {} + | sort"
)

// applyUntilHalfway returns once an apply has begun to change the checkout.
func (w *world) applyUntilHalfway(id string) *process {
	p := w.start("apply", id)
	for deadline := time.Now().Add(waitLimit); w.read("README") != "absent"; time.Sleep(100 * time.Microsecond) {
		w.is.True(time.Now().Before(deadline))
	}
	return p
}

func (p *process) killAfter(delay time.Duration) {
	time.Sleep(delay)
	_ = p.cmd.Process.Kill()
	p.wait()
}

// timed returns how long parallel-cc takes now, which sets the range of moments to kill it at.
func (w *world) timed(args ...string) time.Duration {
	start := time.Now()
	w.ok(args...)
	return time.Since(start) * 11 / 10
}

func TestPruneUndoesAKilledApply(t *testing.T) {
	for _, journal := range []string{"in its own folder", "in the run's folder, as the first release had it"} {
		t.Run(journal, func(t *testing.T) {
			each(t, []string{"bwrap"}, func(w *world) {
				work, before := w.editedFiles()
				w.ok(script(work, "--branch", "work")...)
				id := string(w.status("last").ID)
				// On a loaded machine the apply may be through before it is killed.
				testkit.Eventually(w, "an apply is cut short", func() bool {
					w.sh(editAgain)
					w.applyUntilHalfway(id).killAfter(0)
					return strings.Contains(w.sh("ls ~/.parallel-cc/pending"), ".steps")
				})
				w.is.True(w.sh(folderState) != before)
				if strings.Contains(journal, "first release") {
					w.sh(`cd ~/.parallel-cc/pending; mv *.journal "$1/workspace.journal"; mv *.steps "$1/workspace.journal.steps"`, w.runDir(id))
				}
				p := w.start("prune", "--all").exits(0)
				w.contains(p.stdout.String()+p.stderr.String(), "Removed 1 run", "cut short")
				w.is.Equal(w.sh(folderState), before)
			})
		})
	}
}

func TestRandomKillsOfApply(t *testing.T) {
	kills, seed := faultSettings()
	each(t, []string{"bwrap"}, func(w *world) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		work, before := w.editedFiles()
		w.ok(script(work, "--branch", "work")...)
		id := string(w.status("last").ID)
		whole := w.timed("apply", id)
		after, halfway := w.sh(folderState), 0
		for i := range kills {
			w.sh(editAgain)
			// The renames are a small part of the whole, so every other kill is aimed at them.
			if i%2 == 0 {
				w.start("apply", id).killAfter(upTo(random, whole))
			} else {
				w.applyUntilHalfway(id).killAfter(upTo(random, 20*time.Millisecond))
			}
			if state := w.sh(folderState); state != before && state != after {
				halfway++
			}
			// The command that takes it back may be killed too.
			w.start("list").killAfter(upTo(random, 40*time.Millisecond))
			w.ok([][]string{{"list"}, {"prune"}, {"run", "--", "true"}, {"config", "show"}}[random.IntN(4)]...)
			state := w.sh(folderState)
			w.is.True(state == before || state == after)
		}
		w.is.Equal(w.sh("cd ~/.parallel-cc; ls pending; test ! -e saved"), "")
		w.Logf("seed %d: %d kills, %d left the checkout half changed", seed, kills, halfway)
	})
}

func TestRandomKillsOfRecoveryAndPrune(t *testing.T) {
	kills, seed := faultSettings()
	each(t, []string{"bwrap", "e2b"}, func(w *world) {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		const work = "echo c >c; git add c; git commit -qm inside; echo u >u"
		before := w.sh(checkoutState)
		w.interrupted(work, "--branch", "timed")
		whole := w.timed("prune", "--all")
		var pruned string
		w.Cleanup(func() {
			if w.Failed() {
				w.Logf("the last prune said: %s\n%s", pruned, w.sh("find .git -name '*.lock'; ls -la ~/.parallel-cc/runs/*/"))
			}
		})
		for i := range kills {
			branch := fmt.Sprint("work", i)
			id := w.interrupted(work, "--branch", branch)
			w.start([][]string{{"prune", "--all"}, {"kill", id}, {"diff", id}}[i%3]...).killAfter(upTo(random, whole))
			// The killed command's git may still be ending.
			testkit.Eventually(w, "the run is removed", func() bool {
				pruned = w.ok("prune", "--all")
				return !strings.Contains(pruned, "Kept")
			})
			w.is.Equal(w.sh(`git show "$1:c" "$1:u"; git branch --list "$1-*"; git branch -qD "$1"; ls -A ~/.parallel-cc/runs`, branch), "c\nu\n.counter")
		}
		w.is.Equal(w.sh(checkoutState), before)
		w.is.Equal(w.sh("git fsck --no-dangling 2>&1; find .git -name '*.lock'"), "")
		w.expectNothingLeft()
	})
}
