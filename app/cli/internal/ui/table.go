package ui

import (
	"strings"

	"github.com/parallel-cc/parallel-cc/app/internal/columns"
	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
)

// Table lines up rows of clean cells. The last column is cut to fit width.
func Table(rows [][]string, width int) []string {
	if len(rows) == 0 {
		return nil
	}
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i, cell := range row[:last] {
			widths[i] = max(widths[i], columns.Width(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row[:last] {
			line.WriteString(columns.Pad(cell, widths[i]+2))
		}
		const leastRoom = 12
		room := max(width-columns.Width(line.String()), leastRoom)
		lines[n] = strings.TrimRight(line.String()+plaintext.Line(row[last], room), " ")
	}
	return lines
}

// Lines joins lines into text that ends in a line break.
func Lines(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}
