package docker

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/container"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/view"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// editContainers has a relay change each container that the provider asks for.
func (r *rig) editContainers(edit func(*container.HostConfig)) {
	r.useRelay(func(request *http.Request) {
		if !strings.HasSuffix(request.URL.Path, "/containers/create") {
			return
		}
		var create container.CreateRequest
		if err := json.NewDecoder(request.Body).Decode(&create); err != nil {
			r.Error(err)
			return
		}
		edit(create.HostConfig)
		body, _ := json.Marshal(create)
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	})
}

// Rootless Podman on cgroup v1 accepts limits and drops them, as this relay does.
func TestALimitThatTheEngineDropsIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.editContainers(func(host *container.HostConfig) { host.Resources = container.Resources{} })
	for what, demand := range map[string]policy.Limits{"memory": {MemoryBytes: 256 << 20}, "CPU time": {CPUs: 0.5}, "processes": {Processes: 50}} {
		spec := newSpec(tempDir(t))
		spec.Policy.Limits = demand
		r.refuses(spec, "does not enforce: the sandbox's cgroup does not show the limit on "+what, "cgroup v2")
	}
	// The defaults are no demand.
	is.New(t).Equal(sh(t, r.create(newSpec(tempDir(t))), "cat /proc/self/oom_score_adj"), "1000")
}

func TestTemporaryFilesTooLargeForMemoryStayOnDisk(t *testing.T) {
	t.Parallel()
	is, r := is.New(t), newRig(t)
	// The workspace then appears below /tmp as well, and is no temporary file.
	workspace := shortDir(t)
	write(t, filepath.Join(workspace, "large"), strings.Repeat("x", 40<<20))
	spec := newSpec(workspace)
	spec.Files.Readable = []string{tempDir(t)}
	spec.Policy.Limits = policy.Limits{MemoryBytes: 100 << 20, TempBytes: 30 << 20}
	box := r.create(spec)

	const fill = `for i in $(seq "$2"); do head -c 5000000 /dev/zero >>"$1/fill"; sleep 0.05; done; sleep 0.3`
	sh(t, box, `test -e "$3/large" && `+fill, "/tmp", "4", workspace)
	metrics, err := box.Metrics(t.Context())
	is.NoErr(err)
	is.Equal(metrics.TempBytes/1e6, int64(20))
	for _, dir := range []string{"/tmp", view.HomePath} {
		result, err := box.Exec(t.Context(), shell(fill, dir, "60"))
		is.NoErr(err)
		is.Equal(result, sandbox.Result{ExitCode: 137, OutOfTempSpace: true})
	}
}

func TestProgramsRunFromATmpfs(t *testing.T) {
	t.Parallel()
	spec := newSpec(tempDir(t))
	spec.Policy.Limits.TempBytes = 16 << 20
	const script = `for dir in /tmp ~; do printf '#!/bin/sh\nstat -fc %%T "$0"' >$dir/p && chmod +x $dir/p && $dir/p; done`
	is.New(t).Equal(sh(t, newRig(t).create(spec), script), "tmpfs\ntmpfs")
}
