package batch

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// Result is a batch's JSON document.
type Result struct {
	Success bool         `json:"success"`
	Tasks   []run.Record `json:"tasks"`
	Summary Summary      `json:"summary"`
}

// Summary adds the tasks up. Failed includes those that timed out.
type Summary struct {
	Total     int        `json:"total"`
	Completed int        `json:"completed"`
	Failed    int        `json:"failed"`
	Cancelled int        `json:"cancelled"`
	ElapsedMS int64      `json:"executionTime"`
	CostUSD   float64    `json:"costUsd"`
	Conflicts []Conflict `json:"conflicts"`
}

// Conflict names two branches that cannot both be merged unaided.
type Conflict struct {
	Branches [2]string `json:"branches"`
	Files    []string  `json:"files"`
}

// Summarize adds records up, without looking for conflicts.
func Summarize(records []run.Record) Result {
	result := Result{Summary: Summary{Total: len(records), Conflicts: []Conflict{}}}
	for _, record := range records {
		result.Tasks = append(result.Tasks, ui.Document(record))
		result.Summary.CostUSD += record.CostUSD
		switch record.Status {
		case run.Completed:
			result.Summary.Completed++
		case run.Cancelled:
			result.Summary.Cancelled++
		case run.Failed, run.TimedOut:
			result.Summary.Failed++
		}
	}
	result.Success = result.Summary.Failed+result.Summary.Cancelled == 0
	return result
}

func (b *Batch) result(ctx context.Context, records []run.Record, elapsed time.Duration) Result {
	result := Summarize(records)
	result.Summary.ElapsedMS = elapsed.Milliseconds()
	for i, first := range records {
		for j, second := range records[:i] {
			if first.Branch == "" || second.Branch == "" || !touch(first.ChangedFiles, second.ChangedFiles) {
				continue
			}
			files, err := b.conflicts(ctx, j, i)
			if err != nil {
				b.watcher.Notice(i, fmt.Sprintf("cannot tell whether it conflicts with task %d: %v", j+1, err))
			}
			if len(files) > 0 {
				result.Summary.Conflicts = append(result.Summary.Conflicts, Conflict{[2]string{second.Branch, first.Branch}, files})
			}
		}
	}
	return result
}

func (b *Batch) checkout(task int) (*workspace.Checkout, error) {
	return workspace.Reopen(b.runs[task].Folder.Dir, b.launcher.Host.Environ)
}

func (b *Batch) conflicts(ctx context.Context, i, j int) ([]string, error) {
	first, err := b.checkout(i)
	if err != nil {
		return nil, err
	}
	second, err := b.checkout(j)
	if err != nil {
		return nil, err
	}
	return workspace.Conflicts(ctx, first, second)
}

// touch reports whether two sorted lists share a path, or one has a file where
// the other has a folder. Only then is a trial merge worth its cost.
func touch(a, b []string) bool {
	reaches := func(names, sorted []string) bool {
		for _, name := range names {
			for ; name != "." && name != "/"; name = path.Dir(name) {
				if _, found := slices.BinarySearch(sorted, name); found {
					return true
				}
			}
		}
		return false
	}
	return reaches(a, b) || reaches(b, a)
}

func (s Summary) headline() string {
	return fmt.Sprintf("%d of %s completed in %s, for %s", s.Completed, ui.Count(s.Total, "task"), ui.Duration(s.ElapsedMS), ui.Cost(s.CostUSD))
}

// Text is the closing screen.
func (r Result) Text(colors ui.Palette, width int) string {
	var text strings.Builder
	for i, record := range r.Tasks {
		fmt.Fprintf(&text, "\n%s\n", colors.Bold(ui.Line(fmt.Sprintf("%d. %s", i+1, record.Title), width)))
		details := append([]string{strings.TrimSpace(ui.Summary(record, colors))}, ui.Traffic(record)...)
		for _, line := range append(slices.Clone(record.Warnings), record.Error, record.Hint) {
			if line != "" {
				details = append(details, ui.Clean(line))
			}
		}
		for line := range strings.Lines(ui.Lines(details)) {
			text.WriteString("   " + line)
		}
	}
	fmt.Fprintf(&text, "\n%s.\n", r.Summary.headline())
	for _, conflict := range r.Summary.Conflicts {
		fmt.Fprintf(&text, "These would conflict in %s:\n  %s\n  %s\n", paths(conflict.Files, ui.Path), conflict.Branches[0], conflict.Branches[1])
	}
	return text.String()
}

func paths(names []string, show func(string) string) string {
	shown := make([]string, len(names))
	for i, name := range names {
		shown[i] = show(name)
	}
	return strings.Join(shown, ", ")
}
