package e2b

import (
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestTimeoutOutlastsARepeatedLaunchAndACutStream(t *testing.T) {
	f := started(t)
	f.server.Inject(standin.Fault{Kind: standin.LoseInputAnswer, Count: 2})
	f.server.Inject(standin.Fault{Kind: standin.CutOutput, After: 100_000})
	cmd := shell(`head -c 500000 /dev/zero; sleep 300`)
	cmd.Timeout = 2 * time.Second
	r := f.start(f.ctx, cmd)
	f.NoErr(r.wait())
	f.Equal(r.result, sandbox.Result{ExitCode: 143, TimedOut: true})
	f.allFaultsStruck()
}

func TestTimeoutsAtTheExtremes(t *testing.T) {
	f := started(t)
	cmd := shell(`sleep 300`)
	cmd.Timeout = time.Nanosecond
	r := f.start(f.ctx, cmd)
	f.NoErr(r.wait())
	f.True(r.result.TimedOut)

	cmd = shell(`sleep 0.3`)
	cmd.Timeout = 1<<63 - 1
	r = f.start(f.ctx, cmd)
	f.NoErr(r.wait())
	f.Equal(r.result, sandbox.Result{})
}
