package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/logfile"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const outputHint = "Give --output-dir a folder that you can write."

func makeOutputDir(dir string) error {
	if dir == "" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return advice.Wrap(err, "cannot make the output folder", outputHint)
	}
	return nil
}

// writeOutput writes report.md, and a folder for each task.
func (b *Batch) writeOutput(ctx context.Context, result Result) error {
	if b.opts.OutputDir == "" {
		return nil
	}
	// An earlier run in place may have left links in the folder.
	root, err := os.OpenRoot(b.opts.OutputDir)
	if err != nil {
		return advice.Wrap(err, "cannot write the report", outputHint)
	}
	defer root.Close()
	write := func(name string, fill func(io.Writer) error) {
		mkdirErr := root.MkdirAll(filepath.Dir(name), 0o755)
		file, createErr := root.Create(name)
		if err = errors.Join(err, mkdirErr, createErr); createErr == nil {
			err = errors.Join(err, fill(file), file.Close())
		}
	}

	write("report.md", func(w io.Writer) error {
		_, err := io.WriteString(w, result.markdown())
		return err
	})
	for i, record := range result.Tasks {
		dir := fmt.Sprintf("task-%d", i+1)
		write(filepath.Join(dir, "record.json"), func(w io.Writer) error { return ui.WriteJSON(w, record) })
		write(filepath.Join(dir, "output.log"), logfile.NewReader(b.runs[i].Folder.LogFile(), logfile.AllLines).Copy)
		write(filepath.Join(dir, "changes.patch"), func(w io.Writer) error {
			if len(record.ChangedFiles) == 0 {
				return nil
			}
			checkout, err := b.checkout(i)
			if err != nil {
				return err
			}
			return checkout.Diff(ctx, w)
		})
	}
	if err != nil {
		return advice.Wrap(err, "cannot write the report", "The branches are safe. "+outputHint)
	}
	return nil
}

func (r Result) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# parallel-cc report\n\n%s.\n\n", r.Summary.headline())
	text.WriteString("| Task | Status | Branch | Files | Time | Cost | Prompt |\n|---|---|---|---|---|---|---|\n")
	for i, task := range r.Tasks {
		fmt.Fprintf(&text, "| [%[1]d](task-%[1]d/) | %s | %s | %d | %s | %s | %s |\n", i+1, task.Status, literal(task.Branch),
			len(task.ChangedFiles), ui.Duration(task.ElapsedMS), ui.Cost(task.CostUSD), literal(task.Title))
	}
	fileName := func(name string) string { return literal(ui.Path(name)) }
	if len(r.Summary.ConflictsByFile) > 0 || !r.Summary.ConflictsChecked {
		text.WriteString("\n## Conflicts\n\n")
	}
	for _, group := range r.Summary.conflictGroups() {
		fmt.Fprintf(&text, "- %s: %s\n", paths(group.files, fileName), paths(group.branches, literal))
	}
	if !r.Summary.ConflictsChecked {
		text.WriteString("- " + unchecked + "\n")
	}
	for i, task := range r.Tasks {
		fmt.Fprintf(&text, "\n## Task %d\n\n- Run: %s\n", i+1, task.ID)
		if len(task.ChangedFiles) > 0 {
			fmt.Fprintf(&text, "- Changed: %s\n", paths(task.ChangedFiles, fileName))
		}
		for _, line := range append(append(ui.Traffic(task), task.Warnings...), task.Error, task.Hint) {
			if line != "" {
				fmt.Fprintf(&text, "- %s\n", literal(line))
			}
		}
	}
	return text.String()
}

// literal keeps text from being read as Markdown or HTML.
func literal(text string) string {
	var escaped strings.Builder
	for _, r := range ui.Line(text, 1000) {
		if strings.ContainsRune("\\`*_[]<>|&~$!", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}
