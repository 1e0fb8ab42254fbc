package sandboxtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func checkArguments(f *fixture) {
	args := []string{"a b", "", "$HOME", "x'y", "\"\\\n", "-n", "\xff\xfe", "é", strings.Repeat("'", 100_000)}
	got := f.run(sandbox.Command{Argv: append([]string{"printf", "[%s]"}, args...)}).exits(0)
	if want := "[" + strings.Join(args, "][") + "]"; got != want {
		f.Errorf("arguments arrived as %.80q (%d bytes), want %.80q (%d bytes)", got, len(got), want, len(want))
	}
}

func checkExitStatus(f *fixture) {
	f.run(shell("exit 42")).exits(42)
	f.run(shell("kill -9 $$")).exits(137)
	f.run(shell("kill -15 $$")).exits(143)

	f.sh("echo true >plain; chmod 644 plain")
	for program, code := range map[string]int{"no-such-program": 127, "./no-such-file": 127, "./plain": 126} {
		p := f.run(sandbox.Command{Argv: []string{program}})
		equal(f, program+": standard output", p.exits(code), "")
		if !strings.Contains(p.stderr.String(), program) {
			f.Errorf("standard error = %q, want it to name %s", &p.stderr, program)
		}
	}
}

func checkStreams(f *fixture) {
	cmd := shell(`cat; printf '\303'; sleep 0.05; printf '\251\377\000'; printf err >&2`)
	cmd.Stdin = strings.NewReader("in\x00")
	p := f.run(cmd)
	equal(f, "standard output", p.exits(0), "in\x00é\xff\x00")
	equal(f, "standard error", p.stderr.String(), "err")

	equal(f, "output of cat without input", f.sh("cat; test ! -t 0 && test ! -t 1"), "")

	// Output arrives while the command runs, and input that never ends holds nothing up.
	stdin, typed := io.Pipe()
	defer typed.Close()
	cmd = shell(`echo ready; read -r line; echo "got $line"`)
	cmd.Stdin = stdin
	p = f.run(cmd)
	p.await("ready")
	_, err := io.WriteString(typed, "this\n")
	f.must(err)
	equal(f, "dialogue", p.exits(0), "ready\ngot this\n")
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func checkLargeStreams(f *fixture) {
	data := randomBytes(8 << 20)
	got := f.run(sandbox.Command{Argv: []string{"cat"}, Stdin: bytes.NewReader(data)}).exits(0)
	if got != string(data) {
		f.Errorf("cat returned %d bytes that differ from the %d sent", len(got), len(data))
	}

	unread := sandbox.Command{Argv: []string{"echo", "done"}, Stdin: bytes.NewReader(data)}
	equal(f, "output of a command that never reads", f.run(unread).exits(0), "done\n")
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func checkBrokenPipe(f *fixture) {
	f.run(sandbox.Command{Argv: []string{"yes"}, Stdout: closedPipe{}}).exits(141)
}

func checkEnvironment(f *fixture) {
	f.Setenv("SANDBOXTEST_HOST_ONLY", "leaked")
	f.provider = f.harness.New(f.T)
	f.sh("mkdir 'sub dir'")

	cmd := shell(`printf '%s|' "$SANDBOXTEST_HOST_ONLY" "$GIVEN" "$HOME" "$(pwd -P)"`)
	cmd.Env, cmd.Dir = []string{"GIVEN=a=b c\n"}, "sub dir"
	info := f.box().Info()
	equal(f, "environment", f.run(cmd).exits(0), "|a=b c\n|"+info.Home+"|"+info.Workspace+"/sub dir|")

	f.sh(`mktemp && mkdir -p ~/.cache/x && whoami`)
}

func checkSignals(f *fixture) {
	for sig, trap := range map[sandbox.Signal]string{sandbox.SIGTERM: "TERM", sandbox.SIGINT: "INT", sandbox.SIGHUP: "HUP"} {
		signals := make(chan sandbox.Signal, 1)
		// The shell runs its trap only once its child has got the signal too.
		cmd := shell(`trap 'echo trapped; exit 9' ` + trap + `; sh -c 'echo ready; exec sleep 300'`)
		cmd.Signals = signals
		p := f.run(cmd)
		p.await("ready")
		signals <- sig
		equal(f, "output after "+trap, p.exits(9), "ready\ntrapped\n")
	}

	signals := make(chan sandbox.Signal, 1)
	cmd := shell(`trap '' TERM; echo ready; sleep 300`)
	cmd.Signals = signals
	p := f.run(cmd)
	p.await("ready")
	signals <- sandbox.SIGKILL
	p.exits(137)
}

// heartbeat is a script that proves itself alive by growing a file.
const heartbeat = `while :; do echo >>beat; sleep 0.02; done`

const awaitHeartbeat = `until test -s beat; do sleep 0.02; done`

func (f *fixture) expectNoHeartbeat() {
	f.Helper()
	f.sh(`test -s beat && a=$(wc -c <beat) && sleep 0.3 && test "$a" = "$(wc -c <beat)"`)
}

func checkCancellation(f *fixture) {
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	p := f.start(ctx, shell(`echo >beat; echo ready; `+heartbeat))
	p.await("ready")
	cancel()
	<-p.done
	if !errors.Is(p.err, context.Canceled) {
		f.Errorf("error = %v, want context.Canceled", p.err)
	}
	f.expectNoHeartbeat()
}

func checkBackgroundChildren(f *fixture) {
	equal(f, "output", f.sh("("+heartbeat+") & "+awaitHeartbeat+"; echo done"), "done\n")
	f.expectNoHeartbeat()
}

func checkDaemons(f *fixture) {
	f.sh(`(setsid sh -c "$1" &); `+awaitHeartbeat, heartbeat)
	f.expectNoHeartbeat()
}

func checkConcurrentCommands(f *fixture) {
	waiter := f.run(shell(`echo ready; until test -e ~/flag; do sleep 0.02; done; cat ~/flag`))
	waiter.await("ready")
	f.sh("true") // The end of one command must not end another.
	f.sh("echo set >~/next && mv ~/next ~/flag")
	equal(f, "output", waiter.exits(0), "ready\nset\n")
}

func checkTerminal(f *fixture) {
	stdin, typed := io.Pipe()
	defer typed.Close()
	resizes := make(chan sandbox.Size, 1)
	cmd := shell(`test -t 0 && test -t 1 && test -t 2 && echo "size $(stty size)" >/dev/tty
		until test "$(stty size)" = "30 100"; do sleep 0.02; done
		sh -c 'echo resized; exec sleep 300'`)
	cmd.Stdin = stdin
	cmd.Terminal = &sandbox.Terminal{Size: sandbox.Size{Rows: 24, Cols: 80}, Resizes: resizes}
	p := f.run(cmd)
	p.await("size 24 80")
	resizes <- sandbox.Size{Rows: 30, Cols: 100}
	p.await("resized")
	_, err := io.WriteString(typed, "\x03")
	f.must(err)
	p.exits(130)

	var stderr output
	cmd = shell(`test -t 1 && test ! -t 2 && echo out && echo err >&2`)
	cmd.Terminal, cmd.Stderr = &sandbox.Terminal{Size: sandbox.Size{Rows: 24, Cols: 80}}, &stderr
	equal(f, "terminal output", f.run(cmd).exits(0), "out\r\n")
	equal(f, "redirected standard error", stderr.String(), "err\n")
}
