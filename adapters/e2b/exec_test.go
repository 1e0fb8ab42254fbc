package e2b

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestStreamsSurviveFaults(t *testing.T) {
	for name, faults := range map[string][]standin.Fault{
		"start's answer lost": {{Kind: standin.CutOutput, Count: 2}},
		"launch cut":          {{Kind: standin.CutUpload, Count: 2}},
		"launch repeated":     {{Kind: standin.LoseInputAnswer, Count: 3}},
		"output cut":          {{Kind: standin.CutOutput, After: 250_000, Count: 6}},
		"output silent":       {{Kind: standin.StallOutput, After: 500_000}},
		"input cut":           {{Kind: standin.CutUpload, After: 100_000, Count: 2}},
		"input repeated":      {{Kind: standin.LoseInputAnswer, After: 20_000, Count: 4}},
		"all at once": {
			{Kind: standin.CutOutput, After: 300_000, Count: 5}, {Kind: standin.Unreachable, After: 20_000, Count: 2},
			{Kind: standin.LoseInputAnswer, After: 20_000, Count: 2}, {Kind: standin.Unavailable},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, standin.Options{})
			f.provider.api.IdleTimeout = 4 * time.Second
			f.create()
			for _, fault := range faults {
				f.server.Inject(fault)
			}
			data := randomBytes(2 << 20)
			if len(faults) > 1 {
				// More than the supervisor holds, so acknowledgements must work too.
				data = randomBytes(10 << 20)
			}
			cmd := shell(`echo started >>starts; echo before >&2; cat; echo after >&2; exit 42`)
			cmd.Stdin = bytes.NewReader(data)
			r := f.start(f.ctx, cmd)
			f.True(r.exits(42) == string(data))
			f.Equal(r.stderr.String(), "before\nafter\n")
			f.Equal(f.sh("cat starts"), "started\n")
			f.allFaultsStruck()
		})
	}
}

func TestRepeatedSignalArrivesOnce(t *testing.T) {
	f := started(t)
	signals := make(chan sandbox.Signal, 2)
	cmd := shell(`exec perl -e '$|=1; $SIG{HUP}=sub{print "hup\n"}; $SIG{TERM}=sub{exit 5}; print "ready\n"; sleep 1 while 1'`)
	cmd.Signals = signals
	r := f.start(f.ctx, cmd).printed("ready")
	f.server.Inject(standin.Fault{Kind: standin.LoseInputAnswer, Count: 4})
	signals <- sandbox.SIGHUP
	signals <- sandbox.SIGTERM
	close(signals)
	f.Equal(r.exits(5), "ready\nhup\n")
	f.allFaultsStruck()
}

func TestQuietCommandKeepsItsStream(t *testing.T) {
	f := newFixture(t, standin.Options{})
	f.provider.api.IdleTimeout = 4 * time.Second
	f.Equal(f.create().sh(`sleep 5; grep -lx parallel-cc-rel /proc/*/comm; echo done`), "done\n")
}

func TestVMGoneMidRun(t *testing.T) {
	f := started(t)
	r := f.start(f.ctx, shell(heartbeat)).printed("ready")
	f.server.KillAll()
	f.True(errors.Is(r.wait(), sandbox.ErrGone))
	f.explains(r.err, "no longer exists", "deleted")
	f.True(errors.Is(f.box.Download(f.ctx, "beat", io.Discard), sandbox.ErrGone))
	_, err := f.box.Metrics(f.ctx)
	f.True(errors.Is(err, sandbox.ErrGone))
}

func TestLastingOutageKeepsTheWorkAndEndsTheCommand(t *testing.T) {
	f := newFixture(t, standin.Options{})
	f.provider.maxOutage = 500 * time.Millisecond
	r := f.create().start(f.ctx, shell(heartbeat)).printed("ready")
	f.server.Inject(standin.Fault{Kind: standin.Unreachable, Count: 1000})
	f.server.PauseAll()
	f.explains(r.wait(), "out of reach", "keeps the work")

	f.server.Heal()
	f.sh("until " + stillness + "; do :; done")
}

func TestKilledSupervisorIsAnError(t *testing.T) {
	f := started(t)
	f.explains(f.start(f.ctx, shell(`kill -9 $PPID`)).wait(), "supervisor", "killed it")
	f.Equal(f.sh("echo next"), "next\n")
}

type blockedWriter struct{ entered, release chan struct{} }

func (w blockedWriter) Write(p []byte) (int, error) {
	select {
	case w.entered <- struct{}{}:
	default:
	}
	<-w.release
	return len(p), nil
}

func TestSlowReaderHoldsTheCommandBack(t *testing.T) {
	f := started(t)
	w := blockedWriter{make(chan struct{}, 1), make(chan struct{})}
	defer close(w.release)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	cmd := shell(`echo $$ >pid; while head -c 1048576 /dev/zero; do printf . >>beat; done`)
	cmd.Stdout = w
	r := f.start(ctx, cmd)
	<-w.entered
	f.sh(`until test -s beat && test "$(wc -c <beat)" -ge 7 && ` + stillness + `; do sleep 0.02; done; test "$a" -le 9`)
	f.Equal(f.sh(`find ~ /tmp /dev/shm -type f -size +4k`), "") // the output is not on the VM's disk

	cancel()
	f.True(errors.Is(r.wait(), context.Canceled))
	f.sh(`! kill -0 "$(cat pid)"`)
}

// zeros is endless input that counts what is taken from it.
type zeros struct{ taken atomic.Int64 }

func (z *zeros) Read(p []byte) (int, error) {
	z.taken.Add(int64(len(p)))
	clear(p)
	return len(p), nil
}

func TestUnreadInputIsNotDrained(t *testing.T) {
	f := started(t)
	var input zeros
	cmd := shell(`sleep 2`)
	cmd.Stdin = &input
	f.start(f.ctx, cmd).exits(0)
	f.True(input.taken.Load() > 0 && input.taken.Load() < 16<<20)
}

func TestEnvironmentValuesStayWithTheCommand(t *testing.T) {
	f := started(t)
	const secret = "made-up-credential"
	cmd := shell(`echo "ready $TOKEN"; sleep 300`)
	cmd.Env = []string{"TOKEN=" + secret}
	f.start(f.ctx, cmd).printed("ready " + secret)

	request, err := http.NewRequestWithContext(f.ctx, http.MethodPost, f.server.URL+"/process.Process/List", strings.NewReader("{}"))
	f.NoErr(err)
	vm := f.server.VMs()[0]
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Access-Token": {vm.Token}, "E2b-Sandbox-Id": {vm.ID}, "E2b-Sandbox-Port": {"49983"},
	}
	response, err := http.DefaultClient.Do(request)
	f.NoErr(err)
	defer response.Body.Close()
	listed, err := io.ReadAll(response.Body)
	f.NoErr(err)
	f.True(bytes.Contains(listed, []byte("parallel-cc exec")))

	visible := f.sh(`cat /proc/[0-9]*/cmdline; find ~ /tmp /dev/shm -type f -exec cat {} +; env`)
	f.True(strings.Contains(visible, "sleep"))
	f.True(!strings.Contains(string(listed)+visible+f.log.String(), secret))
	f.True(!strings.Contains(visible, "PERL_BADLANG"))
}

func TestArgumentsUpToTheKernelsLimits(t *testing.T) {
	f := started(t)
	longest := strings.Repeat("\xfe", 128<<10-1)
	f.True(f.sh(`printf %s "$@"`, slices.Repeat([]string{longest}, 10)...) == strings.Repeat(longest, 10))
	f.Equal(f.sh(`echo $#`, make([]string, 50_000)...), "50000\n")

	r := f.start(f.ctx, sandbox.Command{Argv: []string{"true", longest + "x"}})
	r.exits(126)
	f.Equal(r.stderr.String(), "true: Argument list too long\n")

	f.start(f.ctx, sandbox.Command{Argv: []string{"echo hi; true"}}).exits(127)
	f.start(f.ctx, sandbox.Command{Argv: []string{""}}).exits(127)
	f.explains(f.start(f.ctx, shell("true", "a\x00b")).wait(), "NUL", "standard input")
	f.explains(f.start(f.ctx, sandbox.Command{Argv: []string{"true"}, Dir: "absent"}).wait(), "cannot start in", "folder exists")
}

func TestCommandInheritsNothingOfTheSupervisor(t *testing.T) {
	f := started(t)
	f.Equal(f.sh(`ls /proc/$$/fd; true`), "0\n1\n2\n")
	f.Equal(f.sh(`echo out >/dev/stdout; cat /dev/stdin`), "out\n")
}

func TestLoginPathIsUsed(t *testing.T) {
	f := started(t)
	f.sh(`mkdir ~/bin && printf '#!/bin/sh\necho found' >~/bin/tool && chmod +x ~/bin/tool
		echo 'echo welcome; PATH=~/bin:$PATH' >~/.profile`)
	f.reopen()
	f.Equal(f.start(f.ctx, sandbox.Command{Argv: []string{"tool"}}).exits(0), "found\n")

	f.sh(`echo 'echo broken >&2; exit 1' >~/.profile`)
	f.reopen()
	f.explains(f.start(f.ctx, shell("true")).wait(), "broken", "template")
}

func TestTerminalHasJobControl(t *testing.T) {
	f := started(t)
	stdin, keys := io.Pipe()
	defer keys.Close()
	var screen record
	done := make(chan sandbox.Result)
	go func() {
		result, _ := f.box.Exec(f.ctx, sandbox.Command{
			Argv: []string{"bash", "--norc", "-i"}, Stdin: stdin, Stdout: &screen,
			Terminal: &sandbox.Terminal{Size: sandbox.Size{Rows: 24, Cols: 80}},
		})
		done <- result
	}()
	for _, step := range [][2]string{
		{`sh -c 'echo job$((1+1)); exec tr a-z A-Z'; echo status$?` + "\r", "job2"},
		{"\x1a", "status148"},
		{"echo again$((1+2)); fg; exit $(($?+7))\r", "again3"},
		{"resumed\r", "RESUMED"},
		{"\x04", "RESUMED"},
	} {
		_, err := io.WriteString(keys, step[0])
		f.NoErr(err)
		testkit.Eventually(t, "the screen shows "+step[1], func() bool { return strings.Contains(screen.String(), step[1]) })
	}
	f.Equal((<-done).ExitCode, 7)
}

func TestTerminalEndsWithItsStreams(t *testing.T) {
	f := started(t)
	terminal := &sandbox.Terminal{Size: sandbox.Size{Rows: 24, Cols: 80}}
	f.start(f.ctx, sandbox.Command{Argv: []string{"cat"}, Stdin: strings.NewReader("line\n"), Terminal: terminal}).exits(0)
	f.start(f.ctx, sandbox.Command{Argv: []string{"sh", "-c", "echo x; exec sleep 300"}, Stdout: fullDisk{}, Terminal: terminal}).exits(129)
}
