package docker

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/system"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// holderVariable makes the test binary a holder that waits to be killed.
const holderVariable = "PARALLEL_CC_TEST_HOLDER"

type holderJob struct {
	Config    Config
	Run       sandbox.RunID
	Workspace string
}

func hold(encoded string) {
	var job holderJob
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		log.Fatal(err)
	}
	spec := newSpec(job.Workspace)
	spec.Run = job.Run
	box, err := New(job.Config).Create(context.Background(), spec)
	if err == nil {
		_, err = box.Exec(context.Background(), sandbox.Command{Argv: []string{"yes"}, Stdout: os.Stdout})
	}
	log.Fatal(err)
}

// startHolder returns the holder's run, a wait for its command's output, and its end.
func (r *rig) startHolder() (run sandbox.RunID, running, kill func()) {
	is := is.New(r)
	run = sandbox.RunID(randomName())
	job, err := json.Marshal(holderJob{r.config, run, tempDir(r)})
	is.NoErr(err)
	cmd := exec.CommandContext(r.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), holderVariable+"="+string(job)), os.Stderr
	out, err := cmd.StdoutPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	running = func() {
		_, err := bufio.NewReader(out).ReadString('\n')
		is.NoErr(err)
	}
	return run, running, func() {
		is.NoErr(cmd.Process.Kill())
		_ = cmd.Wait()
	}
}

func TestKilledHolderLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	began := time.Now()
	run, running, kill := r.startHolder()
	running()
	took := time.Since(began)
	is.Equal(r.state(run), "running")
	kill()
	testkit.Eventually(t, "the container has removed itself", func() bool { return r.state(run) == "" })

	runs := []sandbox.RunID{run}
	const moments = 10
	for i := range moments {
		run, _, kill := r.startHolder()
		time.Sleep(took * time.Duration(i) / moments / 2)
		kill()
		testkit.Eventually(t, "the container has stopped", func() bool { return r.state(run) != "running" })
		runs = append(runs, run)
	}
	for _, run := range runs {
		if left, err := New(r.config).Reopen(t.Context(), run); !errors.Is(err, sandbox.ErrGone) {
			is.NoErr(err)
			is.NoErr(left.Destroy(t.Context()))
		}
		r.leftNothing(run)
	}
}

func TestSweepTakesOnlyWhatIsAbandoned(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	caught := make(chan struct{})
	_, direct := r.useRelay(func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/attach") {
			caught <- struct{}{}
			<-request.Context().Done()
		}
	})
	run, _, kill := r.startHolder()
	<-caught
	neighbour := direct.create(newSpec(tempDir(t)))

	is.NoErr(direct.create(newSpec(tempDir(t))).Destroy(t.Context()))
	is.Equal(direct.state(run), "created") // its holder lives
	kill()
	reopened, err := New(direct.config).Reopen(t.Context(), run)
	is.NoErr(err)
	state, err := reopened.Status(t.Context())
	is.NoErr(err)
	is.Equal(state, sandbox.Stopped)

	testkit.Eventually(t, "a later run has swept it", func() bool {
		is.NoErr(direct.create(newSpec(tempDir(t))).Destroy(t.Context()))
		return direct.state(run) == ""
	})
	direct.leftNothing(run)
	sh(t, neighbour, "true")
}

func TestSweepOfAnotherUsersContainerWaits(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	run := sandbox.RunID(randomName())
	label := runLabel + "=" + string(run)
	r.docker(nil, "create", "--name", containerName(run), "--label", label, r.config.Image, "true")
	inherited := r.docker(nil, "create", "--label", label, r.config.Image, "true")
	defer r.docker(nil, "rm", inherited) // which fails if the sweep took it

	// The sweep is shown only these two, as the other tests' are not its to judge.
	_, direct := r.useRelay(func(request *http.Request) {
		request.URL.RawQuery = strings.Replace(request.URL.RawQuery, runLabel, runLabel+"%3D"+string(run), 1)
	})
	p := New(r.config)
	e, err := p.connect(t.Context())
	is.NoErr(err)
	defer e.Close()
	is.NoErr(p.sweep(t.Context(), e))
	is.Equal(direct.state(run), "created")

	e.System = system.Info{SystemTime: time.Now().Add(time.Hour).Format(time.RFC3339Nano)}
	is.NoErr(p.sweep(t.Context(), e))
	is.Equal(direct.state(run), "")
}

// execUntil runs a command, calls fault once it has started, and returns the outcome.
func execUntil(t *testing.T, box sandbox.Sandbox, fault func()) error {
	output, w := io.Pipe()
	go func() {
		if _, err := bufio.NewReader(output).ReadString('\n'); err == nil {
			fault()
		}
	}()
	defer w.Close()
	cmd := shell("echo ready; sleep 300")
	cmd.Stdout = w
	_, err := box.Exec(t.Context(), cmd)
	return err
}

func TestEngineFailsMidRun(t *testing.T) {
	t.Parallel()
	base := newRig(t)
	for what, fault := range map[string]func(*relay){
		"engine stopped while":     (*relay).crash,
		"engine stopped answering": func(re *relay) { re.gate.Lock() },
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			is, r := is.New(t), base.with(t)
			re, direct := r.useRelay(func(*http.Request) {})
			p, spec := New(r.config), newSpec(tempDir(t))
			p.timeouts.Running = 3 * time.Second
			box, err := p.Create(t.Context(), spec)
			is.NoErr(err)

			advises(t, execUntil(t, box, func() { fault(re) }), what, "Restart Docker")
			advises(t, box.Destroy(t.Context()), "cannot remove the container", "Restart Docker")
			is.NoErr(box.Destroy(t.Context()))
			re.crash()
			testkit.Eventually(t, "the container has removed itself", func() bool { return direct.state(spec.Run) == "" })
			direct.leftNothing(spec.Run)
		})
	}
}

func TestContainerKilledFromOutside(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	spec := newSpec(tempDir(t))
	box := r.create(spec)
	reopened, err := New(r.config).Reopen(t.Context(), spec.Run)
	is.NoErr(err)
	err = execUntil(t, box, func() { _ = reopened.Destroy(t.Context()) })
	is.True(errors.Is(err, guestkit.ErrLost))
	_, err = box.Metrics(t.Context())
	is.NoErr(err)
}

func TestCreateIsCutShort(t *testing.T) {
	t.Parallel()
	base := newRig(t)
	t.Run("by the caller", func(t *testing.T) {
		r, spec := base.with(t), newSpec(tempDir(t))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, direct := r.useRelay(func(request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/create") {
				cancel()
			}
		})
		_, err := New(r.config).Create(ctx, spec)
		is.New(t).True(errors.Is(err, context.Canceled))
		direct.leftNothing(spec.Run)
	})
	t.Run("by a frozen engine", func(t *testing.T) {
		r, spec := base.with(t), newSpec(tempDir(t))
		frozen := make(chan *relay, 1)
		re, direct := r.useRelay(func(request *http.Request) {
			if strings.HasSuffix(request.URL.Path, "/start") {
				(<-frozen).gate.Lock()
			}
		})
		frozen <- re
		_, err := New(r.config).Create(t.Context(), spec)
		advises(t, err, "does not answer", "Restart Docker")
		re.crash()
		testkit.Eventually(t, "the container has removed itself", func() bool { return direct.state(spec.Run) == "" })
		direct.leftNothing(spec.Run)
	})
}

// An engine in a virtual machine can have a folder of its own under the workspace's name.
func TestEngineWithOtherFilesIsRefused(t *testing.T) {
	t.Parallel()
	base := newRig(t)
	for name, files := range map[string][]string{"full": {"main.c"}, "empty": nil, "all hidden": {".env"}} {
		t.Run(name, func(t *testing.T) {
			is, r := is.New(t), base.with(t)
			spec, other := newSpec(tempDir(t)), tempDir(t)
			for _, file := range files {
				if path := write(t, filepath.Join(spec.Files.Workspace, file), "x"); file == ".env" {
					spec.Files.Hidden = []string{path}
				}
			}
			is.NoErr(os.Chtimes(spec.Files.Workspace, time.Time{}, time.Now().Add(-time.Hour)))
			is.NoErr(r.create(spec).Destroy(t.Context()))

			r.useRelay(func(request *http.Request) {
				if strings.HasSuffix(request.URL.Path, "/create") {
					body, _ := io.ReadAll(request.Body)
					body = bytes.ReplaceAll(body, []byte(spec.Files.Workspace), []byte(other))
					request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
				}
			})
			r.refuses(spec, "cannot see this machine's files", "share that folder")
		})
	}
}

func TestRunIDCannotNameAnotherFolder(t *testing.T) {
	is := is.New(t)
	p := New(Config{Host: "unix://" + filepath.Join(shortDir(t), "none"), StateDir: t.TempDir()})
	for _, run := range []sandbox.RunID{"", "..", "a/../b"} {
		_, err := p.Reopen(t.Context(), run)
		is.True(errors.Is(err, sandbox.ErrGone))
		_, err = p.Create(t.Context(), sandbox.Spec{Run: run})
		advises(t, err, "not a run ID", "")
	}
}
