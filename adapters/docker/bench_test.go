package docker

import (
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// BenchmarkStart takes turns with `docker run`, and reports the ratio of the
// medians. The workspace has the protected files of a git checkout.
func BenchmarkStart(b *testing.B) {
	is, r := is.New(b), newRig(b)
	dir := tempDir(b)
	files := sandbox.Files{Workspace: dir, ReadOnly: []string{
		write(b, filepath.Join(dir, ".git/config"), ""), filepath.Dir(write(b, filepath.Join(dir, ".git/hooks/sample"), "")),
	}}
	cache := sandbox.Cache{Dir: tempDir(b), Folders: []string{".cache"}}

	var ours, theirs []time.Duration
	for b.Loop() {
		began := time.Now()
		spec := newSpec(dir)
		spec.Files, spec.Cache = files, cache
		box, err := New(r.config).Create(b.Context(), spec)
		is.NoErr(err)
		result, err := box.Exec(b.Context(), sandbox.Command{Argv: []string{"true"}, Stdout: io.Discard})
		is.NoErr(err)
		is.Equal(result.ExitCode, 0)
		is.NoErr(box.Destroy(b.Context()))
		ours = append(ours, time.Since(began))

		began = time.Now()
		r.docker(nil, "run", "--rm", "--network", "none", r.config.Image, "true")
		theirs = append(theirs, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "ms/provider")
	b.ReportMetric(median(theirs), "ms/docker-run")
	b.ReportMetric(median(ours)/median(theirs), "ratio")
}

func median(times []time.Duration) (milliseconds float64) {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

func BenchmarkOutput(b *testing.B) {
	is, box := is.New(b), newRig(b).create(newSpec(tempDir(b)))
	b.SetBytes(256 << 20)
	for b.Loop() {
		result, err := box.Exec(b.Context(), sandbox.Command{Argv: []string{"dd", "if=/dev/zero", "bs=1M", "count=256"}, Stdout: io.Discard})
		is.NoErr(err)
		is.Equal(result.ExitCode, 0)
	}
}
