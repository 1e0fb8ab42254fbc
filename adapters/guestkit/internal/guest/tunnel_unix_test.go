//go:build unix

package guest

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// answering starts a proxy for one request, which it passes on before it sends answer and hangs up.
func answering(t *testing.T, answer string) (address string, asked <-chan *http.Request) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = listener.Close() })
	requests := make(chan *http.Request, 1)
	go func() {
		defer close(requests)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			requests <- request
			_, _ = io.WriteString(conn, answer)
		}
	}()
	return listener.Addr().String(), requests
}

func TestATunnelLogsInAndKeepsWhatFollowsTheAnswer(t *testing.T) {
	is := is.New(t)
	address, asked := answering(t, "HTTP/1.1 200 OK\r\nVia: proxy\r\n\r\nSSH-2.0-server\r\n")
	t.Setenv(wire.ProxyVariable, "http://run:token@"+address)
	conn, received, err := openTunnel("2001:db8::1", "22")
	is.NoErr(err)
	defer conn.Close()
	greeting, err := io.ReadAll(received)
	is.NoErr(err)
	is.Equal(string(greeting), "SSH-2.0-server\r\n")
	request := <-asked
	is.Equal([]string{request.Method, request.Host, request.Header.Get("Proxy-Authorization")}, []string{"CONNECT", "[2001:db8::1]:22", "Basic cnVuOnRva2Vu"})
}

func TestATunnelThatFailsSaysWhy(t *testing.T) {
	refusing, _ := answering(t, "HTTP/1.1 403 parallel-cc: git.test is not allowed\r\n\r\n")
	silent, _ := answering(t, "")
	for proxy, want := range map[string]string{
		refusing:          "git.test is not allowed",
		silent:            "the sandbox's proxy gave no answer",
		"proxy.test:8080": "cannot reach git.test: ALL_PROXY no longer names the sandbox's proxy",
		"127.0.0.1:http":  `"http" is not a port`,
	} {
		t.Setenv(wire.ProxyVariable, "http://"+proxy)
		if err := relayStdio("git.test", "22"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("through %s: got %v, want %q", proxy, err, want)
		}
	}
}

func TestATunnelToLocalhostPassesTheProxyBy(t *testing.T) {
	is := is.New(t)
	address, asked := answering(t, "direct")
	t.Setenv(wire.ProxyVariable, "")
	conn, received, err := openTunnel("localhost", strings.TrimPrefix(address, "127.0.0.1:"))
	is.NoErr(err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	is.NoErr(err)
	answer, err := io.ReadAll(received)
	is.NoErr(err)
	is.Equal([]string{(<-asked).Method, string(answer)}, []string{"GET", "direct"})
}
