package ui

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/parallel-cc/parallel-cc/app/internal/outbuf"
)

// flushPatience is how long a run that was stopped waits for its reader at the very end.
const flushPatience = 5 * time.Second

// Buffer keeps a reader that has stalled from blocking the console. The caller
// must then call Flush, and write only through the console.
func (c *Console) Buffer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out != nil {
		return
	}
	c.out = outbuf.New(c.Out)
	if c.err = c.out; !sameFile(c.Out, c.Err) {
		c.err = outbuf.New(c.Err)
	}
	c.buffered.Store(true)
}

// StopWaiting is for a run that has been told to end. Output that nobody reads may then be dropped.
func (c *Console) StopWaiting() {
	if c.buffered.Load() {
		c.out.StopWaiting()
		c.err.StopWaiting()
	}
}

// Flush waits until the buffered output has been read.
func (c *Console) Flush() {
	if !c.buffered.Load() {
		return
	}
	lost := c.err.Flush(flushPatience)
	if c.out != c.err {
		lost += c.out.Flush(flushPatience)
	}
	if lost > 0 {
		c.Warn(fmt.Sprintf("%d bytes of output were dropped, as nothing read them when the run was stopped", lost))
		c.err.Flush(0)
	}
}

// Stream returns the way to write a command's output to c.Out or c.Err.
func (c *Console) Stream(file *os.File) io.Writer {
	if buffer := c.bufferOf(file); buffer != nil {
		return buffer
	}
	return file
}

func (c *Console) post(file *os.File, text string) {
	if buffer := c.bufferOf(file); buffer != nil {
		buffer.Post(text)
	} else {
		_, _ = io.WriteString(file, text)
	}
}

func (c *Console) bufferOf(file *os.File) *outbuf.Writer {
	switch {
	case !c.buffered.Load():
		return nil
	case file == c.Err:
		return c.err
	default:
		return c.out
	}
}
