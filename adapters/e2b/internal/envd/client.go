// Package envd calls the daemon inside an E2B VM, over Connect RPC with JSON messages.
package envd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
)

// Port is where the daemon listens.
const Port = "49983"

const maxMessage = 1 << 20

// Client calls one VM's daemon.
type Client struct {
	HTTP      *http.Client
	URL       string
	SandboxID string
	User      string
	// IdleTimeout is how long a connection may carry no data before it counts as dead.
	IdleTimeout time.Duration

	token atomic.Pointer[string]
	input atomic.Pointer[connect.Client[inputRequest, struct{}]]
}

// SetToken sets the access token. It must come before the first call.
func (c *Client) SetToken(token string) { c.token.Store(&token) }

type inputRequest struct {
	Process struct {
		PID int `json:"pid"`
	} `json:"process"`
	Input struct {
		Stdin []byte `json:"stdin"`
	} `json:"input"`
}

// SendInput writes data to a process's standard input.
func (c *Client) SendInput(ctx context.Context, pid int, data []byte) error {
	// The RPC client is kept, because its pool of buffers spares an allocation of megabytes for each call.
	if c.input.Load() == nil {
		c.input.Store(newRPC[inputRequest, struct{}](c, "SendInput"))
	}
	var request inputRequest
	request.Process.PID, request.Input.Stdin = pid, data
	ctx, cancel := context.WithTimeoutCause(ctx, c.IdleTimeout*time.Duration(1+len(data)>>20), errNoAnswer)
	defer cancel()
	if _, err := c.input.Load().CallUnary(ctx, connect.NewRequest(&request)); err != nil {
		return c.explain(ctx, err)
	}
	return nil
}

func newRPC[Request, Reply any](c *Client, method string) *connect.Client[Request, Reply] {
	return connect.NewClient[Request, Reply](transport{c}, c.URL+"/process.Process/"+method,
		connect.WithCodec(jsonCodec{}), connect.WithReadMaxBytes(maxMessage), connect.WithAcceptCompression("gzip", nil, nil))
}

// transport sends Connect's requests with the headers that E2B needs.
type transport struct{ *Client }

func (t transport) Do(request *http.Request) (*http.Response, error) {
	// Connect passes on the context's deadline, and the daemon would kill the process at it.
	request.Header.Del("Connect-Timeout-Ms")
	request.SetBasicAuth(t.User, "")
	request.Header.Set("E2b-Sandbox-Id", t.SandboxID)
	request.Header.Set("E2b-Sandbox-Port", Port)
	request.Header.Set("X-Access-Token", *t.token.Load())
	// An interval of 0 would crash the daemon.
	request.Header.Set("Keepalive-Ping-Interval", fmt.Sprint(max(1, int(t.IdleTimeout.Seconds()/3))))
	response, err := t.HTTP.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer response.Body.Close()
	return nil, readStatusError(response)
}

// jsonCodec lets plain structs be messages, so that no code has to be generated from E2B's schema.
type jsonCodec struct{}

func (jsonCodec) Name() string                             { return "json" }
func (jsonCodec) Marshal(message any) ([]byte, error)      { return json.Marshal(message) }
func (jsonCodec) Unmarshal(data []byte, message any) error { return json.Unmarshal(data, message) }

// MarshalAppend is what Connect prefers to Marshal, as it can pass a buffer from its pool.
func (jsonCodec) MarshalAppend(data []byte, message any) ([]byte, error) {
	buffer := bytes.NewBuffer(data)
	err := json.NewEncoder(buffer).Encode(message)
	return buffer.Bytes(), err
}
