package envd

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	envelopeSize = 5
	flagFinal    = 2
	maxMessage   = 1 << 20
)

// Process is a program for the daemon to start. Anyone in the VM can list it.
type Process struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args"`
	Envs map[string]string `json:"envs"`
}

// ExitError is how every Stream of a process that ended finishes.
type ExitError struct {
	// Code is -1 after a signal.
	Code   int    `json:"exitCode"`
	Status string `json:"status"`
	stderr string
}

func (e *ExitError) Error() string {
	if e.stderr != "" {
		return e.stderr
	}
	return Printable([]byte(e.Status))
}

// Stream is the standard output of a process.
type Stream struct {
	PID int

	client   *Client
	body     io.ReadCloser
	cancel   context.CancelCauseFunc
	watchdog *time.Timer

	message        []byte
	stdout, stderr []byte
	end            *ExitError
}

// Start starts a process with an open standard input.
func (c *Client) Start(ctx context.Context, process Process, tag string) (*Stream, error) {
	request, err := json.Marshal(struct {
		Process Process `json:"process"`
		Tag     string  `json:"tag"`
		Stdin   bool    `json:"stdin"`
	}{process, tag, true})
	if err != nil {
		return nil, err
	}
	envelope := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request)))

	ctx, cancel := context.WithCancelCause(ctx)
	s := &Stream{client: c, cancel: cancel, watchdog: time.AfterFunc(c.Silence, func() { cancel(errSilent) })}
	s.body, err = c.call(ctx, "Start", "application/connect+json", append(envelope, request...))
	for err == nil && s.PID == 0 {
		err = s.next()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Read never returns io.EOF: a stream ends with an *ExitError, or it failed.
func (s *Stream) Read(p []byte) (int, error) {
	for len(s.stdout) == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.stdout)
	s.stdout = s.stdout[n:]
	return n, nil
}

// Close drops the stream. The process goes on.
func (s *Stream) Close() {
	s.watchdog.Stop()
	s.cancel(nil)
	if s.body != nil {
		_ = s.body.Close()
	}
}

func (s *Stream) next() error {
	if s.end != nil {
		return s.end
	}
	// Time that the caller spends elsewhere is not silence.
	s.watchdog.Reset(s.client.Silence)
	defer s.watchdog.Stop()
	flag, err := s.readMessage()
	if err != nil {
		return s.client.interrupted(err)
	}
	var message struct {
		Event struct {
			Start struct{ PID int }
			Data  struct{ Stdout, Stderr []byte }
			End   *ExitError
		}
		Error *fault
	}
	if err := json.Unmarshal(s.message, &message); err != nil {
		return s.client.interrupted(err)
	}
	event := message.Event
	switch {
	case message.Error != nil:
		return s.client.explain(http.StatusOK, *message.Error)
	case flag&flagFinal != 0:
		return s.client.interrupted(errors.New("the stream ended before the process"))
	case event.Start.PID != 0:
		s.PID = event.Start.PID
	case event.End != nil:
		s.end = event.End
		s.end.stderr = Printable(s.stderr)
		_, _ = io.CopyN(io.Discard, s.body, maxReply)
	}
	s.stdout = event.Data.Stdout
	s.stderr = append(s.stderr, event.Data.Stderr[:min(len(event.Data.Stderr), maxReply-len(s.stderr))]...)
	return nil
}

func (s *Stream) readMessage() (flag byte, err error) {
	var envelope [envelopeSize]byte
	if _, err := io.ReadFull(s.body, envelope[:]); err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(envelope[1:])
	if length > maxMessage {
		return 0, fmt.Errorf("a message claims %d bytes", length)
	}
	s.message = slices.Grow(s.message[:0], int(length))[:length]
	_, err = io.ReadFull(s.body, s.message)
	return envelope[0], err
}
