package e2b

import (
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// These run against the stand-in, whose proxy shares the measured process.
// With -benchtime 10240x, each moves 10 GiB.

const mebibyte = 1 << 20

func BenchmarkOutput(b *testing.B) {
	f := started(b)
	var got counter
	cmd := sandbox.Command{Argv: []string{"head", "-c", strconv.Itoa(b.N * mebibyte), "/dev/zero"}, Stdout: &got}
	f.measure(b, func() { f.start(f.ctx, cmd).exits(0) })
	f.Equal(int(got), b.N*mebibyte)
}

func BenchmarkUploadAndDownload(b *testing.B) {
	f := started(b)
	var got counter
	f.measure(b, func() {
		f.NoErr(f.box.Upload(f.ctx, "file", 0o644, io.LimitReader(&zeros{}, int64(b.N)*mebibyte)))
		f.NoErr(f.box.Download(f.ctx, "file", &got))
	})
	f.Equal(int(got), b.N*mebibyte)
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

func (f *fixture) measure(b *testing.B, work func()) {
	b.SetBytes(mebibyte)
	b.ResetTimer()
	work()
	status, err := os.ReadFile("/proc/self/status")
	f.NoErr(err)
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	kib, err := strconv.ParseFloat(strings.Fields(after)[0], 64)
	f.NoErr(err)
	b.ReportMetric(kib*1024/1e6, "peak-MB")
}
