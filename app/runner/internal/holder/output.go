package holder

import (
	"io"

	"github.com/parallel-cc/parallel-cc/app/internal/outbuf"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// buffers keep a client that does not read from holding up the run.
type buffers []*outbuf.Writer

// buffer puts a buffer in front of each output of cmd.
func buffer(cmd *sandbox.Command) buffers {
	var all buffers
	wrap := func(w io.Writer) io.Writer {
		if w == nil {
			return nil
		}
		all = append(all, outbuf.New(w))
		return all[len(all)-1]
	}
	same := cmd.Stdout == cmd.Stderr
	if cmd.Stdout = wrap(cmd.Stdout); same {
		cmd.Stderr = cmd.Stdout
	} else {
		cmd.Stderr = wrap(cmd.Stderr)
	}
	return all
}

func (b buffers) stopWaiting() {
	for _, w := range b {
		w.StopWaiting()
	}
}

// flush reports whether the client has got all the output. It gives up sooner than Server.Close.
func (b buffers) flush() (whole bool) {
	whole = true
	for _, w := range b {
		whole = w.Flush(closeTimeout/4) == 0 && whole
	}
	return whole
}
