package holder

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/parallel-cc/parallel-cc/app/internal/outbuf"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// exchange is one request with its streams.
type exchange struct {
	Client
	outputs sync.WaitGroup
	// failed holds the first error of the caller's own reader or writers.
	failed chan error
}

func (c Client) call(ctx context.Context, req request, cmd sandbox.Command) (reply, error) {
	x := &exchange{Client: c, failed: make(chan error, 1)}
	// Its end closes every connection.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go c.watch(ctx, req.Op == opStop, cancel)
	req.Argv, req.Env, req.Dir = cmd.Argv, cmd.Env, cmd.Dir
	answer, err := x.perform(ctx, req, cmd)
	switch {
	case ctx.Err() != nil:
		return answer, context.Cause(ctx)
	case err != nil:
		return answer, advice.Wrap(ErrNoHolder, "cannot reach the sandbox", "`parallel-cc status` shows what became of it.")
	}
	if answer.Stopping {
		outbuf.StopWaiting(cmd.Stdout, cmd.Stderr)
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
		if req.Stdin, err = x.input(ctx, cmd.Stdin); err != nil {
			return answer, err
		}
	}
	if req.Stdout, err = x.output(ctx, cmd.Stdout); err != nil {
		return answer, err
	}
	if req.Stderr = req.Stdout; cmd.Stderr != cmd.Stdout {
		if req.Stderr, err = x.output(ctx, cmd.Stderr); err != nil {
			return answer, err
		}
	}
	var resizes <-chan sandbox.Size
	if cmd.Terminal != nil {
		req.HasTerminal, req.Size, resizes = true, cmd.Terminal.Size, cmd.Terminal.Resizes
	}
	control, err := x.send(ctx, req)
	if err != nil {
		return answer, err
	}

	go func() {
		for {
			select {
			case sig := <-cmd.Signals:
				_ = control.out.Encode(controlMessage{Signal: sig})
			case size := <-resizes:
				_ = control.out.Encode(controlMessage{Size: size})
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		var next reply
		if err := control.in.Decode(&next); err != nil || next.Notice == "" {
			return next, err
		}
		x.Notify(next.Notice)
	}
}

// dial returns a connection that lasts as long as ctx.
func (c Client) dial(ctx context.Context) (*channel, error) {
	conn, err := atSocket(c.Dir, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return newChannel(conn), nil
}

func (c Client) send(ctx context.Context, req request) (*channel, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	return conn, conn.out.Encode(req)
}

func (x *exchange) stream(ctx context.Context) (*channel, streamID, error) {
	c, err := x.send(ctx, request{Op: opStream})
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

func (x *exchange) input(ctx context.Context, r io.Reader) (streamID, error) {
	c, t, err := x.stream(ctx)
	if err == nil {
		go func() {
			_, err := io.Copy(struct{ io.Writer }{c}, struct{ io.Reader }{r})
			x.note(err)
			_ = c.CloseWrite()
		}()
	}
	return t, err
}

func (x *exchange) output(ctx context.Context, w io.Writer) (streamID, error) {
	if w == nil {
		return 0, nil
	}
	c, t, err := x.stream(ctx)
	if err == nil {
		x.outputs.Go(func() {
			_, err := io.Copy(struct{ io.Writer }{w}, struct{ io.Reader }{c.reader})
			x.note(err)
			_ = c.Close()
		})
	}
	return t, err
}
