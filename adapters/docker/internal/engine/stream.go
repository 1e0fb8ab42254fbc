package engine

import (
	"io"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/capped"
)

// Stream is a container's standard input and output as one connection.
type Stream struct {
	attached client.HijackedResponse
	stdout   *io.PipeReader
	stderr   capped.Head
	done     chan struct{}
}

func newStream(attached client.HijackedResponse) *Stream {
	reader, writer := io.Pipe()
	s := &Stream{attached: attached, stdout: reader, stderr: capped.Head{Limit: 1024}, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		_, err := stdcopy.StdCopy(writer, &s.stderr, attached.Reader)
		writer.CloseWithError(err)
	}()
	return s
}

func (s *Stream) Read(p []byte) (int, error) { return s.stdout.Read(p) }

// Write never fails. A guest that cannot start breaks the connection while its
// reason is still on the way; the end of the output follows, and ends the link.
func (s *Stream) Write(p []byte) (int, error) {
	_, _ = s.attached.Conn.Write(p)
	return len(p), nil
}

// Close detaches from the container.
func (s *Stream) Close() error {
	s.attached.Close()
	return s.stdout.Close()
}

// ExitMessage closes the stream, and returns the first line of the guest's standard error.
func (s *Stream) ExitMessage() string {
	_ = s.Close()
	<-s.done
	line, _, _ := strings.Cut(strings.TrimSpace(s.stderr.String()), "\n")
	return line
}
