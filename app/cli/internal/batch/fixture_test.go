//go:build unix

package batch_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/agent"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/batch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/outfit"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// scriptedAgent runs its prompt as a shell script. Told to end, it reports a success, as Claude Code may.
const scriptedAgent = `#!/bin/sh
report() { echo '{"type":"result","subtype":"success","total_cost_usd":0.25}'; }
trap 'report; exit 0' TERM
step() { echo '{"type":"assistant","message":{"content":[{"type":"text","text":"working"}]}}'; }
eval "$(cat)"
report
`

// fixture is a batch in a real repository, with real records and git. Only the
// sandbox is a plain folder: this package may not name an adapter, and e2e runs those.
type fixture struct {
	*batch.Batch
	t         *testing.T
	is        *is.I
	top, repo string
	environ   []string
	timeout   time.Duration

	// The hooks are called, if they are set, as the Watcher's methods of those names.
	onStep, onFinished, onComparing func(task int)

	mu       sync.Mutex
	started  []int
	compared []int
	notices  []string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{t: t, is: is.New(t)}
	// A short path, for the runs' sockets.
	top, err := os.MkdirTemp("", "pcc")
	f.is.NoErr(err)
	t.Cleanup(func() { f.is.NoErr(os.RemoveAll(top)) })
	f.top, err = filepath.EvalSymlinks(top)
	f.is.NoErr(err)
	f.repo = f.top + "/repo"
	f.environ = []string{
		"HOME=" + f.top + "/home", "PATH=" + f.top + "/bin:" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"ANTHROPIC_API_KEY=sk-ant-made-up", "PARALLEL_CC_NATIVE_ALLOWED_DOMAINS=allowed.example.test",
	}
	f.is.NoErr(errors.Join(os.Mkdir(f.repo, 0o755), os.Mkdir(f.top+"/home", 0o755), os.Mkdir(f.top+"/bin", 0o755)))
	f.sh(`printf %s "$1" >../bin/claude; chmod +x ../bin/claude; seq 1 40 >list; echo a >a; echo b >b
		git init -q; git add -A; git -c user.name=Test -c user.email=test@example.test commit -qm first`, scriptedAgent)
	return f
}

func (f *fixture) sh(script string, args ...string) string {
	f.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = f.repo, f.environ
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// begin records a task for each script, on the branches t-1, t-2 and so on.
func (f *fixture) begin(opts batch.Options, scripts ...string) *fixture {
	machine := host.Host{Environ: f.environ, Home: f.top + "/home", StateDir: f.top + "/state"}
	settings, err := config.Load(config.Input{Environ: f.environ, Home: machine.Home, Cwd: f.repo})
	f.is.NoErr(err)
	settings.Preference, settings.Timeout = fallback.Preference{}, f.timeout
	registry := &fallback.Registry{}
	f.is.NoErr(registry.Register("folder", func() (sandbox.Provider, error) { return folderProvider{top: f.top}, nil }))
	tasks := batch.Tasks(scripts, "t")
	launcher, err := launch.New(f.t.Context(), launch.Options{
		Host: machine, Config: settings, Location: workspace.Location{Root: f.repo, IsRepo: true}, Registry: registry,
		Agent: outfit.Unattended, Notify: func(string) {}, Log: slog.New(slog.DiscardHandler),
	}, tasks)
	f.is.NoErr(err)
	f.Batch, err = batch.Begin(launcher, tasks, opts, f)
	f.is.NoErr(err)
	return f
}

func (f *fixture) run() batch.Result {
	result, err := f.Run(f.t.Context())
	f.is.NoErr(err)
	return result
}

func (f *fixture) note(list *[]int, n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, n)
}

func call(hook func(int), n int) {
	if hook != nil {
		hook(n)
	}
}

func (f *fixture) Started(task int)                { f.note(&f.started, task) }
func (f *fixture) Step(task int, _ agent.Step)     { call(f.onStep, task) }
func (f *fixture) Finished(task int, _ run.Record) { call(f.onFinished, task) }

func (f *fixture) Comparing(done, _ int) {
	f.note(&f.compared, done)
	call(f.onComparing, done)
}

func (f *fixture) Notice(_ int, line string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notices = append(f.notices, line)
}

type folderProvider struct {
	sandbox.Provider
	top string
}

func (folderProvider) Name() string { return "folder" }

func (folderProvider) Capabilities() policy.Capabilities {
	return policy.Capabilities{policy.CapLocalFiles, policy.CapHostTools, policy.CapAllowList}
}

func (p folderProvider) Create(_ context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	return folderBox{info: sandbox.Info{ID: string(spec.Run), Workspace: spec.Files.Workspace, Home: p.top + "/box-" + string(spec.Run)}}, nil
}

type folderBox struct {
	sandbox.Sandbox
	info sandbox.Info
}

func (b folderBox) Info() sandbox.Info                             { return b.info }
func (folderBox) Destroy(context.Context) error                    { return nil }
func (folderBox) Status(context.Context) (sandbox.State, error)    { return sandbox.Running, nil }
func (folderBox) Metrics(context.Context) (sandbox.Metrics, error) { return sandbox.Metrics{}, nil }

func (folderBox) Upload(_ context.Context, path string, mode fs.FileMode, content io.Reader) error {
	data, err := io.ReadAll(content)
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, mode))
}

func (b folderBox) Exec(ctx context.Context, command sandbox.Command) (sandbox.Result, error) {
	cmd := exec.CommandContext(ctx, command.Argv[0], command.Argv[1:]...)
	cmd.Dir, cmd.Env = b.info.Workspace, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.info.Home}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, command.Stdout, command.Stderr
	if err := cmd.Start(); err != nil {
		return sandbox.Result{}, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case sig := <-command.Signals:
			_ = cmd.Process.Signal(syscall.Signal(sig))
		case <-ended:
			return sandbox.Result{ExitCode: cmd.ProcessState.ExitCode()}, ctx.Err()
		}
	}
}
