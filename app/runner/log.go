package runner

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/logfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/agent"
)

// outputLog is a run's log file. A nil one logs nothing. A full disk costs the
// rest of the log, never the run.
type outputLog struct {
	onFailure func(string)

	mu   sync.Mutex
	file *logfile.Writer
	err  error
}

func openLog(path string, onFailure func(string)) (*outputLog, error) {
	file, err := logfile.Create(path)
	if err != nil {
		return nil, advice.Wrap(err, "cannot start the run's log", "Make room in the state folder.")
	}
	return &outputLog{file: file, onFailure: onFailure}, nil
}

func (l *outputLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return len(p), nil
	}
	if _, l.err = l.file.Write(p); l.err != nil {
		l.onFailure(fmt.Sprintf("the log stops here (%v); make room in the state folder", l.err))
	}
	return len(p), nil
}

func (l *outputLog) notice(line string) {
	if l != nil {
		fmt.Fprintf(l, "parallel-cc: %s\n", plaintext.Clean(line))
	}
}

// agentEvent logs all that was kept of an event.
func (l *outputLog) agentEvent(e agent.Event) {
	text := strings.TrimRight(plaintext.Clean(e.Text), "\n")
	switch e.Kind {
	case agent.Answer:
		return
	case agent.ToolCall:
		text = plaintext.Clean("> " + e.Tool + " " + e.Input)
	case agent.ToolResult, agent.ToolFailure:
		text = "  " + strings.ReplaceAll(text, "\n", "\n  ")
	}
	fmt.Fprintln(l, text)
}

// beside returns a writer to both the log and w, which may be nil.
func (l *outputLog) beside(w io.Writer) io.Writer {
	switch {
	case l == nil:
		return w
	case w == nil:
		return l
	default:
		return tee{l, w}
	}
}

func (l *outputLog) close() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.file.Close(); err != nil && l.err == nil {
		l.onFailure(fmt.Sprintf("the log could not be joined into one file (%v); `parallel-cc logs` still shows all of it", err))
	}
	l.err = os.ErrClosed
}

// tee also shows what it keeps. The work goes on when nobody watches any more.
type tee struct{ keep, show io.Writer }

func (t tee) Write(p []byte) (int, error) {
	_, _ = t.show.Write(p)
	return t.keep.Write(p)
}
