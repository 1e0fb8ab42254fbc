//go:build unix

package holder

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

const testTick = 20 * time.Millisecond

// listen returns a client of a holder that hands each request to serve.
func listen(t *testing.T, serve func(*channel, request)) Client {
	dir := t.TempDir()
	listener, err := atSocket(dir, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go func() {
				var req request
				if c := newChannel(conn); c.in.Decode(&req) == nil {
					serve(c, req)
				}
			}()
		}
	}()
	return Client{Dir: dir, tick: testTick}
}

func TestEveryCallGivesUpOnASilentHolder(t *testing.T) {
	is, ctx := is.New(t), t.Context()
	client := listen(t, func(*channel, request) {})
	_, _, status := client.Status(ctx)
	_, stop := client.Stop(ctx)
	_, snapshot := client.Snapshot(ctx)
	_, exec := client.Exec(ctx, sandbox.Command{Stdout: io.Discard})
	_, job := client.RunJob(ctx, sandbox.Command{})
	for _, err := range []error{status, stop, snapshot, exec, job, client.Upload(ctx, "a", 0, strings.NewReader("")), client.Download(ctx, "a", io.Discard)} {
		is.True(errors.Is(err, ErrUnresponsive) && strings.Contains(advice.Hint(err), "parallel-cc kill"))
	}
}

func TestASlowHolderThatAnswersPingsIsWaitedFor(t *testing.T) {
	pinged := make(chan struct{}, 1000)
	client := listen(t, func(c *channel, req request) {
		if req.Op == opPing {
			pinged <- struct{}{}
		} else {
			for range 3 * maxMissed {
				<-pinged
			}
		}
		// The first release answers a ping with a refusal.
		_ = c.out.Encode(reply{Failure: failure{What: "refused", Hint: "none"}})
	})
	client.tick = 5 * testTick
	_, err := client.Snapshot(t.Context())
	is.New(t).Equal(err.Error(), "refused")
}

func TestAStartIsGivenUpOnlyWhenTheHolderFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		for _, finishes := range []bool{true, false} {
			reports, writer := io.Pipe()
			go func() {
				parent := &Parent{reports: gob.NewEncoder(writer)}
				for range 10 * maxMissed {
					time.Sleep(pingInterval)
					parent.send(report{})
				}
				if finishes {
					parent.Release(nil, run.Record{ID: "id"})
				}
			}()
			final, err := Starter{}.await(reports)
			is.Equal(errors.Is(err, ErrUnresponsive), !finishes)
			is.Equal(len(final.Records) == 1, finishes)
			is.NoErr(writer.Close())
		}
	})
}
