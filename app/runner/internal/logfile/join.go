package logfile

import (
	"errors"
	"io"
	"os"
	"strings"
)

// Join makes one file of a log whose writer has ended or died. Readers see the
// same log before, during and after, and a Join that was cut short can be repeated.
func Join(path string) error {
	if positions, err := listSegments(path); err != nil || len(positions) == 0 {
		return err
	}
	s, err := takeSnapshot(path)
	if err != nil {
		return err
	}
	defer s.close()
	joined := s.joined()
	// The log file has one gap at most, so only the last unbroken run of segments can stay.
	var resume, next int64
	for _, segment := range s.segments {
		if segment.position != next {
			resume = segment.position
		}
		next = segment.end()
	}
	if resume > joined {
		if err := appendGapLine(path, s.logged[0], resume); err != nil {
			return err
		}
		joined = resume
	}
	for _, segment := range s.segments {
		if err := appendTo(path, segment.from(joined)); err != nil {
			return err
		}
		// Deleting each at once leaves room for the next. Where that fails, as on
		// Windows while a reader has the file open, readers skip the second copy.
		_ = segment.file.Close()
		_ = os.Remove(segment.file.Name())
	}
	return nil
}

func appendGapLine(path string, start part, resume int64) error {
	previous, err := lastByte(start)
	if err != nil {
		return err
	}
	// An earlier Join may have written half of the line.
	if err := os.Truncate(path, start.size); err != nil {
		return err
	}
	line := gapLine(previous, resume-start.size)
	if err := (cut{LineStart: start.size, LineEnd: start.size + int64(len(line)), Resume: resume}).save(path); err != nil {
		return err
	}
	return appendTo(path, strings.NewReader(line))
}

func appendTo(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
