package manage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/store"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// AllLines asks Logs for the whole log.
const AllLines = -1

const pollInterval = 100 * time.Millisecond

// Logs writes the last lines of a run's log and, with follow, all that is added until the run ends.
func Logs(folder store.Folder, w io.Writer, lines int, follow bool) error {
	file, err := os.Open(folder.LogFile())
	if errors.Is(err, fs.ErrNotExist) {
		return advice.New(fmt.Sprintf("the output of run %s was passed through, not logged", folder.ID),
			"Only agent, detached and batch runs are logged. Use --detach, or redirect the output.")
	}
	if err == nil {
		defer file.Close()
		err = seekLastLines(file, lines)
	}
	for err == nil {
		// Asked before reading, so that the last lines are not missed.
		more := follow && folder.IsHeld()
		if _, err = io.Copy(w, file); !more {
			break
		}
		time.Sleep(pollInterval)
	}
	if err != nil {
		return advice.Wrap(err, "cannot show the log", "It is in "+folder.LogFile()+".")
	}
	return nil
}

// seekLastLines reads backwards, so a log of any size costs only what is shown.
func seekLastLines(file *os.File, lines int) error {
	if lines == AllLines {
		return nil
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil || lines == 0 {
		return err
	}
	buf := make([]byte, 32<<10)
	// The last byte, if a line break, starts no line.
	for end := size - 1; end > 0; {
		start := max(0, end-int64(len(buf)))
		if _, err := file.ReadAt(buf[:end-start], start); err != nil {
			return err
		}
		for ; end > start; end-- {
			if buf[end-start-1] != '\n' {
				continue
			}
			if lines--; lines == 0 {
				_, err := file.Seek(end, io.SeekStart)
				return err
			}
		}
	}
	_, err = file.Seek(0, io.SeekStart)
	return err
}
