package daemon_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/daemon"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/standintest"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// client checks the bytes on the wire against what the real daemon was seen to send.
type client struct {
	*is.I
	t         *testing.T
	url, home string
	crashed   atomic.Bool
}

func newClient(t *testing.T) *client {
	t.Parallel()
	standintest.NeedLinux(t)
	c := &client{I: is.New(t), t: t, home: t.TempDir()}
	server := httptest.NewServer(daemon.New("token", c.home, []string{"PATH=/usr/bin:/bin"}, func() { c.crashed.Store(true) }))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// open takes headers as name and value in turn.
func (c *client) open(route, body string, headers ...string) (int, io.ReadCloser) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	c.NoErr(err)
	headers = append([]string{"X-Access-Token", "token", "Content-Type", "application/json"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	c.NoErr(err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func (c *client) do(route, body string, headers ...string) string {
	status, reply := c.open(route, body, headers...)
	text, err := io.ReadAll(reply)
	c.NoErr(err)
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, strings.ReplaceAll(string(text), c.home, "~")))
}

func (c *client) rpc(method, body string) string { return c.do("POST /process.Process/"+method, body) }

func envelop(messages ...string) (body string) {
	for _, message := range messages {
		body += string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))) + message
	}
	return body
}

type stream struct {
	c *client
	io.ReadCloser
}

func (c *client) stream(method, body string, headers ...string) stream {
	status, reply := c.open("POST /process.Process/"+method, body, append(headers, "Content-Type", "application/connect+json")...)
	c.Equal(status, http.StatusOK)
	return stream{c, reply}
}

// start returns the process's selector, and the stream after its start event.
func (c *client) start(script, more string, headers ...string) (string, stream) {
	s := c.stream("Start", envelop(fmt.Sprintf(`{"process":{"cmd":"sh","args":["-c",%q]}%s}`, script, more)), headers...)
	var pid int
	_, err := fmt.Sscanf(s.next(), `0 {"event":{"start":{"pid":%d}}}`, &pid)
	c.NoErr(err)
	return fmt.Sprintf(`"process":{"pid":%d}`, pid), s
}

func (s stream) next() string {
	var envelope [5]byte
	_, err := io.ReadFull(s, envelope[:])
	s.c.NoErr(err)
	message := make([]byte, binary.BigEndian.Uint32(envelope[1:]))
	_, err = io.ReadFull(s, message)
	s.c.NoErr(err)
	return fmt.Sprintf("%d %s", envelope[0], message)
}

const (
	succeeded = `0 {"event":{"end":{"exited":true,"status":"exit status 0"}}}`
	killed    = `0 {"event":{"end":{"exitCode":-1,"status":"signal: killed","error":"signal: killed"}}}`
)

func TestEndEvents(t *testing.T) {
	c := newClient(t)
	for script, end := range map[string]string{
		"true":       succeeded,
		"kill -9 $$": killed,
		"exit 7":     `0 {"event":{"end":{"exitCode":7,"exited":true,"status":"exit status 7","error":"exit status 7"}}}`,
	} {
		_, s := c.start(script, `,"stdin":false`)
		c.Equal(s.next(), end)
		c.Equal(s.next(), "2 {}")
	}

	_, s := c.start("(sleep 0.1; printf late) &", "")
	c.Equal(s.next(), `0 {"event":{"data":{"stdout":"bGF0ZQ=="}}}`) // a background child delays the end
}

func TestRefusals(t *testing.T) {
	c := newClient(t)
	c.Equal(c.do("GET /health", "", "X-Access-Token", ""), "204")
	c.True(strings.HasPrefix(c.do("POST /process.Process/Start", "", "X-Access-Token", "bad"), `401 {"code":401,`))
	c.Equal(c.rpc("Start", "{}"), "415")
	c.Equal(c.rpc("Dance", "{}"), "404 404 page not found")
	c.Equal(c.rpc("List", "{}"), "200 {}")
	c.True(strings.HasPrefix(c.rpc("List", "{"), "400"))
	c.Equal(c.rpc("CloseStdin", `{"process":{"pid":1}}`), `404 {"code":"not_found","message":"process with pid 1 not found"}`)
	c.True(strings.HasPrefix(c.rpc("SendSignal", `{"signal":"SIGNAL_SIGINT"}`), "501"))
	c.Equal(c.stream("Start", envelop(`{"process":{"cmd":"true","cwd":"/no/such"}}`)).next(),
		`2 {"error":{"code":"invalid_argument","message":"cwd '/no/such' does not exist"}}`)
	c.Equal(c.stream("Start", envelop(`{}`), "Authorization", "Basic bm9ib2R5Og==").next(),
		`2 {"error":{"code":"unauthenticated","message":"invalid username: 'nobody'"}}`)

	c.stream("Start", envelop(`{"process":{"cmd":"true"}}`), "Keepalive-Ping-Interval", "0").next()
	c.True(c.crashed.Load())
}

func TestOutputWithNobodyAttachedIsLost(t *testing.T) {
	c := newClient(t)
	// The second megabyte pushes the first through the pipe and the daemon.
	p, s := c.start("read x; yes | head -c 1000000; head -c 1000000 /dev/zero; touch written; cat", `,"tag":"mine"`)
	c.NoErr(s.Close())
	c.Equal(c.rpc("SendInput", `{"process":{"tag":"mine"},"input":{"stdin":"Cg=="}}`), "200 {}")
	testkit.Eventually(t, "the process has written", func() bool {
		_, err := os.Stat(filepath.Join(c.home, "written"))
		return err == nil
	})
	c.True(strings.Contains(c.rpc("List", "{}"), `"tag":"mine"`))

	s = c.stream("Connect", envelop("{"+p+"}"))
	c.Equal(c.stream("StreamInput", envelop(`{"start":{`+p+`}}`, `{"data":{"input":{"stdin":"bmV3"}}}`)).next(), "0 {}")
	c.Equal(c.rpc("CloseStdin", "{"+p+"}"), "200 {}")
	var events string
	for !strings.HasSuffix(events, succeeded) {
		events += s.next()
	}
	c.True(!strings.Contains(events, "eQp5CnkK"))

	// The end is kept for Connect, and for nothing else.
	s = c.stream("Connect", envelop("{"+p+"}"))
	s.next()
	c.Equal(s.next(), succeeded)
	c.True(strings.HasPrefix(c.rpc("CloseStdin", "{"+p+"}"), "404"))
	c.True(strings.HasPrefix(c.rpc("CloseStdin", `{"process":{"tag":"mine"}}`), "404"))
}

func TestTimeoutOfStartKills(t *testing.T) {
	c := newClient(t)
	p, s := c.start("exec sleep 60", "", "Connect-Timeout-Ms", "200")
	if last := s.next(); last != killed {
		c.Equal(last, `2 {"error":{"code":"deadline_exceeded","message":"context deadline exceeded"}}`)
	}
	s = c.stream("Connect", envelop("{"+p+"}"))
	s.next()
	c.Equal(s.next(), killed)
}

func TestKeepaliveAndSignal(t *testing.T) {
	c := newClient(t)
	p, s := c.start("exec sleep 60", `,"stdin":false`, "Keepalive-Ping-Interval", "1")
	c.Equal(s.next(), `0 {"event":{"keepalive":{}}}`)
	c.True(strings.HasPrefix(c.rpc("SendInput", "{"+p+`,"input":{"stdin":"Cg=="}}`), `500 {"code":"internal"`))
	c.Equal(c.rpc("SendSignal", "{"+p+`,"signal":"SIGNAL_SIGTERM"}`), "200 {}")
}

func TestTerminal(t *testing.T) {
	c := newClient(t)
	p, s := c.start("read x; stty size >size", `,"pty":{"size":{"rows":1,"cols":2}}`)
	c.True(strings.HasPrefix(c.rpc("CloseStdin", "{"+p+"}"), "500"))
	c.Equal(c.rpc("Update", "{"+p+`,"pty":{"size":{"rows":3,"cols":4}}}`), "200 {}")
	c.Equal(c.rpc("SendInput", "{"+p+`,"input":{"pty":"Cg=="}}`), "200 {}")
	c.Equal(s.next(), `0 {"event":{"data":{"pty":"DQo="}}}`)
	c.Equal(s.next(), succeeded)
	c.Equal(c.do("GET /files?path=size", ""), "200 3 4")
}

func TestFiles(t *testing.T) {
	c := newClient(t)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "content")
	c.NoErr(w.Close())
	c.Equal(c.do("POST /files?path=d/f", packed.String(), "Content-Type", "application/octet-stream", "Content-Encoding", "gzip"),
		`200 [{"name":"f","path":"~/d/f","type":"file"}]`)
	c.Equal(c.do("POST /files", "--b\r\nContent-Disposition: form-data; name=file; filename=\"d/e/g\"\r\n\r\nx\r\n--b--",
		"Content-Type", "multipart/form-data; boundary=b"), `200 [{"name":"g","path":"~/d/e/g","type":"file"}]`)
	c.Equal(c.do("GET /files?path=d/f", ""), "200 content")
	c.Equal(c.do("GET /files?path=d/f", "", "Range", "bytes=3-"), "206 tent")
	c.Equal(c.do("GET /files?path=x", ""), `404 {"code":404,"message":"path '~/x' does not exist"}`)
	for route, status := range map[string]string{"GET /files?path=d": "400", "POST /files?path=x": "400", "GET /files?username=x": "401"} {
		c.Equal(c.do(route, "")[:3], status)
	}

	const service = "POST /filesystem.Filesystem/"
	c.Equal(c.do(service+"MakeDir", `{"path":"d"}`)[:3], "409")
	c.True(strings.Contains(c.do(service+"Move", `{"source":"d/f","destination":"f"}`), `"type":"FILE_TYPE_FILE","size":"7"`))
	c.Equal(strings.Count(c.do(service+"ListDir", `{"path":".","depth":2}`), `"name"`), 3)
	c.Equal(c.do(service+"Remove", `{"path":"d"}`), "200 {}")
	c.Equal(c.do(service+"Stat", `{"path":"d"}`)[:3], "404")
}
