//go:build unix

package native

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/internal/tether"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// box is a sandbox as its holder sees it.
type box struct {
	*tether.Tether
	info     sandbox.Info
	folder   folder
	claim    io.Closer
	launcher *launcher
	started  time.Time

	destroy    sync.Once
	destroyErr error
}

func (b *box) Info() sandbox.Info { return b.info }

func (b *box) Metrics(ctx context.Context) (sandbox.Metrics, error) {
	metrics := usage(ctx, b.launcher.cmd.Process.Pid)
	metrics.Uptime = time.Since(b.started)
	return metrics, nil
}

func (b *box) Destroy(context.Context) error {
	b.destroy.Do(func() {
		_ = b.Close()
		if b.Idle() {
			b.launcher.dismiss()
		} else {
			b.launcher.end(exitGrace)
		}
		<-b.Ended()
		_ = b.claim.Close()
		b.destroyErr = b.folder.remove()
	})
	return b.destroyErr
}
