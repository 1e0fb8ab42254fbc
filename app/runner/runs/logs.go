package runs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/logfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// AllLines asks Logs for the whole log.
const AllLines = -1

const pollInterval = 100 * time.Millisecond

// Logs writes the last lines of a run's log and, with follow, all that is added until the run ends.
func (r Run) Logs(ctx context.Context, w io.Writer, lines int, follow bool) error {
	folder := r.folder
	log := logfile.NewReader(folder.LogFile(), lines)
	for first := true; ; first = false {
		// Asked before reading, so that the last lines are not missed.
		more := follow && folder.IsHeld()
		switch err := log.Copy(w); {
		case errors.Is(err, fs.ErrNotExist) && first:
			return advice.New(fmt.Sprintf("the output of run %s was passed through, not logged", folder.ID),
				"Only agent, detached and batch runs are logged. Use --detach, or redirect the output.")
		case errors.Is(err, fs.ErrNotExist):
			return advice.New(fmt.Sprintf("the log of run %s was removed while it was being shown", folder.ID),
				"Follow a run to its end before you prune it.")
		case err != nil:
			return advice.Wrap(err, "cannot show the log", "It is in "+folder.LogFile()+".")
		case !more || ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pollInterval)
	}
}
