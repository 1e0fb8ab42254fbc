package supervisor

import (
	"context"
	"crypto/rand"
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/backoff"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/envd"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

var (
	//go:embed supervisor.pl
	supervisorScript string
	//go:embed relay.pl
	relayScript string
)

// session is our end of one supervisor.
type session struct {
	*Runner
	job   Job
	abort context.CancelCauseFunc

	address string
	pid     int
	// sending is held during a request, as the daemon wants input serially.
	sending chan struct{}
	packet  []byte

	buf [maxPayload]byte
	// handled counts the bytes of whole frames, and so is where a new stream begins.
	handled atomic.Uint64
	taken   atomic.Uint64
	broken  [3]bool

	ackDue, credited chan struct{}
	breaks           chan uint64
	// exited is closed once result is set.
	exited chan struct{}
	result sandbox.Result
}

func newSession(r *Runner, job Job, abort context.CancelCauseFunc) *session {
	return &session{
		Runner: r, job: job, abort: abort,
		sending:  make(chan struct{}, 1),
		ackDue:   make(chan struct{}, 1),
		credited: make(chan struct{}, 1),
		breaks:   make(chan uint64, 2),
		exited:   make(chan struct{}),
	}
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *session) startScript(ctx context.Context, script string, args ...string) (*envd.Stream, error) {
	return s.Daemon.Start(ctx, envd.Process{
		Cmd:  "perl",
		Args: append([]string{"-e", script, s.address}, args...),
		Envs: map[string]string{"PERL_BADLANG": "0"},
	}, "parallel-cc "+s.job.Label)
}

// open starts a supervisor and waits for its greeting. One whose greeting is
// lost never gets a command, and exits by itself.
func (s *session) open(ctx context.Context) (stream *envd.Stream, err error) {
	err = s.retry(ctx, func() (bool, error) {
		s.address = "parallel-cc-" + rand.Text()
		stream, err = s.startScript(ctx, supervisorScript, strconv.Itoa(window), strconv.Itoa(maxPayload), strconv.Itoa(ackStep))
		if err != nil {
			return false, err
		}
		hello, err := readFrame(stream, &s.buf)
		if err == nil && hello.kind != kindHello {
			err = errGarbled
		}
		if err != nil {
			stream.Close()
			return false, err
		}
		s.pid = stream.PID
		s.handled.Store(uint64(hello.size()))
		return true, nil
	})
	if _, ended := errors.AsType[*envd.ExitError](err); ended {
		return nil, advice.Wrap(err, "the E2B template cannot run commands",
			"The template needs perl, bash and git. Add them to it, or choose another with --e2b-template.")
	}
	return stream, err
}

// receive handles the supervisor's frames up to the last, over as many streams
// as it takes. Once active ends, output is dropped.
func (s *session) receive(ctx, active context.Context, stream *envd.Stream) error {
	err := s.retry(ctx, func() (progress bool, err error) {
		if stream == nil {
			// Reconnect through relay.pl, not the daemon's Connect call. If the daemon has not
			// noticed that the old stream is dead, it blocks every other reader of that process.
			if stream, err = s.startScript(ctx, relayScript, strconv.FormatUint(s.handled.Load(), 10)); err != nil {
				return false, err
			}
		}
		defer func() { stream.Close(); stream = nil }()
		began, before := time.Now(), s.handled.Load()
		err = s.readFrames(active, stream)
		if exit, ok := errors.AsType[*envd.ExitError](err); ok && exit.Code == 0 && active.Err() == nil {
			// A relay from an earlier attempt may have started late and replaced this one, so try again.
			return false, fmt.Errorf("%w: %w", envd.ErrInterrupted, err)
		}
		// A stream that lasted counts as progress too, since a command may print nothing for long.
		return s.handled.Load() > before || time.Since(began) > time.Second, err
	})
	if _, ended := errors.AsType[*envd.ExitError](err); ended {
		return advice.Wrap(err, "the command's supervisor in the E2B sandbox was ended",
			"The command may have killed it or used up the VM's memory, or another process took the sandbox over.")
	}
	return err
}

func (s *session) readFrames(active context.Context, stream *envd.Stream) error {
	for {
		f, err := readFrame(stream, &s.buf)
		if err != nil {
			return err
		}
		switch {
		case f.kind == kindOutput && (f.number == 1 || f.number == 2):
			if active.Err() == nil {
				s.deliver(f.number, f.payload)
			}
		case f.kind == kindCredit:
			s.taken.Store(f.number)
			wake(s.credited)
		case f.kind == kindExit && f.number <= 255:
			s.result = sandbox.Result{ExitCode: int(f.number), TimedOut: len(f.payload) > 0}
			close(s.exited)
			// Reading to the end keeps the connection for the next command.
			_, _ = io.Copy(io.Discard, stream)
			return nil
		case f.kind == kindFailed:
			return advice.New("the command was not started: "+envd.Printable(f.payload),
				"Check that the folder exists in the sandbox; ignored and empty folders are not sent.")
		default:
			return errGarbled
		}
		size := uint64(f.size())
		if handled := s.handled.Add(size); handled/ackStep != (handled-size)/ackStep {
			wake(s.ackDue)
		}
	}
}

func (s *session) deliver(fd uint64, data []byte) {
	w := s.job.Stdout
	if fd == 2 {
		w = s.job.Stderr
	}
	if w == nil || s.broken[fd] {
		return
	}
	if _, err := w.Write(data); err != nil {
		s.broken[fd] = true
		s.breaks <- fd
	}
}

// quit makes the supervisor kill whatever is left and exit. It goes on
// trying after Run has returned, so an outage cannot leave a command running.
func (s *session) quit(work context.Context) {
	err := envd.ErrInterrupted
	for errors.Is(err, envd.ErrInterrupted) && s.Context.Err() == nil {
		err = s.sendWithRetry(s.Context, frame{kind: kindQuit})
	}
	_ = backoff.Sleep(work, quitGrace)
	s.abort(err)
}
