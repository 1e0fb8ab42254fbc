package guestkit

import (
	"context"
	"io"
	"io/fs"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Detached takes the place of a Client in the sandbox that Reopen returns. Only the
// holder has the link to the guest, so each method fails with sandbox.ErrNotHolder.
type Detached struct{}

// Exec implements sandbox.Sandbox.
func (Detached) Exec(context.Context, sandbox.Command) (sandbox.Result, error) {
	return sandbox.Result{}, sandbox.ErrNotHolder
}

// Upload implements sandbox.Sandbox.
func (Detached) Upload(context.Context, string, fs.FileMode, io.Reader) error {
	return sandbox.ErrNotHolder
}

// Download implements sandbox.Sandbox.
func (Detached) Download(context.Context, string, io.Writer) error { return sandbox.ErrNotHolder }
