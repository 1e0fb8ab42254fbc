package docker

import (
	"math"
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/system"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestDefaultsShrinkAndDemandsDoNot(t *testing.T) {
	is := is.New(t)
	config := New(Config{}).config
	large := system.Info{NCPU: 8, MemTotal: 16 << 30, MemoryLimit: true, SwapLimit: true, CPUCfsQuota: true}
	small := system.Info{NCPU: 1, MemTotal: 1 << 30, MemoryLimit: true, CPUCfsQuota: true}
	bare := system.Info{NCPU: 8, MemTotal: 16 << 30}

	for _, c := range []struct {
		demand             policy.Limits
		engine             system.Info
		memory, swap, cpus int64
	}{
		{policy.Limits{}, large, 4 << 30, 4 << 30, 2e9},
		{policy.Limits{}, small, 1 << 30, 0, 1e9},
		{policy.Limits{}, bare, 0, 0, 0},
		{policy.Limits{MemoryBytes: 8 << 30, CPUs: 3.5}, large, 8 << 30, 8 << 30, 35e8},
	} {
		got, err := config.resources(c.demand, c.engine)
		is.NoErr(err)
		is.Equal([]int64{got.Memory, got.MemorySwap, got.NanoCPUs}, []int64{c.memory, c.swap, c.cpus})
	}

	for _, c := range []struct {
		demand policy.Limits
		engine system.Info
		what   string
	}{
		{policy.Limits{MemoryBytes: 1 << 30}, bare, "cannot limit memory"},
		{policy.Limits{CPUs: 1}, bare, "cannot limit CPU"},
		{policy.Limits{Processes: 50}, bare, "cannot limit processes"},
		{policy.Limits{CPUs: 2}, small, "engine has 1"},
		{policy.Limits{MemoryBytes: 4}, large, "below Docker's least"},
		{policy.Limits{CPUs: -1}, large, "below Docker's least"},
		{policy.Limits{CPUs: math.NaN()}, large, "below Docker's least"},
	} {
		_, err := config.resources(c.demand, c.engine)
		advises(t, err, c.what, ".")
	}
}

func TestGuestLeavesOtherCommandLinesAlone(t *testing.T) {
	for _, args := range [][]string{{"cli"}, {"cli", "run", "--", guestkit.StreamArg}, {"cli", guestkit.SocketArg}} {
		_, ok := Guest(args)
		is.New(t).True(!ok)
	}
}
