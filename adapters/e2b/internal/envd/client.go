// Package envd speaks to the daemon inside an E2B VM, in the JSON form of
// Connect RPC. Two calls and a five-byte envelope are all that it takes, so it
// is written out: the Connect library would add protobuf's registries to every
// start of the CLI, on every provider.
package envd

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

// Port is where the daemon listens.
const Port = "49983"

const maxReply = 4 << 10

// Errors that callers tell apart.
var (
	// ErrInterrupted is a fault on the way. The daemon may have acted all the same.
	ErrInterrupted = errors.New("the connection failed")
	ErrNoProcess   = errors.New("the process has ended")

	errSilent = errors.New("no answer")
)

// Client calls one VM's daemon.
type Client struct {
	HTTP      *http.Client
	URL       string
	SandboxID string
	User      string
	// Silence is how long a connection may say nothing before it counts as dead.
	Silence time.Duration

	token atomic.Pointer[string]
}

// SetToken sets the access token. It must come before the first call.
func (c *Client) SetToken(token string) { c.token.Store(&token) }

// SendInput writes data to a process's standard input.
func (c *Client) SendInput(ctx context.Context, pid int, data []byte) error {
	// Written out, because encoding/json would hold two more copies of the data.
	body := make([]byte, 0, 64+base64.StdEncoding.EncodedLen(len(data)))
	body = fmt.Appendf(body, `{"process":{"pid":%d},"input":{"stdin":"`, pid)
	body = append(base64.StdEncoding.AppendEncode(body, data), `"}}`...)
	ctx, cancel := context.WithTimeoutCause(ctx, c.Silence*time.Duration(1+len(data)>>20), errSilent)
	defer cancel()
	reply, err := c.call(ctx, "SendInput", "application/json", body)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, _ = io.CopyN(io.Discard, reply, maxReply)
	return nil
}

// call never sends Connect-Timeout-Ms, which would kill the process.
func (c *Client) call(ctx context.Context, method, contentType string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+"/process.Process/"+method, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.User, "")
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Connect-Protocol-Version", "1")
	request.Header.Set("E2b-Sandbox-Id", c.SandboxID)
	request.Header.Set("E2b-Sandbox-Port", Port)
	request.Header.Set("X-Access-Token", *c.token.Load())
	// An interval of 0 would crash the daemon.
	request.Header.Set("Keepalive-Ping-Interval", fmt.Sprint(max(1, int(c.Silence.Seconds()/3))))
	response, err := c.HTTP.Do(request)
	if err != nil {
		return nil, c.interrupted(err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure fault
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&failure)
	return nil, c.explain(response.StatusCode, failure)
}

func (c *Client) interrupted(err error) error {
	// What broke one connection has usually broken the idle ones too.
	c.HTTP.CloseIdleConnections()
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return fmt.Errorf("%w: %w", ErrInterrupted, err)
}

// fault is an error's body. Its code is a string from an RPC, and a number
// from the proxy in front or from the token check.
type fault struct {
	Code    json.RawMessage `json:"code"`
	Message string          `json:"message"`
}

func (c *Client) explain(status int, failure fault) error {
	message := failure.Message
	if token := *c.token.Load(); token != "" {
		message = strings.ReplaceAll(message, token, "[token]")
	}
	message = Printable([]byte(message))
	var code string
	isRPC := json.Unmarshal(failure.Code, &code) == nil
	switch {
	case code == "not_found":
		return ErrNoProcess
	case code == "unavailable", code == "canceled", code == "deadline_exceeded",
		!isRPC && (status >= 500 || status == http.StatusConflict || status == http.StatusTooManyRequests):
		return fmt.Errorf("%w: HTTP %d %s", ErrInterrupted, status, message)
	default:
		return &RefusedError{Status: status, Message: message}
	}
}

// RefusedError is an answer that asking again would not change.
type RefusedError struct {
	Status  int
	Message string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the daemon in the E2B sandbox refused: %s (HTTP %d)", e.Message, e.Status)
}

// Printable turns text from the VM into one line that is safe to show.
func Printable(text []byte) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(string(text), "?"), func(r rune) bool { return !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}
