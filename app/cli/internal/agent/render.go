package agent

import (
	"fmt"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/columns"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
)

// Brief shows a step as progress: the agent's words whole, and the start of the rest.
func (s Step) Brief(colors ui.Palette, width int) string {
	width = max(width, 40)
	switch s.Kind {
	case Said:
		return strings.TrimSpace(ui.Clean(s.Text)) + "\n"
	case Called:
		tool := ui.Line(s.Tool, 24)
		return strings.TrimSpace(colors.Bold("> "+tool)+" "+ui.Line(s.Text, width-columns.Width(tool)-3)) + "\n"
	case Other:
		return colors.Dim(ui.Line(s.Text, width)) + "\n"
	default:
		paint := colors.Dim
		if s.Kind == ToolFailed {
			paint = colors.Bad
		}
		return excerpt(s.Text, paint, width)
	}
}

func excerpt(text string, paint func(string) string, width int) string {
	const shown = 4
	var out strings.Builder
	count := 0
	for line := range strings.Lines(strings.TrimSpace(text)) {
		if count++; count <= shown {
			out.WriteString(paint("  "+ui.Line(line, width-2)) + "\n")
		}
	}
	if count > shown {
		out.WriteString(paint(fmt.Sprintf("  … %s more", ui.Count(count-shown, "line"))) + "\n")
	}
	return out.String()
}

// Full shows all that was kept of a step, for the log.
func (s Step) Full() string {
	text := strings.TrimRight(ui.Clean(s.Text), "\n")
	switch s.Kind {
	case Called:
		return ui.Clean("> "+s.Tool+" "+s.Input) + "\n"
	case Returned, ToolFailed:
		return "  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n"
	default:
		return text + "\n"
	}
}

// Activity says in a few words what the agent is doing. It is empty for a tool's result.
func (s Step) Activity() string {
	if s.Kind == Returned || s.Kind == ToolFailed {
		return ""
	}
	return ui.Line(s.Tool+" "+s.Text, 200)
}
