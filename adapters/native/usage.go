//go:build unix

package native

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/internal/procfs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// usage adds up the processes under an engine.
func usage(ctx context.Context, engine int) sandbox.Metrics {
	all := procfs.All()
	if runtime.GOOS != "linux" {
		table, _ := exec.CommandContext(ctx, "/bin/ps", "-A", "-S", "-o", "pid=,ppid=,rss=,time=").Output()
		all = parsePS(string(table))
	}
	var metrics sandbox.Metrics
	for _, process := range procfs.Tree(all, engine) {
		metrics.CPUTime += process.CPUTime
		metrics.MemoryBytes += process.MemoryBytes
	}
	return metrics
}

// parsePS reads lines of "PID PPID KiB MINUTES:SECONDS", as macOS prints them.
func parsePS(table string) []procfs.Process {
	var all []procfs.Process
	for line := range strings.Lines(table) {
		var process procfs.Process
		var minutes, seconds float64
		if _, err := fmt.Sscanf(strings.TrimSpace(line), "%d %d %d %f:%f", &process.PID, &process.Parent, &process.MemoryBytes, &minutes, &seconds); err == nil {
			process.MemoryBytes *= 1024
			process.CPUTime = time.Duration((minutes*60 + seconds) * float64(time.Second))
			all = append(all, process)
		}
	}
	return all
}
