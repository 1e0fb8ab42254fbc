package docker

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/container"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/engine"
	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/view"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestContainerWithManyMounts(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	spec := newSpec("")
	spec.Files = guesttest.ManyRules(t, view.ManyMounts)
	// With a grant outside, the workspace appears at its host path too.
	spec.Files.Readable = []string{tempDir(t)}
	spec.Notify = func(line string) { t.Error(line) }
	box := r.create(spec)
	for _, dir := range []string{view.WorkspacePath, spec.Files.Workspace} {
		is.Equal(sh(t, box, `cd "$1" && `+guesttest.TryManyRules, dir)+" ", guesttest.AllRefused)
	}
	is.Equal(r.state(spec.Run), "running") // and the second container is gone
	added := r.docker(nil, "inspect", "--format", "{{.HostConfig.CapAdd}}", box.Info().ID)
	is.True(!strings.Contains(strings.Replace(added, "SYS_PTRACE", "", 1), "SYS_")) // that one is the guest's own
	is.NoErr(box.Destroy(t.Context()))
	r.leftNothing(spec.Run)

	is.Equal(sh(t, r.create(newSpec(spec.Files.Workspace)), guesttest.TryManyRules)+" ", guesttest.NoneRefused)
}

func TestWhereTheSecondContainerMayNotMount(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	r.editContainers(func(host *container.HostConfig) {
		host.CapAdd = slices.DeleteFunc(host.CapAdd, func(name string) bool { return strings.HasSuffix(name, "SYS_ADMIN") })
	})
	var told string
	spec := newSpec("")
	spec.Files, spec.Notify = guesttest.ManyRules(t, view.ManyMounts/5), func(line string) { told += line }
	is.Equal(sh(t, r.create(spec), guesttest.TryManyRules)+" ", guesttest.AllRefused)
	is.True(strings.Contains(told, "Docker itself must make") && strings.Contains(told, "not permitted"))
	is.Equal(r.state(spec.Run), "running")
}

func TestALongListOfMountsIsBlamedForASlowStart(t *testing.T) {
	is, files := is.New(t), guesttest.ManyRules(t, view.ManyMounts)
	byEngine, byMounter := &launch{view: view.New(files, "", "", false)}, &launch{view: view.New(files, "", "", true)}
	advises(t, byEngine.blameMounts(engine.ErrNoAnswer), "mounts of the path rules in time", "Name the folders")
	is.Equal(byEngine.blameMounts(io.EOF), io.EOF)
	is.Equal(byMounter.blameMounts(engine.ErrNoAnswer), engine.ErrNoAnswer)
}

func TestASecondContainerThatNeverStartedIsRemoved(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	run := sandbox.RunID(randomName())
	write(t, filepath.Join(r.config.StateDir, string(run), "mounts"), "")
	r.docker(nil, "create", "--name", mounterName(run), "--label", runLabel+"="+string(run), r.config.Image, "true")
	is.Equal(r.state(run), "created")
	reopened, err := New(r.config).Reopen(t.Context(), run)
	is.NoErr(err)
	is.NoErr(reopened.Destroy(t.Context()))
	r.leftNothing(run)
}
