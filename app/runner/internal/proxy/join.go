package proxy

import (
	"errors"
	"io"
	"sync"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/proxy/internal/http1"
)

// A splice holds a kernel pipe of 1 MiB even while it waits, and Linux shrinks
// all of a user's new pipes once that user holds 64 MiB of them. So only a few
// connections splice at a time, and only while they carry bulk.
const maxSplices = 8

// join carries bytes both ways until both are done. A half-close carries too.
func (p *Proxy) join(a, b *stream) {
	var back sync.WaitGroup
	back.Go(func() { p.copyOneWay(a, b) })
	p.copyOneWay(b, a)
	back.Wait()
}

// copyOneWay copies all that src sends to dst, and then its end.
func (p *Proxy) copyOneWay(dst, src *stream) {
	for {
		n, err := http1.CopyBuffered(dst, src.in, bufferSize)
		if err == nil && n == bufferSize {
			err = p.splice(dst, src)
		}
		if err != nil {
			p.passEnd(dst, err)
			return
		}
	}
}

// passEnd tells dst that its partner has stopped sending, for that reason.
func (p *Proxy) passEnd(dst *stream, reason error) {
	if errors.Is(reason, io.EOF) {
		dst.finish(p.timeouts.halfClosed)
	} else {
		dst.finish(p.timeouts.closing)
	}
}
