package envd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"connectrpc.com/connect"
)

// maxErrorText is how much is kept of an error's body, or of a process's standard error.
const maxErrorText = 4 << 10

// Errors that callers tell apart. Any other is a statusError that asking again would not change.
var (
	// ErrInterrupted is a fault on the way. The daemon may have acted all the same.
	ErrInterrupted = errors.New("the connection failed")
	ErrNoProcess   = errors.New("the process has ended")

	errNoAnswer = errors.New("no answer")
)

// statusError is a call that the other side answered with a failure.
type statusError struct {
	status int
	// code is 0 when the answer came from E2B's proxy or its token check, and not from an RPC.
	code    connect.Code
	message string
}

func (e *statusError) Error() string { return fmt.Sprintf("HTTP %d", e.status) }

// readStatusError reads the body in Connect's place. E2B's proxy and token check put a
// number where Connect expects the name of a code, and Connect would drop their message.
func readStatusError(response *http.Response) *statusError {
	var body struct {
		Code    json.RawMessage `json:"code"`
		Message string          `json:"message"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorText)).Decode(&body)
	failure := &statusError{status: response.StatusCode, message: body.Message}
	var name string
	if json.Unmarshal(body.Code, &name) == nil && failure.code.UnmarshalText([]byte(name)) != nil {
		failure.code = connect.CodeUnknown
	}
	return failure
}

// explain sorts the error of a call into ErrNoProcess, ErrInterrupted or a statusError.
func (c *Client) explain(ctx context.Context, err error) error {
	failure, answered := errors.AsType[*statusError](err)
	if rpc, ok := errors.AsType[*connect.Error](err); ok && connect.IsWireError(rpc) {
		failure, answered = &statusError{status: http.StatusOK, code: rpc.Code(), message: rpc.Message()}, true
	}
	if !answered {
		return c.interrupted(ctx, err)
	}
	message := failure.message
	if token := *c.token.Load(); token != "" {
		message = strings.ReplaceAll(message, token, "[token]")
	}
	message = Printable([]byte(message))
	switch code, status := failure.code, failure.status; {
	case code == connect.CodeNotFound:
		return ErrNoProcess
	case code == connect.CodeUnavailable, code == connect.CodeCanceled, code == connect.CodeDeadlineExceeded,
		code == 0 && (status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests):
		return fmt.Errorf("%w: HTTP %d %s", ErrInterrupted, status, message)
	default:
		return fmt.Errorf("the daemon in the E2B sandbox refused: %s (HTTP %d)", message, status)
	}
}

func (c *Client) interrupted(ctx context.Context, err error) error {
	// What broke one connection has usually broken the idle ones too.
	c.HTTP.CloseIdleConnections()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	} else if rpc, ok := errors.AsType[*connect.Error](err); ok {
		// Connect's text can quote what the VM sent.
		err = errors.New(Printable([]byte(rpc.Message())))
	}
	return fmt.Errorf("%w: %w", ErrInterrupted, err)
}

// Printable turns text from the VM into one line that is safe to show.
func Printable(text []byte) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(string(text), "?"), func(r rune) bool { return !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}
