package holder

import (
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"sync"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/run"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Arg goes before the user's own arguments, and makes parallel-cc the holder of what they describe.
const Arg = "__hold"

// Brief is what a background holder cannot get from its arguments.
type Brief struct {
	// Prompts have been read already, perhaps from a pipe.
	Prompts []string
}

// report is one message from a background holder to the process that started it.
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
	Executable string
	Args       []string
	Brief      Brief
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
	cmd := exec.Command(s.Executable, append([]string{Arg}, s.Args...)...)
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
		_ = encoder.Encode(s.Brief)
		for {
			select {
			case sig := <-s.Signals:
				_ = encoder.Encode(sig)
			case <-ready:
				return
			}
		}
	}()

	for decoder := gob.NewDecoder(reports); ; {
		var next report
		if err := decoder.Decode(&next); err != nil {
			_ = cmd.Wait()
			return nil, advice.New("the background process ended early: "+cmd.ProcessState.String(), hint)
		}
		_, _ = s.Output.Write(next.Output)
		if next.Notice != "" {
			s.Notify(next.Notice)
		}
		if next.Final {
			records := make([]run.Record, len(next.Records))
			for i, r := range next.Records {
				records[i] = r.unpack()
			}
			return records, next.Failure.err()
		}
	}
}

// Parent is a background holder's line to the process that started it. After
// Release, whatever is said to it is dropped.
type Parent struct {
	mu      sync.Mutex
	reports *gob.Encoder
}

// Adopt reads the brief. Signals that the parent gets before Release go to signals.
func Adopt(in, out *os.File, signals chan<- sandbox.Signal) (*Parent, Brief, error) {
	decoder := gob.NewDecoder(in)
	var brief Brief
	if err := decoder.Decode(&brief); err != nil {
		return nil, brief, advice.New(Arg+" is for parallel-cc's own use", "Use `parallel-cc run --detach` or `parallel-cc create`.")
	}
	p := &Parent{reports: gob.NewEncoder(out)}
	go func() {
		for sig := sandbox.Signal(0); decoder.Decode(&sig) == nil && !p.released(); {
			signals <- sig
		}
	}()
	return p, brief, nil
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
