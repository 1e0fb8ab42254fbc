package sandboxtest

import (
	"strings"
	"time"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Every load here is bounded in itself, so a limit that fails cannot hurt the host.

func checkMemoryLimit(f *fixture) {
	const hog = `head -c 200000000 /dev/zero | tail -c 200000000 >/dev/null`
	f.sh(hog)

	f.renew()
	f.spec.Policy.Limits.MemoryBytes, f.spec.Policy.Limits.CPUs = 96<<20, 1
	p := f.run(shell(hog))
	p.exits(137)
	equal(f, "OutOfMemory", p.result.OutOfMemory, true)

	p = f.run(shell("kill -9 $$"))
	p.exits(137)
	equal(f, "OutOfMemory after a plain SIGKILL", p.result.OutOfMemory, false)
}

// checkCPULimit sets only a least duration, which no load on the machine can undercut.
func checkCPULimit(f *fixture) {
	// The shell spins until the kernel has charged it 20 ticks, which is 0.2 s.
	const spin = `until read -ra stat </proc/self/stat && ((stat[13] + stat[14] >= 20)); do :; done`
	const cpus, least = 0.05, 3 * time.Second
	f.spec.Policy.Limits.CPUs = cpus
	f.box()
	began := time.Now()
	f.run(sandbox.Command{Argv: []string{"bash", "-c", spin}}).exits(0)
	if took := time.Since(began); took < least {
		f.Errorf("0.2 s of CPU time took %v, which is more than %g CPUs", took, cpus)
	}
}

func checkProcessLimit(f *fixture) {
	// The children outlast the 15 s for which bash tries again to fork.
	const spawn = `i=0; while [ $i -lt "$1" ]; do sleep 60 & i=$((i + 1)); done; echo started`
	equal(f, "100 processes without a limit", f.sh(spawn, "100"), "started\n")

	f.renew()
	f.spec.Policy.Limits.Processes = 30
	p := f.run(shell("echo began; "+spawn, "100"))
	<-p.done
	f.must(p.err)
	equal(f, "100 processes with a limit of 30", p.stdout.String(), "began\n")
	equal(f, "OutOfProcesses", p.result.OutOfProcesses, true)

	equal(f, "25 processes with a limit of 30", f.sh(spawn, "25"), "started\n")
	p = f.run(shell("exit 3"))
	p.exits(3)
	equal(f, "OutOfProcesses after a plain failure", p.result.OutOfProcesses, false)
}

func checkTempLimit(f *fixture) {
	const fill = `dd if=/dev/zero of="$1/fill" bs=1048576 count="$2" 2>/dev/null`
	places := func() []string {
		return []string{strings.TrimSpace(f.sh(`echo "${TMPDIR:-/tmp}"`)), f.box().Info().Home, "/dev/shm"}
	}
	for _, place := range places() {
		f.sh(fill, place, "24")
	}
	metrics, err := f.box().Metrics(f.ctx)
	f.must(err)
	equal(f, "MiB of temporary files in the metrics", metrics.TempBytes>>20, 3*24)

	f.renew()
	f.spec.Policy.Limits.TempBytes = 8 << 20
	for _, place := range places() {
		// A provider that measures the files, and does not refuse the write, needs a moment.
		p := f.run(shell("echo began; "+fill+" && sleep 5 && echo filled", place, "24"))
		<-p.done
		f.must(p.err)
		equal(f, "24 MiB in "+place+" with a limit of 8", p.stdout.String(), "began\n")
		equal(f, "OutOfTempSpace", p.result.OutOfTempSpace, true)
		f.sh(`rm "$1/fill" && `+fill+` && rm "$1/fill"`, place, "4")
	}
	p := f.run(shell("exit 3"))
	p.exits(3)
	equal(f, "OutOfTempSpace after a plain failure", p.result.OutOfTempSpace, false)
}
