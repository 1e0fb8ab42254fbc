//go:build unix

package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/runner"
)

func setLine(line int, text string) string {
	return fmt.Sprintf("sed '%ds/.*/%s/' list >new; mv new list", line, text)
}

func TestConflictsAreShownByFileAndListedByPair(t *testing.T) {
	f := newFixture(t)
	result := f.begin(runner.BatchOptions{MaxConcurrent: 2},
		setLine(5, "x"), setLine(5, "y")+"; echo 2 | tee a b", setLine(5, "x"), setLine(30, "apart"),
		"echo 5 | tee a b", "mkdir dir; touch dir/alone", "true",
	).run()
	f.is.Equal(f.compared, []int{0, 1, 2, 3, 4}) // the last two share no path with another task
	f.is.True(result.ConflictsChecked)
	f.is.Equal(fmt.Sprint(result.ConflictPairs()), "[{[t-1 t-2] [list]} {[t-2 t-3] [list]} {[t-2 t-5] [a b]}]")
	f.is.Equal(fmt.Sprint(result.Conflicts), "[{a [t-2 t-5]} {b [t-2 t-5]} {list [t-1 t-2 t-3]}]")
}

func TestAFileInTheWayOfAFolderConflicts(t *testing.T) {
	f := newFixture(t).begin(runner.BatchOptions{MaxConcurrent: 2}, "mkdir -p x/y; touch x/y/z", "touch x")
	f.is.Equal(f.run().Conflicts, []runner.FileConflict{{File: "x", Branches: []string{"t-1", "t-2"}}})
}

func rivals(count int) (scripts []string) {
	for n := range count {
		scripts = append(scripts, fmt.Sprint("echo ", n, " >a"))
	}
	return scripts
}

func TestTheCheckAndItsSummaryGrowWithTheTasks(t *testing.T) {
	const tasks = 12
	f := newFixture(t)
	f.Sh(`printf '#!/bin/sh\necho >>%s/calls\nexec %s "$@"\n' "$1" "$(command -v git)" >../git; chmod +x ../git; mv ../git ../bin`, f.Top)
	f.onComparing = func(done int) {
		if done == 0 {
			f.Sh(": >../calls")
		}
	}
	result := f.begin(runner.BatchOptions{MaxConcurrent: 4}, rivals(tasks)...).run()
	f.is.Equal(len(result.ConflictPairs()), tasks*(tasks-1)/2)
	f.is.Equal(f.Sh("wc -l <../calls"), fmt.Sprint(2*tasks))
	f.is.True(len(result.Conflicts) == 1 && len(result.Conflicts[0].Branches) == tasks)
}

func TestStoppingTheCheckKeepsTheOutcomesAndSaysSo(t *testing.T) {
	f := newFixture(t)
	f.onComparing = func(done int) {
		if done == 2 {
			f.is.True(!f.Cancel("stopped by signal 2"))
		}
	}
	result := f.begin(runner.BatchOptions{MaxConcurrent: 2}, rivals(5)...).run()
	f.is.Equal(f.compared, []int{0, 1, 2})
	f.is.True(result.Tasks[4].Success && !result.ConflictsChecked)
	f.is.Equal(result.Conflicts, []runner.FileConflict{{File: "a", Branches: []string{"t-1", "t-2"}}})
}

func TestWorkThatCannotBeReadIsNotTakenForFreeOfConflicts(t *testing.T) {
	f := newFixture(t)
	f.onComparing = func(done int) {
		if done == 0 {
			f.Sh(`rm -r ../state/runs/"$1"/workspace.git/objects/*`, string(f.Records()[0].ID))
		}
	}
	result := f.begin(runner.BatchOptions{MaxConcurrent: 2}, rivals(3)...).run()
	f.is.True(!result.ConflictsChecked)
	f.is.True(strings.Contains(strings.Join(f.notices, "\n"), "cannot tell whether it conflicts"))
	f.is.Equal(result.Conflicts, []runner.FileConflict{{File: "a", Branches: []string{"t-2", "t-3"}}})
}
