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

// Input is sent in batches whose size follows the connection's speed. A batch should
// take about batchTime: smaller wastes round trips, and larger delays a signal queued behind it.
const (
	minBatch   = 16 << 10
	firstBatch = 256 << 10
	maxBatch   = 2 << 20
	batchTime  = time.Second
)

const endOfTransmission = "\x04"

func launchFrames(job Job) ([]frame, error) {
	var frames []frame
	if job.KillOthers {
		frames = append(frames, frame{kind: kindKillOthers})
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

// sendOnce makes one attempt.
func (s *session) sendOnce(ctx context.Context, frames ...frame) error {
	select {
	case s.sending <- struct{}{}:
		defer func() { <-s.sending }()
		s.packet = appendFrames(s.packet[:0], frames)
		return s.Daemon.SendInput(ctx, s.pid, s.packet)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) sendWithRetry(ctx context.Context, frames ...frame) error {
	return s.retry(ctx, func() (bool, error) { return false, s.sendOnce(ctx, frames...) })
}

// abortOnSendError ends the session over a failure to send. If the supervisor
// has ended, receive reports that instead, with the reason.
func (s *session) abortOnSendError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, envd.ErrNoProcess) {
		s.abort(err)
	}
}

// feed launches the command, then sends input, signals, resizes and acknowledgements until ctx ends.
func (s *session) feed(ctx context.Context, launch []frame) {
	err := s.sendWithRetry(ctx, launch...)
	if err == nil && s.job.Stdin != nil {
		go func() { s.abortOnSendError(ctx, s.feedInput(ctx)) }()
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
			err = s.sendWithRetry(ctx, frame{kindSignal, serial, []byte{byte(signal)}})
		case size, open := <-resizes:
			if !open {
				resizes = nil
				continue
			}
			err = s.sendWithRetry(ctx, resizeFrame(size))
		case <-s.ackDue:
			err = s.sendWithRetry(ctx, frame{kind: kindAck, number: s.handled.Load()})
		case fd := <-s.breaks:
			err = s.sendWithRetry(ctx, frame{kind: kindBreak, number: fd})
		case <-ctx.Done():
			return
		}
	}
	s.abortOnSendError(ctx, err)
}

func (s *session) feedInput(ctx context.Context) error {
	input := s.job.Stdin
	if s.job.Terminal != nil {
		// A terminal's input cannot be closed alone, so type Ctrl-D at the end.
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
		err := s.retry(ctx, func() (bool, error) {
			n = min(len(pending), batch)
			began := time.Now()
			err := s.sendOnce(ctx, frame{kindInput, offset, pending[:n]})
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

// endInput sends nothing after a cancellation, or the command would take cut-off input for all of it.
func (s *session) endInput(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.sendWithRetry(ctx, frame{kind: kindEndInput})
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
