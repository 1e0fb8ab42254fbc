package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

const (
	logCap = 64 << 20
	// flood prints floodSize bytes, in lines of 1,000.
	flood     = `echo first; yes "$(printf %0999d 0)" | head -n 100000; echo last`
	floodSize = len("first\n") + 100_000*1000 + len("last\n")
)

var gapLine = regexp.MustCompile(`^parallel-cc: left out \S+ of output here \((\d+) bytes\)`)

// expectFlood checks that a log has the flood's start and end, and counts truly what it lacks.
// cutLines are the gaps that begin inside a line, which the reader then ends itself.
func (w *world) expectFlood(log string) (gaps, cutLines int) {
	w.Helper()
	start := strings.Index(log, "first\n")
	w.is.True(start >= 0 && strings.HasSuffix(log, "0\nlast\n"))
	size := 0
	for line := range strings.Lines(log[start:]) {
		if !strings.HasPrefix(line, "parallel-cc: left out") {
			size += len(line)
			continue
		}
		leftOut, err := strconv.Atoi(gapLine.FindStringSubmatch(line)[1])
		w.is.NoErr(err)
		size, gaps = size+leftOut, gaps+1
		if leftOut%1000 != 0 {
			cutLines++
		}
	}
	w.is.Equal(size-cutLines, floodSize)
	return gaps, cutLines
}

// expectStoredFlood is expectFlood for a log that is read at once, and so has one gap, between two lines.
func (w *world) expectStoredFlood(log string) {
	w.Helper()
	gaps, cutLines := w.expectFlood(log)
	w.is.Equal(gaps, 1)
	w.is.Equal(cutLines, 0)
}

func (w *world) logFile(id string) string {
	return filepath.Join(w.home, ".parallel-cc/runs", id, "output.log")
}

func (w *world) logBytesOnDisk(id string) (total int64) {
	files, _ := filepath.Glob(w.logFile(id) + "*")
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			total += info.Size()
		}
	}
	return total
}

func (w *world) awaitLastLine(id string) {
	testkit.Eventually(w, "the flood is logged", func() bool { return w.ok("logs", id, "--lines", "1") == "last\n" })
}

func TestALogKeepsItsStartAndEndUnderACap(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		const await = `await() { until test -e "$1"; do sleep 0.05; done; }; `
		id := w.id(script(await+"echo waiting; await go; "+flood+"; await finish; echo x >work", "--detach")...)
		follower := w.start("logs", id, "--follow").await("waiting")
		w.write("go", "")
		w.awaitLastLine(id)
		w.is.True(w.logBytesOnDisk(id) <= logCap)
		live := w.ok("logs", id)
		w.expectStoredFlood(live)

		w.write("finish", "")
		// A follower that falls behind may have shown half of a line.
		w.expectFlood(follower.exits(0).stdout.String())
		w.awaitStatus(id, run.Completed)
		w.is.Equal(w.read("work"), "x\n")
		file, err := os.ReadFile(w.logFile(id))
		w.is.NoErr(err)
		w.is.True(string(file) == live && w.ok("logs", id) == live)
		w.is.True(len(live) > 59<<20 && w.logBytesOnDisk(id) < logCap+1<<10)
	})
}

func TestTheEndOfALogSurvivesItsHolder(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		id := w.id(script(flood+"; sleep 300", "--detach")...)
		w.awaitLastLine(id)
		w.is.NoErr(syscall.Kill(w.writerOf(w.logFile(id)), syscall.SIGKILL))
		w.awaitStatus(id, run.Interrupted)
		log := w.ok("logs", id, "--follow")
		w.expectStoredFlood(log)

		w.ok("kill", id)
		file, err := os.ReadFile(w.logFile(id))
		w.is.NoErr(err)
		w.is.True(string(file) == log && w.ok("logs", id) == log)
		w.expectNothingLeft()
	})
}

// writerOf finds the one process that has a file of the log open: the holder that the test started.
func (w *world) writerOf(log string) int {
	w.Helper()
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, log) {
			pid, _ := strconv.Atoi(strings.Split(link, "/")[2])
			return pid
		}
	}
	w.Fatalf("no process has %s open", log)
	return 0
}
