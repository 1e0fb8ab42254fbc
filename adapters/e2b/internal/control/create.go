package control

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/backoff"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// findAttempts is how often a VM whose answer was lost is looked for, over about 4 s.
const findAttempts = 6

// Firewall is E2B's form of a network policy. Allow wins over Deny.
type Firewall struct {
	Allow []string `json:"allowOut,omitempty"`
	Deny  []string `json:"denyOut,omitempty"`
	// Public would let anyone reach the VM's ports. E2B takes its absence for true.
	Public bool `json:"allowPublicTraffic"`
}

// CreateRequest describes a VM to create.
type CreateRequest struct {
	Run      sandbox.RunID
	Template string
	Lease    time.Duration
	Firewall Firewall
}

// Create makes one VM that pauses when its lease ends. The call has no
// idempotency key, so after a lost answer the VM is looked for rather than
// created again. It may return a VM although ctx has ended.
func (c *Client) Create(ctx context.Context, want CreateRequest) (vm VM, err error) {
	body, err := json.Marshal(struct {
		Template  string            `json:"templateID"`
		Timeout   int               `json:"timeout"`
		AutoPause bool              `json:"autoPause"`
		Metadata  map[string]string `json:"metadata"`
		Network   Firewall          `json:"network"`
	}{want.Template, seconds(want.Lease), true, map[string]string{runKey: string(want.Run)}, want.Firewall})
	if err != nil {
		return VM{}, err
	}
	err = c.retry(ctx, func() (bool, error) {
		vm, _, err = callOnce[VM](ctx, c, request{method: http.MethodPost, path: "/v2/sandboxes", body: body, slow: true})
		if err == nil || neverSent(err) {
			return true, err
		}
		if status := Status(err); status != 0 && status < 500 || status == http.StatusServiceUnavailable {
			return isTemporary(err), err
		}
		found, failure := c.findCreated(ctx, want.Run)
		if failure == nil {
			vm = found
			return false, nil
		}
		return isTemporary(err) && errors.Is(failure, sandbox.ErrGone), err
	})
	return vm, err
}

// findCreated goes on after ctx has ended: a VM whose ID we never learn could not be destroyed.
func (c *Client) findCreated(ctx context.Context, run sandbox.RunID) (VM, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(c.IdleTimeout, 6*time.Second))
	defer cancel()
	for tries := 1; ; tries++ {
		vm, err := c.Find(ctx, run)
		if !errors.Is(err, sandbox.ErrGone) || tries == findAttempts || backoff.Sleep(ctx, backoff.Delay(tries-1)) != nil {
			return vm, err
		}
	}
}
