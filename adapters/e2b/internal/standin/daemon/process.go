package daemon

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/creack/pty"
)

const chunkSize = 32 << 10

type config struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type terminal struct{ Size struct{ Cols, Rows uint16 } }

func (t *terminal) winsize() *pty.Winsize { return &pty.Winsize{Rows: t.Size.Rows, Cols: t.Size.Cols} }

type selector struct {
	PID int    `json:"pid,omitempty"`
	Tag string `json:"tag,omitempty"`
}

type data struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	PTY    []byte `json:"pty,omitempty"`
}

type ending struct {
	ExitCode int    `json:"exitCode,omitempty"`
	Exited   bool   `json:"exited,omitempty"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

type event struct {
	Start     *selector `json:"start,omitempty"`
	Data      *data     `json:"data,omitempty"`
	End       *ending   `json:"end,omitempty"`
	Keepalive *empty    `json:"keepalive,omitempty"`
}

type reader struct {
	chunks chan data
	left   chan struct{}
}

type process struct {
	Config config `json:"config"`
	selector

	cmd   *exec.Cmd
	stdin io.WriteCloser
	pty   *os.File
	pumps sync.WaitGroup
	// ended is closed once end is set.
	ended chan struct{}
	end   ending

	mu      sync.Mutex
	readers map[*reader]bool
}

func (p *process) start(t *terminal, stdin bool) (err error) {
	if t != nil {
		if p.pty, err = pty.StartWithSize(p.cmd, t.winsize()); err == nil {
			p.pump(p.pty, func(b []byte) data { return data{PTY: b} })
		}
		return err
	}
	if stdin {
		if p.stdin, err = p.cmd.StdinPipe(); err != nil {
			return err
		}
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	stderr, err := p.cmd.StderrPipe()
	if err != nil {
		return err
	}
	p.pump(stdout, func(b []byte) data { return data{Stdout: b} })
	p.pump(stderr, func(b []byte) data { return data{Stderr: b} })
	return p.cmd.Start()
}

// pump waits for every reader, so one that stalls holds up the rest. With no
// reader, output is lost.
func (p *process) pump(r io.ReadCloser, wrap func([]byte) data) {
	p.pumps.Go(func() {
		defer r.Close()
		buf := make([]byte, chunkSize)
		for {
			n, err := r.Read(buf)
			if err != nil {
				return
			}
			p.broadcast(wrap(bytes.Clone(buf[:n])))
		}
	})
}

func (p *process) broadcast(chunk data) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := range p.readers {
		select {
		case r.chunks <- chunk:
		case <-r.left:
			delete(p.readers, r)
		}
	}
}

func (p *process) attach() *reader {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &reader{make(chan data), make(chan struct{})}
	p.readers[r] = true
	return r
}

// wait returns only when the output is closed, which a background child can delay.
func (p *process) wait() {
	p.pumps.Wait()
	err := p.cmd.Wait()
	state := p.cmd.ProcessState
	p.end = ending{ExitCode: state.ExitCode(), Exited: state.Exited(), Status: state.String()}
	if err != nil {
		p.end.Error = err.Error()
	}
	close(p.ended)
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}
