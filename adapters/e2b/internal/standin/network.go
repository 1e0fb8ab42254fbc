package standin

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"slices"
	"strings"
)

const (
	everywhere   = "0.0.0.0/0"
	egressSocket = "egress"
)

// Network is a VM's firewall.
type Network struct {
	Allow  []string `json:"allowOut,omitempty"`
	Deny   []string `json:"denyOut,omitempty"`
	Public *bool    `json:"allowPublicTraffic,omitempty"`
}

func isDomain(entry string) bool {
	_, notAddress := netip.ParseAddr(entry)
	_, notPrefix := netip.ParsePrefix(entry)
	return notAddress != nil && notPrefix != nil
}

// fault says why the service would refuse these rules, if it would.
func (n Network) fault() string {
	switch {
	case slices.ContainsFunc(n.Deny, isDomain):
		return "denyOut takes only addresses and CIDR blocks"
	case slices.ContainsFunc(n.Allow, isDomain) && !slices.Contains(n.Deny, everywhere):
		return "a domain in allowOut needs " + everywhere + " in denyOut"
	default:
		return ""
	}
}

func (n Network) admits(host string) bool {
	return !slices.Contains(n.Deny, everywhere) || slices.ContainsFunc(n.Allow, func(entry string) bool {
		suffix, wildcard := strings.CutPrefix(entry, "*")
		return entry == host || wildcard && strings.HasSuffix(host, suffix)
	})
}

// serveEgress is the only way out of a VM. It leads to the routes and nowhere else.
func serveEgress(dir string, routes map[string]string, rules Network) (*http.Server, error) {
	// Going through the descriptor keeps the path within a socket address's length.
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), egressSocket)})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.TrimSuffix(r.Host, ":80")
		if routes[host] == "" || !rules.admits(host) {
			hangUp()
		}
		forwarder("tcp", routes[host]).ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	return server, nil
}

func forwarder(network, address string) http.Handler {
	return reverseProxy(&http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial(network, address) },
	})
}

// reverseProxy passes requests on as they are, and hangs up when that fails.
func reverseProxy(transport http.RoundTripper) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "upstream" },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(http.ResponseWriter, *http.Request, error) { hangUp() },
	}
}

// hangUp drops the connection that a handler serves.
func hangUp() { panic(http.ErrAbortHandler) }
