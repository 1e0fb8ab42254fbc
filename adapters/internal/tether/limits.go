package tether

import (
	"cmp"
	"context"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/internal/wire"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// The limits where the policy makes no demand. They stop a runaway command, and no real build.
const (
	defaultProcesses = 4096
	// DefaultDiskTempBytes is for temporary files on disk.
	DefaultDiskTempBytes = 16 << 30
)

// ProcessLimit is the most processes and threads in a sandbox, the guest's included.
func ProcessLimit(demand policy.Limits) int {
	if demand.Processes == 0 {
		return defaultProcesses
	}
	return demand.Processes + wire.GuestThreads
}

// Limits returns what the guest must hold commands to. tempBytes is the provider's default.
func Limits(demand policy.Limits, tempBytes int64, tempDirs ...wire.TempDir) wire.Limits {
	return wire.Limits{
		Processes: ProcessLimit(demand),
		TempBytes: cmp.Or(demand.TempBytes, tempBytes), TempDirs: tempDirs, SpareDisk: demand.TempBytes == 0,
	}
}

// TempBytes is the size of the sandbox's temporary files, or zero if the guest does not say in time.
func (t *Tether) TempBytes(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	stream, err := t.link.Open(wire.Header{Kind: wire.KindTempSize})
	if err != nil {
		return 0
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	reply, _ := wire.Receive[wire.Reply](stream)
	return reply.Size
}
