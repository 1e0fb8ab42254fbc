// Package advice pairs an error with what the user can do about it.
package advice

import (
	"errors"
	"fmt"
)

type hinted struct {
	err  error
	hint string
}

func (h *hinted) Error() string { return h.err.Error() }
func (h *hinted) Unwrap() error { return h.err }

// New returns an error that says what happened and carries the next step.
func New(what, hint string) error {
	return &hinted{err: errors.New(what), hint: hint}
}

// Wrap returns "what: err" with the next step. A hint that err already has is
// nearer to the cause, so it wins.
func Wrap(err error, what, hint string) error {
	if inner := Hint(err); inner != "" {
		hint = inner
	}
	return &hinted{err: fmt.Errorf("%s: %w", what, err), hint: hint}
}

// Hint returns the next step that err carries, or "".
func Hint(err error) string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.hint
	}
	return ""
}
