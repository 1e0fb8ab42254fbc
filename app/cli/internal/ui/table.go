package ui

import (
	"strings"
	"unicode/utf8"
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
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row[:last] {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-utf8.RuneCountInString(cell)+2))
		}
		const leastRoom = 12
		room := max(width-utf8.RuneCountInString(line.String()), leastRoom)
		lines[n] = strings.TrimRight(line.String()+Line(row[last], room), " ")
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
