package proxy

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/proxy/internal/http1"
)

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func get(address, host string) string {
	return "GET " + address + " HTTP/1.1\r\nHost: " + host + "\r\n" + credentials() + "\r\n"
}

func TestEveryRequestOnAConnectionIsJudged(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	acceptA, acceptB := w.accepting("a.test:80", nil), w.accepting("b.test:8080", nil)
	w.serveHTTP("blocked.test:80", showKey())
	g := w.start(w.allowing("a.test", "b.test"))

	client := g.dial().send(get("http://a.test/1", "a.test") + get("http://u:p@a.test?q=%zz", "A.test:80") +
		get("http://b.test:8080", "blocked.test") + get("http://blocked.test/", "b.test:8080"))

	a := acceptA().expect("GET /1 HTTP/1.1\r\nHost: a.test\r\n\r\n").send(ok)
	a.expect("GET /?q=%zz HTTP/1.1\r\nHost: A.test:80\r\n\r\n").send(ok)
	b := acceptB().expect("GET / HTTP/1.1\r\nHost: b.test:8080\r\n\r\n").send(ok)
	assertContains(t, client.expect(ok+ok+ok).rest(), "403 parallel-cc: blocked blocked.test:80")
	is.Equal(a.rest()+b.rest(), "")
	is.Equal(g.Used(), []string{"a.test", "b.test:8080"})
}

func TestConnectAfterAPlainRequest(t *testing.T) {
	w := newWorld(t)
	accept := w.accepting("a.test:80", nil)
	w.serveRaw("a.test:7", echo)
	client := w.start(w.allowing("a.test")).dial().send(get("http://a.test/", "a.test"))
	accept().expect("GET / HTTP/1.1\r\nHost: a.test\r\n\r\n").send(ok)
	client.expect(ok).send(connectRequest("a.test:7") + "hi").expect(established + "hi")
}

// exchange is a client and its server, with the proxy reading the HTTP between them.
type exchange struct {
	client, server peer
	// request sends a head and checks that it arrives as it was, but for the secret.
	request func(method, headers string)
}

// bothWays runs a test over plain proxying, and inside the TLS that the proxy ends.
func bothWays(t *testing.T, test func(*testing.T, *exchange)) {
	for _, way := range []string{"plain", "tls"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t)
			accept := w.accepting("a.test:80", nil)
			g := w.start(w.masking("a.test"))
			x := &exchange{}
			target, forProxy, arrives := "/", "", realKey
			if way == "tls" {
				accept, x.client = w.accepting("a.test:443", w.tlsFor("a.test:443")), g.connectTLS("a.test")
			} else {
				x.client = g.dial()
				target, forProxy, arrives = "http://a.test/", credentials()+"Proxy-Connection: keep-alive\r\n", g.Placeholder("KEY")
			}
			x.request = func(method, headers string) {
				t.Helper()
				x.client.send(method + " " + target + " HTTP/1.1\r\nx-API-key:" + g.Placeholder("KEY") + "\r\nhost: a.test\r\n" + forProxy + headers + "\r\n")
				if x.server.Conn == nil {
					x.server = accept()
				}
				x.server.expect(method + " / HTTP/1.1\r\nx-API-key:" + arrives + "\r\nhost: a.test\r\n" + headers + "\r\n")
			}
			test(t, x)
		})
	}
}

// Each part must arrive before the next is sent, so nothing can be buffered.
func (x *exchange) up(parts ...string) {
	x.client.t.Helper()
	for _, part := range parts {
		x.client.send(part)
		x.server.expect(part)
	}
}

func (x *exchange) down(parts ...string) {
	x.client.t.Helper()
	for _, part := range parts {
		x.server.send(part)
		x.client.expect(part)
	}
}

func TestBodiesStreamByteForByte(t *testing.T) {
	bothWays(t, func(t *testing.T, x *exchange) {
		x.request("POST", "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n")
		x.down("HTTP/1.1 100 Continue\r\n\r\n")
		x.up("5;x=y\r\nhel", "lo\r\n")
		x.down("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n", "A\r\ndata: 1", "23\n\r\n")
		x.up("0\r\nSum: 1\r\n\r\n")
		x.down("0\r\n\r\n")

		x.request("PUT", "Content-Length: 4\r\nX-Long: "+strings.Repeat("x", 40<<10)+"\r\n")
		x.up("\xff\x00", "\r\n")
		x.down("HTTP/1.1 204 No Content\r\n\r\n")
		x.request("HEAD", "")
		x.down("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
		x.request("HEAD", "")
		x.down("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
		x.request("GET", "")
		x.down("HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n")

		x.request("GET", "")
		x.down("HTTP/1.0 200 OK\r\n\r\n", "until ", "the end")
		x.server.halfClose()
		is.New(t).Equal(x.client.rest(), "")
	})
}

func TestUpgrade(t *testing.T) {
	bothWays(t, func(t *testing.T, x *exchange) {
		const upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n"
		x.request("GET", upgrade)
		x.down(ok) // declined, so HTTP goes on
		x.request("GET", upgrade)
		x.down("HTTP/1.1 101 Switching Protocols\r\n"+upgrade+"\r\n\x81\x01a", "\x81\x01b")
		x.up("\x81\x81c")
		x.server.halfClose()
		is.New(t).Equal(x.client.rest(), "")
		x.up("\x88\x80")
	})
}

func TestEitherSideMayLeave(t *testing.T) {
	t.Run("client half-closes", func(t *testing.T) {
		bothWays(t, func(t *testing.T, x *exchange) {
			x.request("GET", "")
			x.client.halfClose()
			is.New(t).Equal(x.server.rest(), "")
			x.down(ok)
		})
	})
	t.Run("server refuses an upload", func(t *testing.T) {
		bothWays(t, func(t *testing.T, x *exchange) {
			x.request("PUT", "Content-Length: 999\r\nExpect: 100-continue\r\n")
			x.down("HTTP/1.1 413 Too Large\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
			is.New(t).Equal(x.client.rest(), "")
		})
	})
	t.Run("idle server times out", func(t *testing.T) {
		bothWays(t, func(t *testing.T, x *exchange) {
			x.request("GET", "")
			x.down(ok)
			x.server.send("HTTP/1.1 408 Request Timeout\r\n\r\n")
			is.New(t).Equal(x.client.rest(), "")
		})
	})
}

func TestUnreadableResponseIsNotQuoted(t *testing.T) {
	bothWays(t, func(t *testing.T, x *exchange) {
		x.request("GET", "")
		x.server.send(realKey + "\r\n\r\n")
		got := x.client.rest()
		assertContains(t, got, "502", "not well-formed")
		is.New(t).True(!strings.Contains(got, realKey))
	})
}

func TestBadChunkEndsTheRequest(t *testing.T) {
	for _, chunk := range []string{"1\na\r\n", "-1\r\n", "0x1\r\n", "ffffffffffffffff\r\n", "1;a\rb\r\n"} {
		bothWays(t, func(t *testing.T, x *exchange) {
			x.request("POST", "Transfer-Encoding: chunked\r\n")
			x.client.send(chunk)
			is.New(t).Equal(x.server.rest(), "")
		})
	}
}

func TestBadRequestsReachNoServer(t *testing.T) {
	w := newWorld(t)
	w.serveHTTP("a.test:80", showKey())
	g := w.start(w.allowing("*"))
	const start = "POST http://a.test/ HTTP/1.1\r\n"
	for head, status := range map[string]string{
		"GET / HTTP/1.1\r\n":                                             "400",
		"GET ftp://a.test/ HTTP/1.1\r\n":                                 "400",
		"GET http://127.1/ HTTP/1.1\r\n":                                 "400",
		"CONNECT a.test HTTP/1.1\r\n":                                    "400",
		"PRI * HTTP/2.0\r\n":                                             "400",
		"POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n": "400",
		start + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n":    "400",
		start + "Content-Length: 1\r\nContent-Length: 2\r\n":             "400",
		start + "Transfer-Encoding : chunked\r\n":                        "400",
		start + "Host: a.test\r\nHost: b.test\r\n":                       "400",
		start + "A: b\r\n folded: c\r\n":                                 "400",
		start + "A: b\rHost: c\r\n":                                      "400",
		start + "A: " + strings.Repeat("x", http1.MaxHeadBytes) + "\r\n": "431",
		start + strings.Repeat("a:\r\n", http1.MaxHeadLines):             "431",
	} {
		g.dial().send(head + credentials() + "\r\n").expect("HTTP/1.1 " + status)
	}
	_, dials := w.traffic()
	is.New(t).Equal(dials, "")
	g.dial().send(start + credentials() + "\r\n").expect("HTTP/1.1 200")
}
