package docker

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/container"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func TestContainerWithManyMounts(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	spec := newSpec("")
	spec.Files = guesttest.ManyRules(t, manyMounts)
	// With a grant outside, the workspace appears at its host path too.
	spec.Files.Readable = []string{tempDir(t)}
	spec.Notify = func(line string) { t.Error(line) }
	box := r.create(spec)
	for _, dir := range []string{workspacePath, spec.Files.Workspace} {
		is.Equal(sh(t, box, `cd "$1" && `+guesttest.TryManyRules, dir)+" ", guesttest.AllRefused)
	}
	is.Equal(r.state(spec.Run), "running") // and the second container is gone
	is.True(!strings.Contains(r.docker(nil, "inspect", "--format", "{{.HostConfig.CapAdd}}", box.Info().ID), "SYS_"))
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
	spec.Files, spec.Notify = guesttest.ManyRules(t, manyMounts/5), func(line string) { told += line }
	is.Equal(sh(t, r.create(spec), guesttest.TryManyRules)+" ", guesttest.AllRefused)
	is.True(strings.Contains(told, "Docker itself must make") && strings.Contains(told, "not permitted"))
	is.Equal(r.state(spec.Run), "running")
}

func TestAHiddenWorktreeKeepsItsCoverAmongManyMounts(t *testing.T) {
	is := is.New(t)
	files := guesttest.ManyRules(t, manyMounts)
	at := func(name string) string { return filepath.Join(files.Workspace, name) }
	write(t, at(".git/worktrees/side/gitdir"), at("0/deep/vault/.git"))
	write(t, at("0/deep/vault/.git"), "gitdir: "+at(".git/worktrees/side"))
	v := newView(sandbox.Files{Workspace: files.Workspace, Hidden: files.Hidden}, "", "", true)
	is.True(v.late.Len() > 0 && v.binds.at(inside(at("0/deep/vault/.git"))))
}

func TestALongListOfMountsIsBlamedForASlowStart(t *testing.T) {
	is, files := is.New(t), guesttest.ManyRules(t, manyMounts)
	byEngine, byMounter := &launch{view: newView(files, "", "", false)}, &launch{view: newView(files, "", "", true)}
	advises(t, byEngine.blameMounts(errSilent), "mounts of the path rules in time", "Name the folders")
	is.Equal(byEngine.blameMounts(errNoSocket), errNoSocket)
	is.Equal(byMounter.blameMounts(errSilent), errSilent)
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
