package sandboxtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// answer replies to one HTTP request with body.
func answer(conn io.ReadWriteCloser, body string) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	for more := true; more; {
		more = lines.Scan() && lines.Text() != ""
	}
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func (f *fixture) serve(listener net.Listener, handle func(io.ReadWriteCloser)) {
	f.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go handle(conn)
		}
	}()
}

func (f *fixture) listen() (net.Listener, policy.Port) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	return listener, policy.Port(netip.MustParseAddrPort(listener.Addr().String()).Port())
}

const fetchLocal = `curl -s --noproxy '*' "http://localhost:$1/"`

func checkPrivateLocalhost(f *fixture) {
	listener, port := f.listen()
	var reached atomic.Int32
	f.serve(listener, func(conn io.ReadWriteCloser) {
		reached.Add(1)
		answer(conn, "reached")
	})

	// Status 7 is curl's own word that it ran and could not connect.
	equal(f, "curl's status", f.attempt(fetchLocal+"; echo $?", port.String()), "7\n")
	equal(f, "connections that reached the host", reached.Load(), 0)
	equal(f, "the same request from the host", f.fetch(port), "reached")
}

func (f *fixture) fetch(port policy.Port) string {
	conn, err := net.Dial("tcp", "127.0.0.1:"+port.String())
	f.must(err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, _ := io.ReadAll(conn)
	_, body, _ := strings.Cut(string(reply), "\r\n\r\n")
	return body
}

func checkHostPorts(f *fixture) {
	listener, port := f.listen()
	want := "port " + port.String()
	// Without a loopback of its own, the sandbox reaches the host's port directly.
	direct := want
	if f.claims(policy.CapPrivateLocalhost) {
		direct = "around the gateway"
	}
	f.serve(listener, func(conn io.ReadWriteCloser) { answer(conn, direct) })
	f.spec.Policy.Network.HostPorts = []policy.Port{port}
	equal(f, "reply", f.sh(fetchLocal, port.String()), want)
}

func checkPublish(f *fixture) {
	listener, port := f.listen()
	f.must(listener.Close())
	f.spec.Policy.Network.Publish = []policy.Port{port}

	// No shell can listen, so take whichever server the sandbox has.
	p := f.run(shell(`echo published >index.html
		if command -v python3 >/dev/null; then python3 -m http.server -b 127.0.0.1 "$1" &
		else busybox httpd -f -p "127.0.0.1:$1" & fi
		until `+fetchLocal+`; do sleep 0.05; done; wait`, port.String()))
	p.await("published")
	equal(f, "reply on the host", f.fetch(port), "published\n")

	f.renew()
	if conn, err := net.Dial("tcp", "127.0.0.1:"+port.String()); err == nil {
		_ = conn.Close()
		f.Error("the port is still open after Destroy")
	}
}
