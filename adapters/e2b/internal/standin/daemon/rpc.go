package daemon

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/creack/pty"
)

const (
	retention        = 30 * time.Second
	defaultKeepalive = 90
)

type startRequest struct {
	Process config
	PTY     *terminal
	Tag     string
	Stdin   *bool
}

type input struct{ Stdin, PTY []byte }

// request has the fields of every call about a process that exists.
type request struct {
	Process selector
	Input   input
	Signal  string
	PTY     terminal
}

func (d *Daemon) start(s stream, in startRequest) *rpcError {
	// Through the shell, a missing program is exit status 127 and no RPC error.
	cmd := exec.Command("/bin/sh", append([]string{"-c", `exec "$@"`, "--", in.Process.Cmd}, in.Process.Args...)...)
	cmd.Dir, cmd.Env = d.resolve(in.Process.Cwd), slices.Clone(d.env)
	if _, err := os.Stat(cmd.Dir); err != nil {
		return failf("invalid_argument", "cwd '%s' does not exist", cmd.Dir)
	}
	for name, value := range in.Process.Envs {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	p := &process{Config: in.Process, cmd: cmd, ended: make(chan struct{}), readers: map[*reader]bool{}}
	r := p.attach()
	if err := p.start(in.PTY, in.Stdin == nil || *in.Stdin); err != nil {
		return failf("invalid_argument", "error starting process: %v", err)
	}
	p.selector = selector{PID: cmd.Process.Pid, Tag: in.Tag}
	d.track(p)
	if timeout, _ := s.timeout(); timeout > 0 {
		// It fires just after the stream's own deadline, also when the client has left.
		time.AfterFunc(timeout+20*time.Millisecond, func() { _ = cmd.Process.Kill() })
	}
	return d.follow(s, p, r)
}

func (d *Daemon) track(p *process) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.processes[p.PID] = p
	go func() {
		p.wait()
		time.Sleep(retention)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.processes, p.PID)
	}()
}

func (s stream) timeout() (timeout time.Duration, given bool) {
	ms, err := strconv.Atoi(s.r.Header.Get("Connect-Timeout-Ms"))
	return time.Duration(ms) * time.Millisecond, err == nil
}

func (d *Daemon) connect(s stream, in request) *rpcError {
	p, failure := d.find(in.Process, true)
	if failure != nil {
		return failure
	}
	return d.follow(s, p, p.attach())
}

func (d *Daemon) follow(s stream, p *process, r *reader) *rpcError {
	defer close(r.left)
	keepalive, err := strconv.Atoi(s.r.Header.Get("Keepalive-Ping-Interval"))
	if err != nil {
		keepalive = defaultKeepalive
	} else if keepalive <= 0 {
		d.crash()
		return failf("internal", "non-positive interval")
	}
	var deadline <-chan time.Time
	if timeout, given := s.timeout(); given {
		deadline = time.After(timeout)
	}
	next := event{Start: &selector{PID: p.PID}}
	for {
		if send(s, 0, struct {
			Event event `json:"event"`
		}{next}) != nil || next.End != nil {
			return nil
		}
		select {
		case chunk := <-r.chunks:
			next = event{Data: &chunk}
		case <-p.ended:
			next = event{End: &p.end}
		case <-time.After(time.Duration(keepalive) * time.Second):
			next = event{Keepalive: &empty{}}
		case <-deadline:
			return failf("deadline_exceeded", "context deadline exceeded")
		case <-s.r.Context().Done():
			return failf("canceled", "context canceled")
		}
	}
}

// find looks at only one tagged process, which makes tags as unreliable as the real ones.
func (d *Daemon) find(want selector, orEnded bool) (*process, *rpcError) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.processes[want.PID]; p != nil && (orEnded || p.running()) {
		return p, nil
	}
	if want.Tag == "" {
		return nil, failf("not_found", "process with pid %d not found", want.PID)
	}
	for _, p := range d.processes {
		if p.Tag != "" && p.running() {
			if p.Tag == want.Tag {
				return p, nil
			}
			break
		}
	}
	return nil, failf("not_found", "process with tag %s not found", want.Tag)
}

type listing struct {
	Processes []*process `json:"processes,omitempty"`
}

func (d *Daemon) list(empty) (listing, *rpcError) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var out listing
	for _, p := range d.processes {
		if p.running() {
			out.Processes = append(out.Processes, p)
		}
	}
	return out, nil
}

func (d *Daemon) act(want selector, action func(*process) error) (empty, *rpcError) {
	p, failure := d.find(want, false)
	if failure == nil {
		if err := action(p); err != nil {
			failure = failf("internal", "%v", err)
		}
	}
	return empty{}, failure
}

var errNoStdin = errors.New("stdin not enabled")

func (d *Daemon) sendInput(in request) (empty, *rpcError) {
	return d.act(in.Process, func(p *process) (err error) {
		switch {
		case in.Input.PTY != nil:
			_, err = p.pty.Write(in.Input.PTY)
		case p.stdin == nil:
			err = errNoStdin
		default:
			_, err = p.stdin.Write(in.Input.Stdin)
		}
		return err
	})
}

type inputEvent struct{ Start, Data request }

func (d *Daemon) streamInput(s stream, first inputEvent) *rpcError {
	for {
		next, err := receive[inputEvent](s)
		if errors.Is(err, io.EOF) {
			_ = send(s, 0, empty{})
			return nil
		} else if err != nil {
			return failf("invalid_argument", "%v", err)
		}
		if _, failure := d.sendInput(request{Process: first.Start.Process, Input: next.Data.Input}); failure != nil {
			return failure
		}
	}
}

func (d *Daemon) closeStdin(in request) (empty, *rpcError) {
	return d.act(in.Process, func(p *process) error {
		if p.stdin == nil {
			return errNoStdin
		}
		return p.stdin.Close()
	})
}

func (d *Daemon) sendSignal(in request) (empty, *rpcError) {
	signal, known := map[string]syscall.Signal{"SIGNAL_SIGTERM": syscall.SIGTERM, "SIGNAL_SIGKILL": syscall.SIGKILL}[in.Signal]
	if !known {
		return empty{}, failf("unimplemented", "invalid signal: %s", in.Signal)
	}
	return d.act(in.Process, func(p *process) error { return p.cmd.Process.Signal(signal) })
}

func (d *Daemon) update(in request) (empty, *rpcError) {
	return d.act(in.Process, func(p *process) error { return pty.Setsize(p.pty, in.PTY.winsize()) })
}
