package native

import (
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestWindowsIsRefused(t *testing.T) {
	is := is.New(t)
	const want = "Native sandboxing not supported on Windows. Use --provider docker or --provider e2b"
	_, err := New(Config{}).Create(t.Context(), sandbox.Spec{})
	is.Equal(err.Error(), want)
	is.Equal(New(Config{}).Probe(t.Context()).Reason, want)
}
