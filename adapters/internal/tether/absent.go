package tether

import (
	"context"
	"io"
	"io/fs"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Absent stands where a Tether would, in a sandbox that another process holds.
type Absent struct{}

// Exec implements sandbox.Sandbox.
func (Absent) Exec(context.Context, sandbox.Command) (sandbox.Result, error) {
	return sandbox.Result{}, sandbox.ErrNotHolder
}

// Upload implements sandbox.Sandbox.
func (Absent) Upload(context.Context, string, fs.FileMode, io.Reader) error {
	return sandbox.ErrNotHolder
}

// Download implements sandbox.Sandbox.
func (Absent) Download(context.Context, string, io.Writer) error { return sandbox.ErrNotHolder }
