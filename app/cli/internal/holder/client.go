package holder

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"sync"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// ErrNoHolder means that no process holds the run, or that it went away before it answered.
var ErrNoHolder = errors.New("the run is not running")

// Client reaches the holder of the run whose folder is Dir.
type Client struct{ Dir string }

// Status returns the run with fresh metrics, and its sandbox's state.
func (c Client) Status(ctx context.Context) (run.Record, sandbox.State, error) {
	answer, err := c.call(ctx, request{Op: opStatus}, sandbox.Command{})
	return answer.Record.unpack(), answer.State, err
}

// Stop cancels the run, and returns once its work is collected.
func (c Client) Stop(ctx context.Context) (run.Record, error) {
	answer, err := c.call(ctx, request{Op: opStop}, sandbox.Command{})
	return answer.Record.unpack(), err
}

// Snapshot has the holder store the work so far.
func (c Client) Snapshot(ctx context.Context) (run.Record, error) {
	answer, err := c.call(ctx, request{Op: opSnapshot}, sandbox.Command{})
	return answer.Record.unpack(), err
}

// Exec runs a command in the sandbox.
func (c Client) Exec(ctx context.Context, cmd sandbox.Command) (sandbox.Result, error) {
	answer, err := c.call(ctx, request{Op: opExec}, cmd)
	return answer.Result, err
}

// RunJob runs the run's own command or prompt on the streams of cmd, and delivers its work.
func (c Client) RunJob(ctx context.Context, cmd sandbox.Command) (run.Record, error) {
	answer, err := c.call(ctx, request{Op: opJob}, cmd)
	return answer.Record.unpack(), err
}

// Upload writes a file in the sandbox.
func (c Client) Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	_, err := c.call(ctx, request{Op: opUpload, Path: path, Mode: mode}, sandbox.Command{Stdin: content})
	return err
}

// Download reads a file in the sandbox.
func (c Client) Download(ctx context.Context, path string, w io.Writer) error {
	_, err := c.call(ctx, request{Op: opDownload, Path: path}, sandbox.Command{Stdout: w})
	return err
}

// exchange is one request with its streams.
type exchange struct {
	dir      string
	channels []*channel
	outputs  sync.WaitGroup
	// failed holds the first error of the caller's own reader or writers.
	failed chan error
}

func (c Client) call(ctx context.Context, req request, cmd sandbox.Command) (reply, error) {
	x := &exchange{dir: c.Dir, failed: make(chan error, 1)}
	defer func() {
		for _, channel := range x.channels {
			_ = channel.Close()
		}
	}()
	req.Argv, req.Env, req.Dir = cmd.Argv, cmd.Env, cmd.Dir
	answer, err := x.perform(ctx, req, cmd)
	switch {
	case ctx.Err() != nil:
		return answer, ctx.Err()
	case err != nil:
		return answer, advice.Wrap(ErrNoHolder, "cannot reach the sandbox", "`parallel-cc status` shows what became of it.")
	}
	x.outputs.Wait()
	// To a command these are just the end of its input and a broken pipe. A transfer has failed.
	if req.Op == opUpload || req.Op == opDownload {
		select {
		case err := <-x.failed:
			return answer, advice.Wrap(err, "the copy is incomplete", "Check the file on this machine, and its free space.")
		default:
		}
	}
	return answer, answer.Failure.err()
}

func (x *exchange) perform(ctx context.Context, req request, cmd sandbox.Command) (answer reply, err error) {
	if cmd.Stdin != nil {
		if req.Stdin, err = x.input(cmd.Stdin); err != nil {
			return answer, err
		}
	}
	if req.Stdout, err = x.output(cmd.Stdout); err != nil {
		return answer, err
	}
	if req.Stderr = req.Stdout; cmd.Stderr != cmd.Stdout {
		if req.Stderr, err = x.output(cmd.Stderr); err != nil {
			return answer, err
		}
	}
	var resizes <-chan sandbox.Size
	if cmd.Terminal != nil {
		req.HasTerminal, req.Size, resizes = true, cmd.Terminal.Size, cmd.Terminal.Resizes
	}
	control, err := x.send(req)
	if err != nil {
		return answer, err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for {
			select {
			case sig := <-cmd.Signals:
				_ = control.out.Encode(steering{Signal: sig})
			case size := <-resizes:
				_ = control.out.Encode(steering{Size: size})
			case <-ctx.Done():
				_ = control.Close()
				return
			}
		}
	}()
	err = control.in.Decode(&answer)
	return answer, err
}

func (x *exchange) send(req request) (*channel, error) {
	conn, err := atSocket(x.dir, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	if err != nil {
		return nil, err
	}
	c := newChannel(conn)
	x.channels = append(x.channels, c)
	return c, c.out.Encode(req)
}

func (x *exchange) stream() (*channel, ticket, error) {
	c, err := x.send(request{Op: opStream})
	var answer reply
	if err == nil {
		err = c.in.Decode(&answer)
	}
	return c, answer.Ticket, err
}

func (x *exchange) note(err error) {
	// An error of the connection means that the holder has hung up, and it says why.
	if _, ofConnection := errors.AsType[*net.OpError](err); err != nil && !ofConnection {
		select {
		case x.failed <- err:
		default:
		}
	}
}

func (x *exchange) input(r io.Reader) (ticket, error) {
	c, t, err := x.stream()
	if err == nil {
		go func() {
			_, err := io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{r})
			x.note(err)
			_ = c.CloseWrite()
		}()
	}
	return t, err
}

func (x *exchange) output(w io.Writer) (ticket, error) {
	if w == nil {
		return 0, nil
	}
	c, t, err := x.stream()
	if err == nil {
		x.outputs.Go(func() {
			_, err := io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{c.reader})
			x.note(err)
			_ = c.Close()
		})
	}
	return t, err
}
