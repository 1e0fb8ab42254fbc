package docker

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"sync"
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/client"
)

// relay stands between the provider and the real engine, to fail in its place.
type relay struct {
	net.Listener
	// gate is held to freeze every connection.
	gate sync.RWMutex

	mu    sync.Mutex
	conns []net.Conn
}

// useRelay sends the rig's provider through a relay, whose intercept may change
// each request or hold it up. The returned rig still reaches the engine itself.
func (r *rig) useRelay(intercept func(*http.Request)) (*relay, *rig) {
	direct := &rig{r.TB, r.config}
	socket := filepath.Join(shortDir(r), "relay")
	listener, err := net.Listen("unix", socket)
	is.New(r).NoErr(err)
	re := &relay{Listener: listener}
	server := &http.Server{Handler: engineProxy(r, r.config.Host, intercept)}
	go func() { _ = server.Serve(re) }()
	r.Cleanup(re.crash)
	r.config.Host = "unix://" + socket
	return re, direct
}

func engineProxy(t testing.TB, host string, intercept func(*http.Request)) http.Handler {
	api, err := client.New(client.WithHost(host))
	is.New(t).NoErr(err)
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host = "http", "engine"
			intercept(request.Out)
		},
		Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return api.Dialer()(ctx) }},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
}

func (re *relay) Accept() (net.Conn, error) {
	conn, err := re.Listener.Accept()
	if err != nil {
		return nil, err
	}
	re.mu.Lock()
	defer re.mu.Unlock()
	re.conns = append(re.conns, conn)
	return gatedConn{conn, &re.gate}, nil
}

func (re *relay) crash() {
	_ = re.Close()
	re.mu.Lock()
	defer re.mu.Unlock()
	for _, conn := range re.conns {
		_ = conn.Close()
	}
}

type gatedConn struct {
	net.Conn
	gate *sync.RWMutex
}

func (c gatedConn) Write(p []byte) (int, error) {
	c.gate.RLock()
	defer c.gate.RUnlock()
	return c.Conn.Write(p)
}
