package proxy

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/proxy/internal/http1"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func reading(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

// What we pass on must be, to another parser, one request with the same framing and Host.
func FuzzRequest(f *testing.F) {
	f.Add("POST http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\n")
	f.Add("\r\nPUT /x HTTP/1.1\nhost:a.test:443\ntransfer-encoding: chunked\nAuthorization: Basic dTpw\n\n")
	f.Add("CONNECT [::1]:443 HTTP/1.0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		req, err := http1.ReadRequest(reading(text))
		if err != nil {
			return
		}
		wantHost := req.Get("Host")
		if to, err := parseOrigin(req.URL); err == nil && req.Method != http.MethodConnect {
			readdress(req, to, nil)
			wantHost = req.Get("Host")
			if named, err := parseDestination(wantHost, to.defaultPort()); err != nil || named != to.destination {
				t.Fatalf("Host %q is not %v", wantHost, to)
			}
		}
		in := reading(req.Head())
		parsed, err := http.ReadRequest(in)
		if err != nil || in.Buffered() > 0 || http1.Framing(parsed.ContentLength) != req.Body ||
			strings.HasPrefix(req.Target, "/") && parsed.Host != wantHost {
			t.Fatalf("%q is read differently: %+v, %v", req.Head(), parsed, err)
		}
	})
}

func FuzzSOCKS(f *testing.F) {
	f.Add("\x05\x01\x02\x01\x01u\x05token\x05\x01\x00\x03\x06A.test\x00\x50")
	f.Add("\x05\x01\x02\x01\x00\x05token\x05\x01\x00\x01\xcb\x00\x71\x01\x01\xbb")
	f.Fuzz(func(t *testing.T, text string) {
		client := bufio.NewReadWriter(reading(text), bufio.NewWriter(io.Discard))
		if !greetSOCKS(client, "token") {
			return
		}
		if !strings.Contains(text, "\x05token") {
			t.Fatalf("%q got in without the token", text)
		}
		if dest, status := readSOCKSRequest(client); status == socksGranted {
			if host, err := policy.ParseHost(string(dest.host)); err != nil || host != dest.host || dest.port == 0 {
				t.Fatalf("%v is not canonical", dest)
			}
		}
	})
}
