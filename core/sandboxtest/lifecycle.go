package sandboxtest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func checkProbe(f *fixture) {
	if health := f.provider.Probe(f.ctx); !health.Ready || health.Version == "" {
		f.Errorf("health = %+v, want ready with a version", health)
	}
}

func checkTransfer(f *fixture) {
	box, data := f.box(), randomBytes(3<<20)
	const name = "new dir/it's ü.bin"
	f.must(box.Upload(f.ctx, name, 0o755, bytes.NewReader(data)))
	f.sh(`test -x "$1" && cp "$1" ~/copy`, name)

	var back bytes.Buffer
	f.must(box.Download(f.ctx, box.Info().Home+"/copy", &back))
	if !bytes.Equal(back.Bytes(), data) {
		f.Errorf("%d bytes came back that differ from the %d sent", back.Len(), len(data))
	}

	f.must(box.Upload(f.ctx, name, 0o644, strings.NewReader("")))
	f.sh(`test -f "$1" && test ! -s "$1" && test ! -x "$1"`, name)
	back.Reset()
	f.must(box.Download(f.ctx, name, &back))
	equal(f, "size of the empty file", back.Len(), 0)

	if err := box.Download(f.ctx, "missing", io.Discard); !errors.Is(err, fs.ErrNotExist) {
		f.Errorf("download of a missing file = %v, want fs.ErrNotExist", err)
	}
	if box.Download(f.ctx, "new dir", io.Discard) == nil {
		f.Error("download of a folder succeeded")
	}
	if box.Download(f.ctx, box.Info().Home+"/copy", closedPipe{}) == nil {
		f.Error("download to a failing writer succeeded")
	}
	broken, w := io.Pipe()
	w.CloseWithError(io.ErrUnexpectedEOF)
	if box.Upload(f.ctx, "cut", 0o644, broken) == nil {
		f.Error("upload from a failing reader succeeded")
	}
}

func (f *fixture) state(box sandbox.Sandbox) sandbox.State {
	f.Helper()
	state, err := box.Status(f.ctx)
	f.must(err)
	return state
}

func checkLifecycle(f *fixture) {
	box := f.box()
	if box.Info().ID == "" {
		f.Error("the sandbox has no ID")
	}
	p := f.run(shell(`echo ready; sleep 300`))
	p.await("ready")
	equal(f, "state", f.state(box), sandbox.Running)
	metrics, err := box.Metrics(f.ctx)
	f.must(err)
	if metrics.Uptime <= 0 || metrics.MemoryBytes <= 0 {
		f.Errorf("metrics = %+v, want uptime and memory", metrics)
	}

	f.must(box.Destroy(f.ctx))
	<-p.done
	if p.err == nil && p.result.ExitCode == 0 {
		f.Error("a command that Destroy cut short succeeded")
	}
	equal(f, "state after Destroy", f.state(box), sandbox.Stopped)
	if _, err := box.Exec(f.ctx, shell("true")); err == nil {
		f.Error("Exec succeeded after Destroy")
	}
}

func checkReopen(f *fixture) {
	p := f.run(shell(`echo ready; sleep 300`))
	p.await("ready")

	other := f.harness.New(f.T)
	reopened, err := other.Reopen(f.ctx, f.spec.Run)
	f.must(err)
	equal(f, "ID", reopened.Info().ID, f.box().Info().ID)
	equal(f, "state", f.state(reopened), sandbox.Running)

	f.must(reopened.Destroy(f.ctx))
	<-p.done
	if f.ctx.Err() != nil {
		f.Fatal("the command outlived its sandbox")
	}
	for _, run := range []sandbox.RunID{f.spec.Run, newRunID()} {
		if _, err := other.Reopen(f.ctx, run); !errors.Is(err, sandbox.ErrGone) {
			f.Errorf("Reopen(%s) = %v, want ErrGone", run, err)
		}
	}
}
