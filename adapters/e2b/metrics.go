package e2b

import (
	"context"
	"fmt"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/control"
	"github.com/parallel-cc/parallel-cc/core/capped"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// E2B's list prices for a running VM.
const (
	usdPerCPUSecond = 0.000014
	usdPerGiBSecond = 0.0000045
)

// Metrics covers the time since the VM last started or resumed.
func (b *box) Metrics(ctx context.Context) (sandbox.Metrics, error) {
	api := b.provider.api
	vm, err := api.Get(ctx, b.id)
	if err != nil {
		return sandbox.Metrics{}, b.provider.explain(err, "measure the sandbox")
	}
	samples, err := api.Samples(ctx, b.id)
	if err != nil {
		// The uptime and the cost do not depend on samples, so report those anyway.
		b.provider.config.Log.Debug("E2B gave no measurements", "error", err)
	}
	metrics := summarize(vm, samples)
	if len(samples) == 0 && vm.State == sandbox.Running && b.current() != nil {
		metrics.MemoryBytes = b.memoryInUse(ctx)
	}
	return metrics, nil
}

func summarize(vm control.VM, samples []control.Sample) sandbox.Metrics {
	uptime := max(0, min(vm.Now.Sub(vm.StartedAt), vm.EndAt.Sub(vm.StartedAt)))
	rate := float64(vm.CPUs)*usdPerCPUSecond + float64(vm.MemoryMiB)/1024*usdPerGiBSecond
	metrics := sandbox.Metrics{Uptime: uptime, CostUSD: uptime.Seconds() * rate}
	last := vm.StartedAt.Unix()
	for _, sample := range samples {
		if sample.Unix > last {
			busy := float64(sample.Unix-last) * float64(sample.CPUs) * sample.CPUPercent / 100
			metrics.CPUTime += time.Duration(busy * float64(time.Second))
			last = sample.Unix
		}
		metrics.MemoryBytes = sample.MemoryBytes
	}
	return metrics
}

// memoryInUse asks a VM that is too young to have been sampled. It is 0 on failure.
func (b *box) memoryInUse(ctx context.Context) int64 {
	text := capped.Tail{Limit: outputLimit}
	var total, free, available int64
	if _, err := b.run(ctx, "metrics", sandbox.Command{Argv: []string{"head", "-n3", "/proc/meminfo"}, Dir: "/", Stdout: &text}); err != nil {
		return 0
	}
	if _, err := fmt.Sscanf(text.String(), "MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %d kB", &total, &free, &available); err != nil {
		return 0
	}
	return (total - available) << 10
}
