package tether

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/parallel-cc/parallel-cc/adapters/internal/wire"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const transferHint = "Check the path, the free space, and that the policy lets a command use that file."

// Upload implements sandbox.Sandbox.
func (t *Tether) Upload(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	return t.transfer(ctx, wire.KindUpload, wire.File{Path: t.inside(path), Mode: mode}, func(stream wire.Conn) error {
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
func (t *Tether) Download(ctx context.Context, path string, w io.Writer) error {
	return t.transfer(ctx, wire.KindDownload, wire.File{Path: t.inside(path)}, func(stream wire.Conn) error {
		size, err := receiveReply(stream)
		if err == nil {
			_, err = io.CopyN(w, stream, size)
		}
		return err
	})
}

func (t *Tether) transfer(ctx context.Context, kind wire.Kind, file wire.File, move func(wire.Conn) error) error {
	doing := "copy " + string(file.Path)
	stream, err := t.link.Open(wire.Header{Kind: kind})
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

func receiveReply(stream wire.Conn) (size int64, err error) {
	reply, err := wire.Receive[wire.Reply](stream)
	switch {
	case err != nil:
		return 0, err
	case reply.Missing:
		return 0, fs.ErrNotExist
	case reply.Error != "":
		return 0, errors.New(reply.Error)
	}
	return reply.Size, nil
}
