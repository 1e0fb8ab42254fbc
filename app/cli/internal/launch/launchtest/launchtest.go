//go:build unix

// Package launchtest starts runs for tests, with real records, sockets and git.
// Only the sandbox is a plain folder: the packages that it serves may not name
// an adapter, and the end-to-end tests run those.
package launchtest

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/host"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/launch"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/fallback"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Project is a scratch repository with a home and a state folder of its own.
type Project struct {
	// Top holds all the rest, and Top/bin is first on PATH.
	Top, Repo string
	Host      host.Host
	// Timeout is that of each run.
	Timeout time.Duration

	t *testing.T
}

// New returns a project with one commit.
func New(t *testing.T) *Project {
	is := is.New(t)
	// A short path, for the runs' sockets.
	top, err := os.MkdirTemp("", "pcc")
	is.NoErr(err)
	t.Cleanup(func() { is.NoErr(os.RemoveAll(top)) })
	top, err = filepath.EvalSymlinks(top)
	is.NoErr(err)
	p := &Project{Top: top, Repo: top + "/repo", t: t, Host: host.Host{Home: top + "/home", StateDir: top + "/state", Environ: []string{
		"HOME=" + top + "/home", "PATH=" + top + "/bin:" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"ANTHROPIC_API_KEY=sk-ant-made-up", "PARALLEL_CC_NATIVE_ALLOWED_DOMAINS=allowed.example.test",
	}}}
	is.NoErr(os.Mkdir(p.Repo, 0o755))
	p.Sh(`mkdir ../home ../bin; seq 1 40 >list; echo a >a; echo b >b
		git init -q; git add -A; git -c user.name=Test -c user.email=test@example.test commit -qm first`)
	return p
}

// Sh runs a script in the repository, and returns its trimmed output.
func (p *Project) Sh(script string, args ...string) string {
	p.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = p.Repo, p.Host.Environ
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Launcher returns one for the tasks, with the folder provider alone.
func (p *Project) Launcher(tasks ...launch.Task) (*launch.Launcher, error) {
	is := is.New(p.t)
	settings, err := config.Load(config.Input{Environ: p.Host.Environ, Home: p.Host.Home, Cwd: p.Repo})
	is.NoErr(err)
	settings.Preference, settings.Timeout = fallback.Preference{}, p.Timeout
	registry := &fallback.Registry{}
	is.NoErr(registry.Register("folder", func() (sandbox.Provider, error) { return provider{top: p.Top}, nil }))
	return launch.New(p.t.Context(), launch.Options{
		Host: p.Host, Config: settings, Location: workspace.Location{Root: p.Repo, IsRepo: true}, Registry: registry,
		Agent: tasks[0].UsesAgent(), Notify: func(string) {}, Log: slog.New(slog.DiscardHandler),
	}, tasks)
}

// Open begins a run of a task, and makes its sandbox ready.
func (p *Project) Open(task launch.Task) *launch.Run {
	is := is.New(p.t)
	launcher, err := p.Launcher(task)
	is.NoErr(err)
	r, err := launcher.Begin(task, func(string) {})
	is.NoErr(err)
	is.NoErr(r.Open())
	return r
}

// Script returns a task that runs a shell script on the branch "work".
func Script(text string) launch.Task {
	return launch.Task{Argv: []string{"sh", "-c", text}, Branch: "work"}
}

// Started is an output that is closed at the first write.
type Started struct {
	C    chan struct{}
	once sync.Once
}

// NewStarted returns one that nothing has been written to.
func NewStarted() *Started { return &Started{C: make(chan struct{})} }

func (s *Started) Write(p []byte) (int, error) {
	s.once.Do(func() { close(s.C) })
	return len(p), nil
}
