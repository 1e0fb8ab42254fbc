package e2b

import (
	"bytes"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/standintest"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// record is a buffer that a test can watch while others write to it.
type record struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.buf.Write(p)
}

func (r *record) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.buf.String()
}

// fixture is a stand-in and a provider. A test may edit provider and spec until it creates.
type fixture struct {
	*is.I
	tb       testing.TB
	ctx      context.Context
	server   *standin.Server
	provider *Provider
	spec     sandbox.Spec
	box      sandbox.Sandbox

	notices, log record
}

func newFixture(tb testing.TB, options standin.Options) *fixture {
	ctx := tb.Context()
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
		// The limit only ends a test that would otherwise hang.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*time.Minute)
		t.Cleanup(cancel)
	}
	f := &fixture{I: is.New(tb), tb: tb, ctx: ctx, server: standintest.Start(tb, options)}
	config := configFor(f.server)
	config.Log = slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	f.provider = New(config)
	f.spec = sandbox.Spec{Run: "run1", Notify: func(line string) { _, _ = f.notices.Write([]byte(line + "\n")) }}
	tb.Cleanup(func() { f.holdsNoSecret(f.log.String() + f.notices.String()) })
	return f
}

func started(tb testing.TB) *fixture { return newFixture(tb, standin.Options{}).create() }

func (f *fixture) create() *fixture {
	f.Helper()
	box, err := f.provider.Create(f.ctx, f.spec)
	f.NoErr(err)
	f.adopt(box)
	return f
}

// reopen finds the sandbox as another process would.
func (f *fixture) reopen() {
	f.Helper()
	box, err := New(f.provider.config).Reopen(f.ctx, f.spec.Run)
	f.NoErr(err)
	f.adopt(box)
}

func (f *fixture) adopt(box sandbox.Sandbox) {
	f.box = box
	f.tb.Cleanup(func() {
		f.server.Heal()
		f.NoErr(box.Destroy(context.Background()))
	})
}

func shell(script string, args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// sh runs a script that must succeed, and returns its output.
func (f *fixture) sh(script string, args ...string) string {
	f.Helper()
	return f.start(f.ctx, shell(script, args...)).exits(0)
}

type running struct {
	f              *fixture
	stdout, stderr record
	done           chan struct{}
	result         sandbox.Result
	err            error
}

func (f *fixture) start(ctx context.Context, cmd sandbox.Command) *running {
	r, box := &running{f: f, done: make(chan struct{})}, f.box
	if cmd.Stdout == nil {
		cmd.Stdout = &r.stdout
	}
	cmd.Stderr = &r.stderr
	go func() {
		defer close(r.done)
		r.result, r.err = box.Exec(ctx, cmd)
	}()
	return r
}

func (r *running) printed(text string) *running {
	testkit.Eventually(r.f.tb, "the command prints "+text, func() bool { return strings.Contains(r.stdout.String(), text) })
	return r
}

func (r *running) exits(code int) string {
	r.f.tb.Helper()
	if err := r.wait(); err != nil || r.result.ExitCode != code {
		r.f.tb.Fatalf("exit %d, error %v, want exit %d:\n%.500s", r.result.ExitCode, err, code, &r.stderr)
	}
	return r.stdout.String()
}

func (r *running) wait() error {
	<-r.done
	return r.err
}

func (f *fixture) state() standin.State { return f.server.VMs()[0].State }

func (f *fixture) allFaultsStruck() {
	f.Helper()
	f.Equal(f.server.Pending(), []standin.Fault{})
}

// explains checks that an error says what happened and what to do next.
func (f *fixture) explains(err error, what, hint string) {
	f.tb.Helper()
	if err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(advice.Hint(err), hint) {
		f.tb.Fatalf("error %q with hint %q, want %q with %q", err, advice.Hint(err), what, hint)
	}
	f.holdsNoSecret(err.Error() + advice.Hint(err))
}

func (f *fixture) holdsNoSecret(text string) {
	f.Helper()
	f.True(!strings.Contains(text, standintest.Key))
	for _, vm := range f.server.VMs() {
		f.True(!strings.Contains(text, vm.Token))
	}
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

// heartbeat proves itself alive by growing a file, which stillness watches.
const (
	heartbeat = `echo >beat; echo ready; while :; do echo >>beat; sleep 0.02; done`
	stillness = `a=$(wc -c <beat) && sleep 0.3 && test "$a" = "$(wc -c <beat)"`
)
