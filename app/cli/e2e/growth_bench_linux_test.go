package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkManyRules compares 15 "**" rules, of all four kinds, with one, among 100,000 files.
func BenchmarkManyRules(b *testing.B) {
	w := benchWorld(b, "bwrap")
	// They are untracked, so that git's work on hidden files does not pad both sides.
	for n := range 100_000 {
		w.write(fmt.Sprintf("dir%d/file%d", n/100, n), "content")
	}
	syscall.Sync()
	var rules []string
	for kind, globs := range map[string]string{
		"--deny-read":   "**/.env **/.env.* **/*.pem **/*.{key,p12} **/id_rsa* **/secrets/** **/file99999",
		"--deny-write":  "**/*.lock **/migrations/*.sql **/Dockerfile **/file5",
		"--allow-read":  "**/.env.example **/fixtures/*.pem",
		"--allow-write": "**/build **/*.log",
	} {
		for glob := range strings.FieldsSeq(globs) {
			rules = append(rules, kind, glob)
		}
	}
	const hidden = `test -z "$(cat dir999/file99999 2>/dev/null)" && test -s dir0/file0`
	compare(b, w.side("15", w.program, script(hidden, rules...)...), w.side("1", w.program, script(hidden, "--deny-read", "**/file99999")...))
}

// withShellAgent puts a shell in Claude Code's place, so that a task costs only what parallel-cc adds.
func (w *world) withShellAgent() {
	claude := w.write("../bin/claude", "#!/bin/sh\nsh -e && echo '{\"type\":\"result\",\"subtype\":\"success\"}'\n")
	w.is.NoErr(os.Chmod(claude, 0o755))
	w.setenv("ANTHROPIC_API_KEY", apiKey)
}

// inFreshRepo is a side that starts each time without the branches and runs of the last.
func (w *world) inFreshRepo(name string, args ...string) side {
	w.sh("cp -a .git ../pristine")
	return side{name, func() *exec.Cmd {
		w.sh("rm -rf .git ~/.parallel-cc/runs; cp -a ../pristine .git")
		return w.command(w.program, args...)
	}}
}

// BenchmarkManyTasks compares 80 tasks with 8, where each rewrites the same line in a way of its own.
func BenchmarkManyTasks(b *testing.B) {
	batchOf := func(count int) side {
		w := benchWorld(b, "bwrap")
		w.withShellAgent()
		var prompts []string
		for n := range count {
			prompts = append(prompts, fmt.Sprint("echo ", n, " >README"))
		}
		args := append(tasks(prompts...), "--json")
		s := w.inFreshRepo(fmt.Sprint(count), args...)
		w.is.Equal(strings.Count(w.ok(args...), `"files"`), count*(count-1)/2)
		return s
	}
	compare(b, batchOf(80), batchOf(8))
}

// BenchmarkManyCommits compares a run whose 500 commits must be replayed with one whose
// commits arrive as they are. One git process makes them all, so that little else is timed.
func BenchmarkManyCommits(b *testing.B) {
	const commits = `for n in $(seq 500); do
		printf 'commit refs/heads/work\ncommitter T <t@example.test> %s +0000\ndata 2\nc\n' "$n"
		test "$n" -gt 1 || echo 'from refs/heads/work^0'
		printf 'M 644 inline dir%s/new%s\ndata <<END\n%s\nEND\n' $((n % 10)) "$n" "$n"
	done | git fast-import --quiet && git reset -q --hard`
	committer := func(name, target string, flags ...string) side {
		w := benchWorld(b, target)
		w.plantFiles(1000)
		args := script(commits, append(flags, "--branch", "work")...)
		s := w.inFreshRepo(name, args...)
		w.ok(args...)
		w.is.Equal(w.sh("git rev-list --count main..work; git show work:README"), "500\nhello")
		return s
	}
	b.Run("hidden", func(b *testing.B) {
		compare(b, committer("hidden", "bwrap", "--deny-read", "README"), committer("plain", "bwrap"))
	})
	b.Run("e2b", func(b *testing.B) { compare(b, committer("e2b", "e2b"), committer("plain", "bwrap")) })
}

// BenchmarkMemoryDiff shows a new file of 600 MB, and an edit in the middle of one.
func BenchmarkMemoryDiff(b *testing.B) {
	const create = "head -c 600000000 /dev/urandom >big"
	for _, c := range []struct {
		name, before, change string
		flags                []string
		least                counter
	}{
		{name: "added", change: create, least: 600e6},
		{name: "added-json", change: create, flags: []string{"--json"}, least: 600e6},
		{name: "edited", before: create + "; git add big; git commit -qm big", change: "echo edit | dd of=big bs=1 seek=300000000 conv=notrunc", least: 100},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := benchWorld(b, "bwrap")
			w.sh(c.before)
			out, err := w.command(w.program, script(c.change, "--branch", "work")...).CombinedOutput()
			if err != nil {
				b.Fatalf("%v\n%s", err, out)
			}
			for b.Loop() {
				var received counter
				b.ReportMetric(w.peakWithChildren(&received, append([]string{"diff", "last"}, c.flags...)...), "peak-MB")
				w.is.True(received > c.least)
			}
			w.is.NoErr(os.RemoveAll(w.root))
		})
	}
}

// peakWithChildren runs parallel-cc, and returns in MB the largest sum of the peaks
// of itself and the processes below it that were alive together.
func (w *world) peakWithChildren(stdout io.Writer, args ...string) (peak float64) {
	cmd := w.command(w.program, args...)
	cmd.Stdout = stdout
	for p := w.launch(cmd); ; {
		peak = max(peak, treePeak(fmt.Sprint(cmd.Process.Pid)))
		select {
		case <-p.done:
			p.exits(0)
			return peak * 1024 / 1e6
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// treePeak adds up the peak memory of a process and its descendants, in KiB.
func treePeak(pid string) (sum float64) {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		_, _ = fmt.Sscan(rest, &sum)
	}
	others, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range others {
		// The parent follows the state, which follows the name in brackets.
		stat, _ := os.ReadFile(file)
		if f := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(f) > 1 && f[1] == pid {
			sum += treePeak(filepath.Base(filepath.Dir(file)))
		}
	}
	return sum
}
