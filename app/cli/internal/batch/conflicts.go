package batch

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// Conflict names two branches that cannot both be merged unaided.
type Conflict struct {
	Branches [2]string `json:"branches"`
	Files    []string  `json:"files"`
}

// FileConflict names a file, and the branches that each conflict in it with at least one other of them.
type FileConflict struct {
	File     string   `json:"file"`
	Branches []string `json:"branches"`
}

// findConflicts compares the branches. If ctx ends, the result has those found so far.
func (b *Batch) findConflicts(ctx context.Context, result *Result) {
	tasks := overlapping(result.Tasks)
	result.Summary.ConflictsChecked = true
	for done, task := range tasks {
		b.watcher.Comparing(done, len(tasks))
		checkout, err := b.checkout(task)
		if err == nil {
			err = result.comparison.Add(ctx, task, checkout)
		}
		if err != nil {
			result.Summary.ConflictsChecked = false
			if ctx.Err() != nil {
				break
			}
			b.watcher.Notice(task, fmt.Sprintf("cannot tell whether it conflicts with other tasks: %v", err))
		}
	}
	for _, found := range result.comparison.ByFile() {
		conflict := FileConflict{File: found.Path}
		for _, task := range found.Runs {
			conflict.Branches = append(conflict.Branches, result.Tasks[task].Branch)
		}
		result.Summary.ConflictsByFile = append(result.Summary.ConflictsByFile, conflict)
	}
}

func (b *Batch) checkout(task int) (*workspace.Checkout, error) {
	return workspace.Reopen(b.runs[task].Folder.Dir, b.launcher.Host.Environ)
}

// overlapping returns the tasks whose branch changes a path that another's does,
// or has a file where another has a folder. Only those can conflict.
func overlapping(records []run.Record) []int {
	// For a folder, changers counts the tasks that changed something in it.
	changers, isFile := map[string]int{}, map[string]bool{}
	reached := make([]map[string]bool, len(records))
	for i, record := range records {
		if record.Branch == "" {
			continue
		}
		reached[i] = map[string]bool{}
		for _, name := range record.ChangedFiles {
			isFile[name] = true
			for ; name != "." && !reached[i][name]; name = path.Dir(name) {
				reached[i][name] = true
				changers[name]++
			}
		}
	}
	var tasks []int
	for i, names := range reached {
		for name := range names {
			if isFile[name] && changers[name] > 1 {
				tasks = append(tasks, i)
				break
			}
		}
	}
	return tasks
}

// Document returns the result as its JSON has it, with every pair of branches
// that conflict. Nothing else lists those, as a thousand tasks can make half a million.
func (r Result) Document() Result {
	r.Summary.Conflicts = []Conflict{}
	for _, pair := range r.comparison.ByPair() {
		branches := [2]string{r.Tasks[pair.Runs[0]].Branch, r.Tasks[pair.Runs[1]].Branch}
		r.Summary.Conflicts = append(r.Summary.Conflicts, Conflict{Branches: branches, Files: pair.Paths})
	}
	return r
}

// conflictGroup is files in which the same branches conflict.
type conflictGroup struct{ files, branches []string }

func (s Summary) conflictGroups() []conflictGroup {
	var groups []conflictGroup
	places := map[string]int{}
	for _, conflict := range s.ConflictsByFile {
		// No branch has a space in its name.
		key := strings.Join(conflict.Branches, " ")
		if _, known := places[key]; !known {
			places[key] = len(groups)
			groups = append(groups, conflictGroup{branches: conflict.Branches})
		}
		group := &groups[places[key]]
		group.files = append(group.files, conflict.File)
	}
	return groups
}

// unchecked is what the screen and the report say if some branches were not compared.
const unchecked = "Not all branches were compared, so more of them may conflict."
