package logfile

import (
	"io"
	"slices"
)

// AllLines asks NewReader for the whole log.
const AllLines = -1

// Reader shows a log, which may be live, ended, or left by a writer that was killed.
type Reader struct {
	path string
	// lines, unless AllLines, is how many last lines the next Copy starts with.
	lines int
	// position is how far the output has been shown, and previous the last byte shown.
	position int64
	previous byte
}

// NewReader returns a reader that starts with the last lines of the log at path.
func NewReader(path string, lines int) *Reader {
	return &Reader{path: path, lines: lines, previous: '\n'}
}

// Copy writes what the log has gained since the last call, with a line in place
// of any output that is no longer there. Without a log the error is fs.ErrNotExist.
func (r *Reader) Copy(w io.Writer) error {
	s, err := takeSnapshot(r.path)
	if err != nil {
		return err
	}
	defer s.close()
	parts := s.parts()
	if r.lines != AllLines {
		if r.position, err = startOfLastLines(parts, r.lines); err != nil {
			return err
		}
		r.lines = AllLines
	}
	for _, p := range parts {
		if err := r.copyPart(w, p); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) copyPart(w io.Writer, p part) (err error) {
	if p.position > r.position {
		if _, err := io.WriteString(w, gapLine(r.previous, p.position-r.position)); err != nil {
			return err
		}
		r.position, r.previous = p.position, '\n'
	}
	if p.end() <= r.position {
		return nil
	}
	if _, err := io.Copy(w, p.from(r.position)); err != nil {
		return err
	}
	r.position = p.end()
	r.previous, err = lastByte(p)
	return err
}

func lastByte(p part) (byte, error) {
	last := []byte{'\n'}
	if p.size == 0 {
		return last[0], nil
	}
	_, err := p.file.ReadAt(last, p.offset+p.size-1)
	return last[0], err
}

// startOfLastLines returns a position. It reads backwards, so a log of any size costs only what is shown.
func startOfLastLines(parts []part, lines int) (int64, error) {
	var end int64
	for _, p := range parts {
		end = max(end, p.end())
	}
	if lines == 0 {
		return end, nil
	}
	// The last byte, if a line break, starts no line.
	end--
	buf := make([]byte, 32<<10)
	for _, p := range slices.Backward(parts) {
		for end = min(end, p.end()); end > p.position; {
			start := max(p.position, end-int64(len(buf)))
			if _, err := io.ReadFull(p.from(start), buf[:end-start]); err != nil {
				return 0, err
			}
			for ; end > start; end-- {
				if buf[end-start-1] != '\n' {
					continue
				}
				if lines--; lines == 0 {
					return end, nil
				}
			}
		}
	}
	return 0, nil
}
