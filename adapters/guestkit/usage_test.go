package guestkit

import (
	"testing"
	"time"

	"github.com/matryer/is"
)

func TestParsePS(t *testing.T) {
	all := parsePS("  10     1   2048   1:02.50\nnot a process\n")
	is.New(t).True(len(all) == 1 && all[0].PID == 10 && all[0].MemoryBytes == 2<<20 && all[0].CPUTime == 62500*time.Millisecond)
}
