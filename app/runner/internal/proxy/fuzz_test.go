package proxy

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

func reading(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

// What we pass on must be, to another parser, one request with the same framing and Host.
func FuzzRequest(f *testing.F) {
	f.Add("POST http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\nContent-Length: 3\r\n\r\n")
	f.Add("\r\nPUT /x HTTP/1.1\nhost:a.test:443\ntransfer-encoding: chunked\nAuthorization: Basic dTpw\n\n")
	f.Add("CONNECT [::1]:443 HTTP/1.0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		req, err := readRequest(reading(text))
		if err != nil {
			return
		}
		wantHost := req.get("Host")
		if to, err := parseOrigin(req.url); err == nil && req.method != http.MethodConnect {
			readdress(req, to, nil)
			wantHost = req.get("Host")
			if named, err := parseDestination(wantHost, to.defaultPort()); err != nil || named != to.destination {
				t.Fatalf("Host %q is not %v", wantHost, to)
			}
		}
		in := reading(req.head())
		parsed, err := http.ReadRequest(in)
		if err != nil || in.Buffered() > 0 || framing(parsed.ContentLength) != req.body ||
			strings.HasPrefix(req.target, "/") && parsed.Host != wantHost {
			t.Fatalf("%q is read differently: %+v, %v", req.head(), parsed, err)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
	f.Add("HTTP/1.0 404\nContent-Length: 3\n\nabc")
	f.Fuzz(func(t *testing.T, text string) {
		res, err := readResponse(reading(text), http.MethodGet)
		if err != nil {
			return
		}
		if again, err := readResponse(reading(res.head), http.MethodGet); err != nil || again != res {
			t.Fatalf("%+v is read back as %+v, %v", res, again, err)
		}
	})
}

func FuzzChunks(f *testing.F) {
	f.Add("3;a=b\r\nabc\r\n0\r\nSum: 1\r\n\r\nGET")
	f.Fuzz(func(t *testing.T, text string) {
		var out bytes.Buffer
		err := passChunks(&out, &stream{in: reading(text)})
		if !strings.HasPrefix(text, out.String()) {
			t.Fatalf("%q was changed into %q", text, out.String())
		}
		if err != nil {
			return
		}
		// net/http is stricter about space and overhead, but where it accepts a body it must end it where we do.
		in := reading(text)
		if _, err := io.Copy(io.Discard, httputil.NewChunkedReader(in)); err == nil {
			for line := ""; line != "\r\n" && err == nil; {
				line, err = in.ReadString('\n')
			}
			if rest, _ := io.ReadAll(in); out.String()+string(rest) != text {
				t.Fatalf("%q ends elsewhere for net/http", text)
			}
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

func FuzzBundle(f *testing.F) {
	f.Add("-----BEGIN CERTIFICATE-----\nYQ==\n-----BEGIN PRIVATE KEY-----\nYg==\n-----END CERTIFICATE-----\n")
	f.Add(string(encodeCertificate([]byte("made up"))))
	f.Fuzz(func(t *testing.T, text string) {
		b := bundle{seen: map[string]bool{}}
		b.add([]byte(text))
		rest := strings.NewReplacer("-----BEGIN CERTIFICATE-----", "", "-----END CERTIFICATE-----", "").Replace(string(b.pem))
		if strings.Contains(rest, "-") {
			t.Fatalf("%q holds another kind of block", b.pem)
		}
	})
}
