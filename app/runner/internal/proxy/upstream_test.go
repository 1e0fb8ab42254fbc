package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

func TestUpstreamProxyIsTheNextHop(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			is := is.New(t)
			w := newWorld(t)
			var config *tls.Config
			if scheme == "https" {
				config = w.tlsFor("corp.test:3128")
			}
			accept := w.accepting("corp.test:3128", config)
			w.serveRaw("inside.test:443", echo)
			w.point("app.localhost", "127.0.0.1")
			address := scheme + "://user:p%40ss@corp.test:3128"
			w.env["HTTPS_PROXY"], w.env["http_proxy"], w.env["NO_PROXY"] = address, address, "inside.test"
			opts := w.masking("api.test")
			opts.Network.Deny = rules(t, "denied.test")
			g := w.start(opts)
			login := "Proxy-Authorization: " + encodeBasic("user:p@ss") + "\r\n"

			for _, to := range []string{"denied.test:443", "169.254.1.1:443", "localhost:443", "app.localhost:443"} {
				assertContains(t, g.status(to), "403")
			}
			g.dial().send(get("http://denied.test/", "denied.test")).expect("HTTP/1.1 403")
			g.dial().send("TRACE http://a.test/ HTTP/1.1\r\n" + credentials() + "\r\n").expect("HTTP/1.1 405")
			_, dials := w.traffic()
			is.Equal(dials, "")
			g.connect("inside.test:443").send("hi").expect("hi")

			client := g.dial().send(get("http://A.test/x", "denied.test"))
			accept().expect("GET http://a.test/x HTTP/1.1\r\n" + login + "Host: a.test\r\n\r\n").send(ok)
			client.expect(ok)

			tunnelTo := func(to string) (client, corp peer) {
				client = g.dial().send(connectRequest(to))
				return client, accept().expect("CONNECT " + to + " HTTP/1.1\r\nHost: " + to + "\r\n" + login + "\r\n")
			}
			client, corp := tunnelTo("203.0.113.50:80")
			corp.send("HTTP/1.0 200 OK\r\n\r\nearly")
			client.expect(established + "early").send("hi").halfClose()
			is.Equal(corp.rest(), "hi")

			client, corp = tunnelTo("a.test:443")
			corp.send("HTTP/1.1 407 Who\r\n\r\n")
			assertContains(t, client.rest(), "502", "company proxy corp.test:3128: it answered 407", "HTTPS_PROXY")

			client, corp = tunnelTo("api.test:443")
			corp.send(established)
			secured := tls.Client(client.expect(established).Conn, &tls.Config{ServerName: "api.test", RootCAs: g.trust()})
			go func() {
				_, _ = io.WriteString(secured, "GET / HTTP/1.1\r\nHost: api.test\r\nA: "+g.Placeholder("KEY")+"\r\n\r\n")
			}()
			newPeer(t, tls.Server(corp.Conn, w.tlsFor("api.test:443"))).expect("GET / HTTP/1.1\r\nHost: api.test\r\nA: " + realKey + "\r\n\r\n")

			lookups, _ := w.traffic()
			is.Equal(strings.ReplaceAll(lookups, " corp.test", ""), "app.localhost inside.test") // the company proxy resolves the rest
		})
	}
}

func TestUnreachableUpstreamProxyIsNotBypassed(t *testing.T) {
	for _, address := range []string{"unknown.test:3128", "203.0.113.77:3128"} {
		w := newWorld(t)
		w.serveRaw("a.test:443", func(net.Conn) {})
		w.start(w.allowing("*")).connect("a.test:443")
		w.env["HTTPS_PROXY"] = address
		assertContains(t, w.start(w.allowing("*")).status("a.test:443"), "502", "company proxy "+address)
	}
}

func TestMalformedUpstreamProxyIsAnError(t *testing.T) {
	for _, variable := range []string{"HTTPS_PROXY", "http_proxy"} {
		for _, address := range []string{
			"http://u:hunter2@", "socks5://u:hunter2@corp.test", "http://u:hunter2@corp.test:port",
			"http://u:hunter2%@corp.test", "http://u:12/hunter2@corp.test", "corp test", "http://corp.test:99999",
		} {
			_, err := New(Options{Getenv: func(name string) string { return map[string]string{variable: address}[name] }})
			assertContains(t, fmt.Sprint(err), variable)
			is.New(t).True(advice.Hint(err) != "" && !strings.Contains(err.Error(), "hunter2"))
		}
	}
}
