package proxy

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/matryer/is"
)

// BenchmarkConnect downloads 1 GiB directly and through CONNECT, in turns, and
// reports the proxy's speed as a share of the direct one.
func BenchmarkConnect(b *testing.B) {
	const size, block = 1 << 30, 128 << 10
	server := listen(b, func(conn net.Conn) {
		data := make([]byte, block)
		for range size / block {
			_, _ = conn.Write(data)
		}
	})
	w := newWorld(b)
	w.place("bulk.test:443", server)
	g := w.start(w.allowing("bulk.test"))
	download := func(from peer) time.Duration {
		start := time.Now()
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, readerFunc(from.in.Read), make([]byte, block))
		is.New(b).True(err == nil && n == size)
		_ = from.Close()
		return time.Since(start)
	}
	var direct, proxied time.Duration
	for b.Loop() {
		direct += download(dialPeer(b, server.String()))
		proxied += download(g.connect("bulk.test:443"))
	}
	b.ReportMetric(100*direct.Seconds()/proxied.Seconds(), "%-of-direct")
	b.ReportMetric(float64(b.N)/proxied.Seconds(), "GiB/s")
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		_, _ = New(Options{})
	}
}

func BenchmarkNewWithSecretAndBundle(b *testing.B) {
	for b.Loop() {
		p, _ := New(Options{Secrets: []Secret{{Name: "KEY", Value: realKey}}})
		p.Trust()
	}
}
