//go:build unix

// Package runnertest starts runs for tests, with real records, sockets and git.
// Only the sandbox is a plain folder: the packages that it serves may not name
// an adapter, and the end-to-end tests run those.
package runnertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/store"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Project is a scratch repository with a home and a state folder of its own.
type Project struct {
	// Top holds all the rest, and Top/bin is first on PATH.
	Top, Repo string
	// Options are those of its runs, with the folder provider alone.
	runner.Options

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
	p := &Project{Top: top, Repo: top + "/repo", t: t, Options: runner.Options{
		Host: runner.Host{Home: top + "/home", StateDir: top + "/state", Environ: []string{
			"HOME=" + top + "/home", "PATH=" + top + "/bin:" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "ANTHROPIC_API_KEY=sk-ant-made-up",
		}},
		Workspace: runner.Workspace{Root: top + "/repo", IsRepo: true}, Providers: []sandbox.Provider{provider{top: top}},
	}}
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

// Open starts a run of a task, and makes its sandbox ready.
func (p *Project) Open(task runner.Task) *runner.Session {
	is := is.New(p.t)
	session, err := runner.Start(p.t.Context(), p.Options, task)
	is.NoErr(err)
	is.NoErr(session.Open())
	return session
}

// Folder returns the place of a run on disk.
func (p *Project) Folder(session *runner.Session) store.Folder {
	return store.New(p.Host.StateDir).Folder(session.Record().ID)
}

// Script returns a task that runs a shell script on the branch "work".
func Script(text string) runner.Task {
	return runner.Task{Argv: []string{"sh", "-c", text}, Branch: "work"}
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
