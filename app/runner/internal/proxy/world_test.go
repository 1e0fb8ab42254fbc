package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/proxy/internal/certs"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

const (
	testToken = "made-up-token"
	realKey   = "sk-ant-api03-made-up-value"
	// wait is far longer than anything should take, so that only a hang fails.
	wait = 30 * time.Second
)

// world is a made-up network. Its resolver knows only the names that a test
// adds, and its dialer leads only to that test's own servers on the loopback.
type world struct {
	t   testing.TB
	ca  *certs.Authority // signs for the servers
	env map[string]string

	mu      sync.Mutex
	names   map[string][]netip.Addr
	routes  map[netip.AddrPort]string
	lookups []string
	dials   []string
	logs    bytes.Buffer
}

func newWorld(t testing.TB) *world {
	t.Helper()
	ca, err := certs.NewAuthority()
	is.New(t).NoErr(err)
	return &world{
		t: t, ca: ca, env: map[string]string{"NODE_EXTRA_CA_CERTS": writeFile(t, t.TempDir(), "ca.pem", ca.PEM())},
		names: map[string][]netip.Addr{}, routes: map[netip.AddrPort]string{},
	}
}

func writeFile(t testing.TB, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	is.New(t).NoErr(os.WriteFile(path, data, 0o600))
	return path
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(p)
}

func (w *world) resolve(_ context.Context, name string) ([]netip.Addr, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lookups = append(w.lookups, name)
	return w.names[name], nil
}

func (w *world) dial(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	w.mu.Lock()
	w.dials = append(w.dials, addr.String())
	server, ok := w.routes[addr]
	w.mu.Unlock()
	if !ok {
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

// traffic returns the names looked up and the addresses dialled so far.
func (w *world) traffic() (lookups, dials string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.lookups, " "), strings.Join(w.dials, " ")
}

func (w *world) point(name string, addrs ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, addr := range addrs {
		w.names[name] = append(w.names[name], netip.MustParseAddr(addr))
	}
}

// place makes a server appear at "host:port". A new name gets an address of its own.
func (w *world) place(at string, server net.Addr) {
	dest, err := parseDestination(at, "")
	is.New(w.t).NoErr(err)
	w.mu.Lock()
	defer w.mu.Unlock()
	addr, isAddr := dest.host.Addr()
	if name := string(dest.host); !isAddr {
		if w.names[name] == nil {
			w.names[name] = []netip.Addr{netip.AddrFrom4([4]byte{203, 0, 113, byte(1 + len(w.names))})}
		}
		addr = w.names[name][0]
	}
	w.routes[netip.AddrPortFrom(addr, uint16(dest.port))] = server.String()
}

func (w *world) serveHTTP(at string, handler http.Handler) {
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	w.place(at, server.Listener.Addr())
}

func (w *world) tlsFor(at string) *tls.Config {
	dest, err := parseDestination(at, "")
	is.New(w.t).NoErr(err)
	leaf, err := w.ca.Leaf(dest.host)
	is.New(w.t).NoErr(err)
	return &tls.Config{Certificates: []tls.Certificate{*leaf}}
}

func (w *world) serveTLS(at string, handler http.Handler) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = w.tlsFor(at)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	w.place(at, server.Listener.Addr())
}

func (w *world) serveRaw(at string, handle func(net.Conn)) { w.place(at, listen(w.t, handle)) }

func listen(t testing.TB, handle func(net.Conn)) net.Addr {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr()
}

func echo(conn net.Conn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, readerFunc(conn.Read), make([]byte, 4096))
}

// showKey answers with the credential that it received.
func showKey() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, "key="+r.Header.Get("X-Api-Key")+password)
	}
}

func rules(t testing.TB, texts ...string) []policy.HostRule {
	t.Helper()
	var list []policy.HostRule
	for _, text := range texts {
		rule, err := policy.ParseHostRule(text)
		is.New(t).NoErr(err)
		list = append(list, rule)
	}
	return list
}

func (w *world) allowing(texts ...string) Options {
	return Options{Network: policy.Network{Allow: rules(w.t, texts...)}}
}

// masking allows everything, and has the secret KEY for those hosts.
func (w *world) masking(hosts ...string) Options {
	opts := w.allowing(slices.Concat(hosts, []string{"*"})...)
	opts.Secrets = []Secret{{Name: "KEY", Value: realKey, Hosts: rules(w.t, hosts...)}}
	return opts
}

// gateway is a proxy with a listener, as a provider would give it.
type gateway struct {
	*Proxy
	w    *world
	addr string
}

func (w *world) start(opts Options, adjust ...func(*Proxy)) gateway {
	w.t.Helper()
	opts.Resolve, opts.Dial = w.resolve, w.dial
	if opts.OwnAddrs == nil {
		opts.OwnAddrs = func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("192.0.2.7")}, nil }
	}
	opts.Getenv = func(name string) string { return w.env[name] }
	opts.Log = slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelDebug}))
	p, err := New(opts)
	is.New(w.t).NoErr(err)
	for _, change := range adjust {
		change(p)
	}
	w.t.Cleanup(func() {
		_ = p.Close()
		if told := fmt.Sprint(w.logs.String(), p.Denied(), p.Used(), opts.Secrets); strings.Contains(told, realKey) {
			w.t.Errorf("the secret's value is in a log or record: %s", told)
		}
	})
	return gateway{Proxy: p, w: w, addr: listen(w.t, func(conn net.Conn) { p.Proxy(conn, testToken) }).String()}
}

func (g gateway) url(scheme string) *url.URL {
	return &url.URL{Scheme: scheme, User: url.UserPassword("sandbox", testToken), Host: g.addr}
}

func (g gateway) trust() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(g.w.ca.Cert)
	if g.authority != nil {
		pool.AddCert(g.authority.Cert)
	}
	return pool
}

func (g gateway) client(scheme string) *http.Client {
	transport := &http.Transport{
		Proxy: http.ProxyURL(g.url(scheme)), TLSClientConfig: &tls.Config{RootCAs: g.trust()}, ForceAttemptHTTP2: true,
	}
	g.w.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: wait}
}

// fetch returns a response's body, or the text of the error.
func fetch(t testing.TB, client *http.Client, address string, change ...func(*http.Request)) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	is.New(t).NoErr(err)
	for _, apply := range change {
		apply(req)
	}
	res, err := client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	is.New(t).NoErr(err)
	return string(body)
}

func (g gateway) withKey(req *http.Request) { req.Header.Set("X-Api-Key", g.Placeholder("KEY")) }

// peer is a connection that a test drives byte by byte.
type peer struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func newPeer(t testing.TB, conn net.Conn) peer {
	_ = conn.SetDeadline(time.Now().Add(wait))
	t.Cleanup(func() { _ = conn.Close() })
	return peer{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

func dialPeer(t testing.TB, addr string) peer {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	is.New(t).NoErr(err)
	return newPeer(t, conn)
}

func (g gateway) dial() peer { return dialPeer(g.w.t, g.addr) }

func (g gateway) hostPort(port policy.Port) string {
	return listen(g.w.t, func(conn net.Conn) { g.HostPort(conn, port) }).String()
}

func credentials() string {
	return "Proxy-Authorization: " + encodeBasic("sandbox:"+testToken) + "\r\n"
}

func connectRequest(to string) string {
	return "CONNECT " + to + " HTTP/1.1\r\n" + credentials() + "\r\n"
}

const established = "HTTP/1.1 200 Connection established\r\n\r\n"

func (g gateway) connect(to string) peer {
	g.w.t.Helper()
	return g.dial().send(connectRequest(to)).expect(established)
}

func (g gateway) connectTLS(name string) peer {
	g.w.t.Helper()
	return newPeer(g.w.t, tls.Client(g.connect(name+":443").Conn, &tls.Config{ServerName: name, RootCAs: g.trust()}))
}

// status returns the status line of the answer to a CONNECT.
func (g gateway) status(to string) string {
	c := g.dial().send(connectRequest(to))
	defer c.Close()
	line, _ := c.in.ReadString('\n')
	return strings.TrimSpace(line)
}

func (c peer) send(text string) peer {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	is.New(c.t).NoErr(err)
	return c
}

func (c peer) expect(want string) peer {
	c.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c.in, got); string(got[:n]) != want {
		c.t.Fatalf("read %q (%v), want %q", got[:n], err, want)
	}
	return c
}

// rest returns all that comes until the other side ends the connection.
func (c peer) rest() string {
	c.t.Helper()
	data, err := io.ReadAll(c.in)
	is.New(c.t).NoErr(err)
	return string(data)
}

func (c peer) halfClose() peer {
	closeWrite(c.Conn)
	return c
}

// accepting lets the test play the server at "host:port" too.
func (w *world) accepting(at string, config *tls.Config) (accept func() peer) {
	conns := make(chan net.Conn)
	w.serveRaw(at, func(conn net.Conn) {
		if config != nil {
			secured := tls.Server(conn, config)
			_ = secured.Handshake()
			conn = secured
		}
		select {
		case conns <- conn:
			<-w.t.Context().Done()
		case <-w.t.Context().Done():
		}
	})
	return func() peer {
		w.t.Helper()
		select {
		case conn := <-conns:
			return newPeer(w.t, conn)
		case <-time.After(wait):
			w.t.Fatal("no connection reached " + at)
			return peer{}
		}
	}
}

func assertContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from %q", part, text)
		}
	}
}
