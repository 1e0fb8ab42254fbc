package guestkit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const transferHint = "Check the path, the free space, and that the policy lets a command use that file."

// Upload implements sandbox.Sandbox.
func (c *Client) Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	return c.transfer(ctx, wire.KindUpload, wire.File{Path: c.inside(path), Mode: mode}, func(stream wire.Conn) error {
		if _, err := io.Copy(stream, content); err != nil {
			return err
		}
		if err := stream.CloseWrite(); err != nil {
			return err
		}
		_, err := receiveReply(stream)
		return err
	})
}

// Download implements sandbox.Sandbox.
func (c *Client) Download(ctx context.Context, path string, w io.Writer) error {
	return c.transfer(ctx, wire.KindDownload, wire.File{Path: c.inside(path)}, func(stream wire.Conn) error {
		reply, err := receiveReply(stream)
		if err == nil {
			_, err = io.CopyN(w, stream, reply.Size)
		}
		return err
	})
}

// Modified returns when a file or folder last changed, to the second, as it is
// seen inside. For a missing one the error is fs.ErrNotExist.
func (c *Client) Modified(ctx context.Context, path string) (time.Time, error) {
	var reply wire.Reply
	err := c.transfer(ctx, wire.KindStat, wire.File{Path: c.inside(path)}, func(stream wire.Conn) (err error) {
		reply, err = receiveReply(stream)
		return err
	})
	return time.Unix(reply.Modified, 0), err
}

func (c *Client) transfer(ctx context.Context, kind wire.Kind, file wire.File, move func(wire.Conn) error) error {
	doing := "copy " + string(file.Path)
	stream, err := c.link.Open(wire.Header{Kind: kind})
	if err != nil {
		return lost(ctx, doing)
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if err = wire.Send(stream, file); err == nil {
		err = move(stream)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil || errors.Is(err, io.EOF):
		return lost(ctx, doing)
	default:
		return advice.Wrap(err, "could not "+doing, transferHint)
	}
}

func receiveReply(stream wire.Conn) (wire.Reply, error) {
	reply, err := wire.Receive[wire.Reply](stream)
	switch {
	case err != nil:
		return reply, err
	case reply.Missing:
		return reply, fs.ErrNotExist
	case reply.Error != "":
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}
