package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
	"github.com/parallel-cc/parallel-cc/app/runner/runs"
	"github.com/parallel-cc/parallel-cc/core/run"
)

// named returns the one run that a command's argument, or --session-id, names.
func (inv *invocation) named(c *cli.Context) (runs.Run, error) {
	id := inv.sessionID
	if id == "" || c.NArg() > 0 {
		if err := operands(c, 1); err != nil {
			return runs.Run{}, err
		}
		id = c.Args().First()
	}
	return inv.find(id)
}

// find returns the run that the start of an ID names. "last" is that of the current repository, if there is one.
func (inv *invocation) find(name string) (runs.Run, error) {
	manager := inv.manager()
	if name != "last" {
		return manager.Find(name)
	}
	if location, err := inv.locate(); err == nil && location.IsRepo {
		return manager.Last(location.Root)
	}
	return manager.Last("")
}

func (inv *invocation) list(c *cli.Context) error {
	if err := operands(c, 0); err != nil {
		return err
	}
	records, damaged, err := inv.manager().List()
	if err != nil {
		return err
	}
	for _, err := range damaged {
		inv.console.Error(err)
	}
	rows := [][]string{{"ID", "STATUS", "PROVIDER", "STARTED", "TIME", "COST", "TASK"}}
	for i, record := range records {
		if record.Status.Live() {
			record.ElapsedMS = time.Since(record.StartedAt).Milliseconds()
		}
		records[i] = ui.Document(record)
		rows = append(rows, []string{
			string(record.ID), string(record.Status), record.Provider, ago(record.StartedAt),
			ui.Duration(record.ElapsedMS), ui.Cost(record.CostUSD), record.Title,
		})
	}
	switch {
	case inv.json:
		return ui.JSON(inv.console, struct {
			Total    int          `json:"total"`
			Sessions []run.Record `json:"sessions"`
		}{len(records), records})
	case len(records) == 0:
		fmt.Fprintln(inv.console.Out, "No runs yet.")
	default:
		fmt.Fprint(inv.console.Out, ui.Lines(ui.Table(rows, inv.console.Width(160))))
	}
	return nil
}

func ago(t time.Time) string {
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", int(d.Hours()))
	default:
		return fmt.Sprintf("%dd ago", int(d.Hours()/24))
	}
}

func (inv *invocation) status(c *cli.Context) error {
	named, err := inv.named(c)
	if err != nil {
		return err
	}
	record, health, err := named.Status(c.Context)
	if err != nil {
		return err
	}
	if inv.json {
		return ui.JSON(inv.console, struct {
			run.Record
			Health runs.Health `json:"health"`
		}{ui.Document(record), health})
	}

	var lines []string
	fact := func(name, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("%-11s%s", name+":", plaintext.Clean(value)))
		}
	}
	fact("Run", string(record.ID))
	fact("Task", plaintext.Line(record.Title, inv.console.Width(211)-11))
	fact("Status", string(record.Status))
	if record.ExitCode != nil {
		fact("Exit", fmt.Sprint(*record.ExitCode))
	}
	fact("Health", string(health))
	fact("Provider", record.Provider)
	fact("Workspace", plaintext.Path(record.Workspace))
	fact("Branch", record.Branch)
	fact("Started", record.StartedAt.Local().Format(time.DateTime))
	fact("Elapsed", ui.Duration(record.ElapsedMS))
	if record.Metrics.CPUTimeMS > 0 || record.Status.Live() {
		fact("CPU", ui.Duration(record.Metrics.CPUTimeMS))
	}
	if record.Status.Live() {
		fact("Memory", units.BytesSize(float64(record.Metrics.MemoryBytes)))
		if size := record.Metrics.TempBytes; size > 0 {
			fact("Temporary", units.BytesSize(float64(size)))
		}
	}
	fact("Cost", ui.Cost(record.CostUSD))
	for _, skip := range record.Skipped {
		fact("Skipped", skip.Provider+": "+skip.Reason)
	}
	for _, warning := range record.Warnings {
		fact("Warning", warning)
	}
	fact("Error", record.Error)
	fact("Hint", record.Hint)
	if len(record.ChangedFiles) > 0 {
		lines = append(lines, ui.Changes(record.ChangedFiles)...)
	}
	inv.console.Print(inv.console.Out, ui.Lines(lines))
	fmt.Fprint(inv.console.Out, plaintext.Clean(ui.Lines(ui.Traffic(record))))
	return nil
}

func (inv *invocation) logs(c *cli.Context) error {
	lines, err := count("lines", inv.lines, 0, runs.AllLines)
	if err != nil {
		return err
	}
	named, err := inv.named(c)
	if err != nil {
		return err
	}
	if !inv.json {
		return named.Logs(c.Context, inv.console.Out, lines, inv.follow)
	}
	var output strings.Builder
	if err := named.Logs(c.Context, &output, lines, inv.follow); err != nil {
		return err
	}
	return ui.JSON(inv.console, outcome{Success: true, ID: named.ID(), Output: new(output.String())})
}
