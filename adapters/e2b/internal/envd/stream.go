package envd

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"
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

type startRequest struct {
	Process Process `json:"process"`
	Tag     string  `json:"tag"`
	Stdin   bool    `json:"stdin"`
}

// startReply has one of its events set, or none in a keep-alive.
type startReply struct {
	Event struct {
		Start struct{ PID int }
		Data  struct{ Stdout, Stderr []byte }
		End   *ExitError
	}
}

// Stream is the standard output of a process.
type Stream struct {
	PID int

	client   *Client
	replies  *connect.ServerStreamForClient[startReply]
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer

	stdout, stderr []byte
	end            *ExitError
}

// Start starts a process with an open standard input.
func (c *Client) Start(ctx context.Context, process Process, tag string) (*Stream, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &Stream{client: c, ctx: ctx, cancel: cancel, watchdog: time.AfterFunc(c.IdleTimeout, func() { cancel(errNoAnswer) })}
	var err error
	s.replies, err = newRPC[startRequest, startReply](c, "Start").CallServerStream(ctx, connect.NewRequest(&startRequest{process, tag, true}))
	if err != nil {
		err = c.explain(ctx, err)
	}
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
	if s.replies != nil {
		_ = s.replies.Close()
	}
}

func (s *Stream) next() error {
	if s.end != nil {
		return s.end
	}
	// The watchdog runs only while we wait here, so that a slow reader is not taken for a dead connection.
	s.watchdog.Reset(s.client.IdleTimeout)
	defer s.watchdog.Stop()
	if !s.replies.Receive() {
		if err := s.replies.Err(); err != nil {
			return s.client.explain(s.ctx, err)
		}
		return s.client.interrupted(s.ctx, errors.New("the stream ended before the process"))
	}
	event := s.replies.Msg().Event
	switch {
	case event.Start.PID != 0:
		s.PID = event.Start.PID
	case event.End != nil:
		s.end = event.End
		s.end.stderr = Printable(s.stderr)
		// Reading the end of the stream keeps the connection for the next call.
		s.replies.Receive()
	}
	s.stdout = event.Data.Stdout
	s.stderr = append(s.stderr, event.Data.Stderr[:min(len(event.Data.Stderr), maxErrorText-len(s.stderr))]...)
	return nil
}
