package holder

import (
	"encoding/gob"
	"errors"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// report is one message from a background holder to the process that started
// it. An empty one only shows that the holder is at work.
type report struct {
	Output []byte
	Notice string
	// Final marks the last message, which has the runs or the failure.
	Final   bool
	Records []record
	Failure failure
}

// Starter is the foreground's side of starting a holder.
type Starter struct {
	// Command starts a process that calls Adopt, and so gets Request.
	Command []string
	Request []byte
	// Output and Notify get what the holder has to say until it is ready.
	Output io.Writer
	Notify func(string)
	// Signals cancel the start.
	Signals <-chan sandbox.Signal
}

// Start starts a holder that outlives this process and its terminal, and
// returns its runs once it says that they are under way, or have failed.
func (s Starter) Start() ([]run.Record, error) {
	const hint = "Try again without --detach or --no-cleanup to see more."
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.SysProcAttr = detached()
	orders, err := cmd.StdinPipe()
	var reports io.Reader
	if err == nil {
		reports, err = cmd.StdoutPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, advice.Wrap(err, "cannot start a background process", hint)
	}

	ready := make(chan struct{})
	defer close(ready)
	go func() {
		encoder := gob.NewEncoder(orders)
		_ = encoder.Encode(s.Request)
		for {
			select {
			case sig := <-s.Signals:
				_ = encoder.Encode(sig)
			case <-ready:
				return
			}
		}
	}()

	final, err := s.await(reports)
	if err != nil {
		// It has ended already, or does not answer. Any run that it began can be recovered.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if errors.Is(err, ErrUnresponsive) {
			return nil, advice.Wrap(err, "the run was given up", "Try again. `parallel-cc prune` removes what it left.")
		}
		return nil, advice.New("the background process ended early: "+cmd.ProcessState.String(), hint)
	}
	records := make([]run.Record, len(final.Records))
	for i, r := range final.Records {
		records[i] = r.unpack()
	}
	return records, final.Failure.err()
}

// await passes on what the holder says, and returns its last report.
func (s Starter) await(reports io.Reader) (report, error) {
	received, done := make(chan report), make(chan struct{})
	defer close(done)
	go func() {
		defer close(received)
		for decoder := gob.NewDecoder(reports); ; {
			var next report
			if decoder.Decode(&next) != nil {
				return
			}
			select {
			case received <- next:
			case <-done:
				return
			}
		}
	}()
	ticks := time.NewTicker(pingInterval)
	defer ticks.Stop()
	for missed := 0; missed <= maxMissed; {
		select {
		case <-ticks.C:
			missed++
		case next, open := <-received:
			if missed = 0; !open {
				return next, io.ErrUnexpectedEOF
			}
			if len(next.Output) > 0 {
				_, _ = s.Output.Write(next.Output)
			}
			if next.Notice != "" {
				s.Notify(next.Notice)
			}
			if next.Final {
				return next, nil
			}
		}
	}
	return report{}, ErrUnresponsive
}

// Parent is a background holder's line to the process that started it. After
// Release, whatever is said to it is dropped.
type Parent struct {
	mu      sync.Mutex
	reports *gob.Encoder
}

// Adopt reads the request. Signals that the parent gets before Release go to signals.
func Adopt(in io.Reader, out io.Writer, signals chan<- sandbox.Signal) (*Parent, []byte, error) {
	decoder := gob.NewDecoder(in)
	var request []byte
	if err := decoder.Decode(&request); err != nil {
		return nil, nil, advice.New("that command is for parallel-cc's own use", "Use `parallel-cc run --detach` or `parallel-cc create`.")
	}
	p := &Parent{reports: gob.NewEncoder(out)}
	go func() {
		for sig := sandbox.Signal(0); decoder.Decode(&sig) == nil && !p.released(); {
			signals <- sig
		}
	}()
	go func() {
		for !p.released() {
			time.Sleep(pingInterval)
			p.send(report{})
		}
	}()
	return p, request, nil
}

func (p *Parent) released() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reports == nil
}

func (p *Parent) send(message report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reports != nil && (p.reports.Encode(message) != nil || message.Final) {
		p.reports = nil
	}
}

func (p *Parent) Write(output []byte) (int, error) {
	p.send(report{Output: output})
	return len(output), nil
}

// Notify has the parent tell the user one line.
func (p *Parent) Notify(line string) { p.send(report{Notice: line}) }

// Release lets the parent go, with the runs or the reason why there are none.
func (p *Parent) Release(err error, records ...run.Record) {
	message := report{Final: true, Failure: failureOf(err)}
	for _, r := range records {
		message.Records = append(message.Records, pack(r))
	}
	p.send(message)
}
