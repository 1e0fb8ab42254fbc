package supervisor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/envd"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// A request's share of the input follows the link's speed: large enough to
// fill it, and brief enough not to keep a signal waiting.
const (
	minBatch   = 16 << 10
	firstBatch = 256 << 10
	maxBatch   = 2 << 20
	batchTime  = time.Second
)

const endOfTransmission = "\x04"

func launchFrames(job Job) ([]frame, error) {
	var frames []frame
	if job.Evict {
		frames = append(frames, frame{kind: kindEvict})
	}
	if job.Timeout > 0 {
		frames = append(frames, timeoutFrame(job.Timeout))
	}
	streams := "pipes"
	if job.Terminal != nil {
		frames = append(frames, resizeFrame(job.Terminal.Size))
		streams = "terminal"
		if job.Stderr != nil {
			streams = "terminal and pipe"
		}
	}
	fields := slices.Concat([]string{job.Dir, streams}, job.Env, job.Argv)
	if slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(field, "\x00") }) {
		return nil, advice.New("an argument or variable holds a NUL byte", "No program can receive one. Pass such data on standard input.")
	}
	frames = append(frames, frame{kindCommand, uint64(len(job.Env)), []byte(strings.Join(fields, "\x00"))})
	if job.Stdin == nil && job.Terminal == nil {
		frames = append(frames, frame{kind: kindEndInput})
	}
	return frames, nil
}

func timeoutFrame(timeout time.Duration) frame {
	// Zero would mean no timeout, so a fraction of a millisecond counts as one.
	milliseconds := max(timeout.Milliseconds(), 1)
	return frame{kindTimeout, uint64(milliseconds), strconv.AppendInt(nil, sandbox.Grace.Milliseconds(), 10)}
}

func resizeFrame(size sandbox.Size) frame {
	return frame{kind: kindResize, number: uint64(size.Rows)<<16 | uint64(size.Cols)}
}

// send makes one attempt.
func (s *session) send(ctx context.Context, frames ...frame) error {
	select {
	case s.sending <- struct{}{}:
		defer func() { <-s.sending }()
		s.packet = appendFrames(s.packet[:0], frames)
		return s.Daemon.SendInput(ctx, s.pid, s.packet)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) post(ctx context.Context, frames ...frame) error {
	return s.persist(ctx, func() (bool, error) { return false, s.send(ctx, frames...) })
}

// giveUp ends the session over a failure to send. When the supervisor is gone,
// the receiving side knows better why.
func (s *session) giveUp(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, envd.ErrNoProcess) {
		s.abort(err)
	}
}

// feed launches the command, and sends it all that comes up until ctx ends.
func (s *session) feed(ctx context.Context, launch []frame) {
	err := s.post(ctx, launch...)
	if err == nil && s.job.Stdin != nil {
		go func() { s.giveUp(ctx, s.feedInput(ctx)) }()
	}
	signals := s.job.Signals
	var resizes <-chan sandbox.Size
	if s.job.Terminal != nil {
		resizes = s.job.Terminal.Resizes
	}
	for serial := uint64(1); err == nil; serial++ {
		select {
		case signal, open := <-signals:
			if !open {
				signals = nil
				continue
			}
			err = s.post(ctx, frame{kindSignal, serial, []byte{byte(signal)}})
		case size, open := <-resizes:
			if !open {
				resizes = nil
				continue
			}
			err = s.post(ctx, resizeFrame(size))
		case <-s.ackDue:
			err = s.post(ctx, frame{kind: kindAck, number: s.handled.Load()})
		case fd := <-s.breaks:
			err = s.post(ctx, frame{kind: kindBreak, number: fd})
		case <-ctx.Done():
			return
		}
	}
	s.giveUp(ctx, err)
}

func (s *session) feedInput(ctx context.Context) error {
	input := s.job.Stdin
	if s.job.Terminal != nil {
		// A terminal cannot be closed one way.
		input = io.MultiReader(input, strings.NewReader(endOfTransmission))
	}
	chunks := readAhead(ctx, input)
	var pending []byte
	var offset uint64
	for batch := firstBatch; ; {
		for len(pending) == 0 || len(pending) < batch && len(chunks) > 0 {
			chunk, open := <-chunks
			if !open {
				return s.endInput(ctx)
			}
			pending = append(pending, chunk...)
		}
		for offset >= s.taken.Load()+window {
			select {
			case <-s.credited:
			case <-ctx.Done():
				return nil
			}
		}
		var n int
		err := s.persist(ctx, func() (bool, error) {
			n = min(len(pending), batch)
			began := time.Now()
			err := s.send(ctx, frame{kindInput, offset, pending[:n]})
			if err != nil || time.Since(began) > 2*batchTime {
				batch = max(batch/2, minBatch)
			} else if n == batch && time.Since(began) < batchTime {
				batch = min(batch*2, maxBatch)
			}
			return false, err
		})
		if err != nil {
			return err
		}
		offset += uint64(n)
		pending = append(pending[:0], pending[n:]...)
	}
}

// endInput says nothing after a cancellation, when the input is not whole.
func (s *session) endInput(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.post(ctx, frame{kind: kindEndInput})
}

// readAhead keeps reading while a request is under way. As with a pipe, a
// failed read ends the input.
func readAhead(ctx context.Context, r io.Reader) <-chan []byte {
	chunks := make(chan []byte, maxBatch/maxPayload)
	go func() {
		defer close(chunks)
		buf := make([]byte, maxPayload)
		for ctx.Err() == nil {
			n, err := r.Read(buf)
			if n > 0 {
				select {
				case chunks <- bytes.Clone(buf[:n]):
				case <-ctx.Done():
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return chunks
}
