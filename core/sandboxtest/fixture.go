package sandboxtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// hangLimit only ends a test that would otherwise hang; nothing is timed by it.
const hangLimit = 2 * time.Minute

// fixture is one test's provider and sandbox. A test may edit spec until its
// first command, which creates the sandbox.
type fixture struct {
	*testing.T
	ctx      context.Context
	harness  Harness
	provider sandbox.Provider
	spec     sandbox.Spec
	gateway  *gateway
	current  sandbox.Sandbox
}

func newFixture(t *testing.T, h Harness) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, harness: h, provider: h.New(t), gateway: &gateway{}}
	f.spec = sandbox.Spec{
		Files:   sandbox.Files{Workspace: f.hostDir()},
		Gateway: f.gateway,
		Notify:  func(string) {},
	}
	return f
}

func (f *fixture) claims(capability policy.Capability) bool {
	return f.provider.Capabilities().Has(capability)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T comparable](f *fixture, what string, got, want T) {
	f.Helper()
	if got != want {
		f.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

func (f *fixture) hostDir() string {
	dir, err := filepath.EvalSymlinks(f.TempDir())
	f.must(err)
	return dir
}

// plant writes a file on the host and returns its path.
func (f *fixture) plant(dir, name, content string) string {
	path := filepath.Join(dir, name)
	f.must(os.MkdirAll(filepath.Dir(path), 0o755))
	f.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// onHost returns a host file's content, or "absent".
func (f *fixture) onHost(elem ...string) string {
	data, err := os.ReadFile(filepath.Join(elem...))
	if os.IsNotExist(err) {
		return "absent"
	}
	f.must(err)
	return string(data)
}

func newRunID() sandbox.RunID { return sandbox.RunID(strings.ToLower(rand.Text()[:12])) }

func (f *fixture) box() sandbox.Sandbox {
	f.Helper()
	if f.current == nil {
		f.spec.Run = newRunID()
		f.gateway.network.Store(new(f.spec.Policy.Network))
		box, err := f.provider.Create(f.ctx, f.spec)
		f.must(err)
		f.Cleanup(func() { f.must(box.Destroy(context.Background())) })
		f.current = box
	}
	return f.current
}

// renew makes the next command create a new sandbox from the spec as it is then.
func (f *fixture) renew() {
	f.must(f.box().Destroy(f.ctx))
	f.current = nil
}

// output is a buffer that a test can watch while a command writes to it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// process is a command under way.
type process struct {
	f              *fixture
	stdout, stderr output
	done           chan struct{}
	result         sandbox.Result
	err            error
}

func (f *fixture) start(ctx context.Context, cmd sandbox.Command) *process {
	p := &process{f: f, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil && cmd.Terminal == nil {
		cmd.Stderr = &p.stderr
	}
	box := f.box()
	go func() {
		defer close(p.done)
		p.result, p.err = box.Exec(ctx, cmd)
	}()
	return p
}

// await returns once the command has printed text.
func (p *process) await(text string) {
	p.f.Helper()
	for ended := false; !strings.Contains(p.stdout.String(), text); {
		if ended {
			p.f.Fatalf("the command ended (%+v, %v) without printing %q:\n%s%s", p.result, p.err, text, &p.stdout, &p.stderr)
		}
		select {
		case <-p.done:
			ended = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// exits waits for the command, checks its status and returns its standard output.
func (p *process) exits(code int) string {
	p.f.Helper()
	<-p.done
	p.f.must(p.err)
	if p.result.ExitCode != code {
		p.f.Fatalf("exit code = %d, want %d:\n%.2000s%.2000s", p.result.ExitCode, code, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

func shell(script string, args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

func (f *fixture) run(cmd sandbox.Command) *process { return f.start(f.ctx, cmd) }

// sh runs a script that must succeed, and returns its standard output.
func (f *fixture) sh(script string, args ...string) string {
	f.Helper()
	return f.run(shell(script, args...)).exits(0)
}

// attempt runs a script that may fail. Exit 7 proves that the shell ran,
// whatever became of the script.
func (f *fixture) attempt(script string, args ...string) string {
	f.Helper()
	return f.run(shell("("+script+") 2>/dev/null; exit 7", args...)).exits(7)
}
