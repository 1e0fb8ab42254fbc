//go:build unix

package batch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
)

func setLine(line int, text string) string {
	return fmt.Sprintf("sed '%ds/.*/%s/' list >new; mv new list", line, text)
}

func TestConflictsAreShownByFileAndListedByPair(t *testing.T) {
	f := newFixture(t)
	result := f.begin(batch.Options{MaxConcurrent: 2, OutputDir: f.Top + "/report"},
		setLine(5, "x"), setLine(5, "y")+"; echo 2 | tee a b", setLine(5, "x"), setLine(30, "apart"),
		"echo 5 | tee a b", "mkdir dir; touch dir/alone", "true",
	).run()
	f.is.Equal(f.compared, []int{0, 1, 2, 3, 4}) // the last two share no path with another task

	_, shown, _ := strings.Cut(result.Text(ui.Palette(false), 80), "These")
	f.is.Equal(shown, " would conflict in a, b:\n  t-2\n  t-5\nThese would conflict in list:\n  t-1\n  t-2\n  t-3\n")
	f.is.Equal(f.Sh("grep -A3 '## Conflicts' ../report/report.md"), "## Conflicts\n\n- a, b: t-2, t-5\n- list: t-1, t-2, t-3")

	summary, err := json.Marshal(result.Document().Summary)
	f.is.NoErr(err)
	_, conflicts, _ := strings.Cut(string(summary), `"conflicts":`)
	f.is.Equal(conflicts, `[{"branches":["t-1","t-2"],"files":["list"]},{"branches":["t-2","t-3"],"files":["list"]},{"branches":["t-2","t-5"],"files":["a","b"]}],`+
		`"conflictsByFile":[{"file":"a","branches":["t-2","t-5"]},{"file":"b","branches":["t-2","t-5"]},{"file":"list","branches":["t-1","t-2","t-3"]}],"conflictsChecked":true}`)
}

func TestAFileInTheWayOfAFolderConflicts(t *testing.T) {
	f := newFixture(t).begin(batch.Options{MaxConcurrent: 2}, "mkdir -p x/y; touch x/y/z", "touch x")
	f.is.Equal(f.run().Summary.ConflictsByFile, []batch.FileConflict{{File: "x", Branches: []string{"t-1", "t-2"}}})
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
	result := f.begin(batch.Options{MaxConcurrent: 4}, rivals(tasks)...).run()
	f.is.Equal(len(result.Document().Summary.Conflicts), tasks*(tasks-1)/2)
	f.is.Equal(f.Sh("wc -l <../calls"), fmt.Sprint(2*tasks))
	_, shown, _ := strings.Cut(result.Text(ui.Palette(false), 80), "would conflict")
	f.is.Equal(strings.Count(shown, "\n"), 1+tasks)
}

func TestStoppingTheCheckKeepsTheOutcomesAndSaysSo(t *testing.T) {
	f := newFixture(t)
	f.onComparing = func(done int) {
		if done == 2 {
			f.is.True(!f.Cancel("stopped by signal 2"))
		}
	}
	result := f.begin(batch.Options{MaxConcurrent: 2, OutputDir: f.Top + "/report"}, rivals(5)...).run()
	f.is.Equal(f.compared, []int{0, 1, 2})
	f.is.True(result.Success && !result.Summary.ConflictsChecked)
	f.is.Equal(result.Summary.ConflictsByFile, []batch.FileConflict{{File: "a", Branches: []string{"t-1", "t-2"}}})
	f.is.True(strings.Contains(result.Text(ui.Palette(false), 80), "Not all branches were compared"))
	f.is.Equal(f.Sh("grep -c 'Not all branches' ../report/report.md; tail -1 ../report/task-5/changes.patch"), "1\n+4")
}

func TestWorkThatCannotBeReadIsNotTakenForFreeOfConflicts(t *testing.T) {
	f := newFixture(t)
	f.onComparing = func(done int) {
		if done == 0 {
			f.Sh(`rm -r ../state/runs/"$1"/workspace.git/objects/*`, string(f.Records()[0].ID))
		}
	}
	result := f.begin(batch.Options{MaxConcurrent: 2}, rivals(3)...).run()
	f.is.True(!result.Summary.ConflictsChecked)
	f.is.True(strings.Contains(strings.Join(f.notices, "\n"), "cannot tell whether it conflicts"))
	f.is.Equal(result.Summary.ConflictsByFile, []batch.FileConflict{{File: "a", Branches: []string{"t-2", "t-3"}}})
}

func TestTheCheckShowsItsProgressWithoutAFlood(t *testing.T) {
	f := newFixture(t)
	out, err := os.Create(f.Top + "/out")
	f.is.NoErr(err)
	defer out.Close()
	progress := batch.NewProgress(&ui.Console{Out: out, Err: out}, out, nil)
	for done := range 1000 {
		progress.Comparing(done, 1000)
	}
	shown := f.Sh("cat ../out")
	f.is.True(strings.HasPrefix(shown, "looking for conflicts: 0 of 1000 branches read") && strings.Count(shown, "\n") < 100)
}
