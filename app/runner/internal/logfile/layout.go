// Package logfile stores a run's output under a cap, keeping its start and its end.
//
// The start goes to the log file itself. What follows goes to segments beside
// it, of which the oldest are deleted. Each is named by its position: the
// number of bytes that were output before it. So the end is on disk at every
// moment, and a reader can tell how much is missing. When the run ends, Join
// moves the segments into the log file, after a line about what was left out.
//
//	output.log           the start; after Join, the whole log as plain text
//	output.log.POSITION  a segment
//	output.log.json      where Join wrote that line, if anything was left out
package logfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/parallel-cc/parallel-cc/app/internal/atomicfile"
)

func segmentPath(path string, position int64) string {
	return path + "." + strconv.FormatInt(position, 10)
}

// listSegments returns the positions of a log's segments, oldest first.
func listSegments(path string) ([]int64, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	var positions []int64
	for _, entry := range entries {
		position, _ := strconv.ParseInt(strings.TrimPrefix(filepath.Ext(entry.Name()), "."), 10, 64)
		if entry.Type().IsRegular() && entry.Name() == filepath.Base(segmentPath(path, position)) {
			positions = append(positions, position)
		}
	}
	slices.Sort(positions)
	return positions, err
}

// gapLine stands for output that was left out. previous is the byte before it.
func gapLine(previous byte, size int64) string {
	line := fmt.Sprintf("parallel-cc: left out %s of output here (%d bytes), to cap the log's size\n", units.BytesSize(float64(size)), size)
	if previous != '\n' {
		return "\n" + line
	}
	return line
}

const formatVersion = 1

// cut says where a joined log file has its gap line. With it, a reader that
// was following the segments finds its place in that file.
type cut struct {
	FormatVersion int `json:"formatVersion"`
	// LineStart and LineEnd are the line's offsets in the log file.
	LineStart int64 `json:"lineStart"`
	LineEnd   int64 `json:"lineEnd"`
	// Resume is the position of the output that follows the line.
	Resume int64 `json:"resume"`
}

func cutPath(path string) string { return path + ".json" }

func (c cut) save(path string) error {
	c.FormatVersion = formatVersion
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return atomicfile.WritePrivate(cutPath(path), append(data, '\n'))
}

// loadCut returns nil for a log file that has no gap line.
func loadCut(path string) (*cut, error) {
	data, err := os.ReadFile(cutPath(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var c cut
	if json.Unmarshal(data, &c) != nil || c.FormatVersion != formatVersion || c.LineStart < 0 || c.LineEnd < c.LineStart || c.Resume < c.LineStart {
		return nil, fmt.Errorf("%s is damaged, or was written by a later parallel-cc", cutPath(path))
	}
	return &c, nil
}
