package logfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

// part is an unbroken stretch of output in one file.
type part struct {
	file *os.File
	// offset is where it starts in the file, and position where in the output.
	offset, position, size int64
}

func (p part) end() int64 { return p.position + p.size }

// from reads the part from a position on.
func (p part) from(position int64) *io.SectionReader {
	skipped := min(max(0, position-p.position), p.size)
	return io.NewSectionReader(p.file, p.offset+skipped, p.size-skipped)
}

// snapshot is a log at one moment. Its files are open, so they stay readable when the writer deletes them.
type snapshot struct {
	// logged is the log file: the start and, after a gap line, what was joined to it.
	logged []part
	// segments are oldest first. During a Join, the first may also be in the log file.
	segments []part
}

// joined is the position up to which the log file reaches.
func (s *snapshot) joined() int64 { return s.logged[len(s.logged)-1].end() }

// parts lists the log in order, without the segments that Join has passed but could not delete.
func (s *snapshot) parts() []part {
	pending := slices.DeleteFunc(slices.Clone(s.segments), func(p part) bool { return p.end() <= s.joined() })
	return slices.Concat(s.logged, pending)
}

// takeSnapshot opens things in the reverse of the order in which Join changes
// them, so that output which is just being moved is found in one place or the other.
func takeSnapshot(path string) (*snapshot, error) {
	s := &snapshot{}
	err := s.openSegments(path)
	if err == nil {
		err = s.openLogFile(path)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *snapshot) openSegments(path string) error {
	for len(s.segments) == 0 {
		positions, err := listSegments(path)
		if err != nil || len(positions) == 0 {
			return err
		}
		// Newest first, since the oldest is the next to be deleted. If all have gone, list them again.
		for _, position := range slices.Backward(positions) {
			segment, err := openPart(segmentPath(path, position), position)
			if errors.Is(err, fs.ErrNotExist) {
				break
			}
			if err != nil {
				return err
			}
			s.segments = slices.Insert(s.segments, 0, segment)
		}
	}
	return nil
}

func (s *snapshot) openLogFile(path string) error {
	whole, err := openPart(path, 0)
	if err != nil {
		return err
	}
	s.logged = []part{whole}
	c, err := loadCut(path)
	if c == nil {
		return err
	}
	s.logged[0].size = min(whole.size, c.LineStart)
	if whole.size >= c.LineEnd {
		s.logged = append(s.logged, part{whole.file, c.LineEnd, c.Resume, whole.size - c.LineEnd})
	}
	return nil
}

func openPart(path string, position int64) (part, error) {
	file, err := os.Open(path)
	if err != nil {
		return part{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return part{}, errors.Join(err, file.Close())
	}
	return part{file: file, position: position, size: info.Size()}, nil
}

func (s *snapshot) close() {
	for _, p := range slices.Concat(s.logged, s.segments) {
		_ = p.file.Close()
	}
}
