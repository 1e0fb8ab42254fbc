package proxy

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func needTool(t *testing.T, name string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("elsewhere some of these tools take their authorities from the system alone")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		testkit.Missing(t, name)
	}
	return path
}

// shell runs scripts with the environment of a sandbox, and returns their output.
func (g gateway) shell(t *testing.T, trusting bool) func(script string) string {
	home := t.TempDir()
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "KEY=" + g.Placeholder("KEY"), "SOCKS=" + g.url("socks5h").String(),
		"http_proxy=" + g.url("http").String(), "https_proxy=" + g.url("http").String(),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "NPM_CONFIG_GLOBALCONFIG=" + filepath.Join(home, "none"),
	}
	if trusting {
		env = append(env, TrustEnv(writeFile(t, home, "trust.pem", g.Trust()))...)
	}
	return func(script string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 2*wait)
		defer cancel()
		cmd := exec.CommandContext(ctx, "sh", "-ec", script)
		cmd.Dir, cmd.Env = home, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Sprintf("%s(%v)", out, err)
		}
		return string(out)
	}
}

// Python 3.13 sets these flags by default; older ones know them too.
const pythonClient = `python3 -c '
import os, ssl, sys, urllib.request as r
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(r.Request(sys.argv[1], headers={"X-Api-Key": os.environ["KEY"]}), context=context).read().decode())'`

const nodeClient = `node -e '
const proxy = new URL(process.env.https_proxy), host = new URL(process.argv[1]).host
const headers = {"Proxy-Authorization": "Basic " + btoa(proxy.username + ":" + proxy.password)}
http.request({host: proxy.hostname, port: proxy.port, method: "CONNECT", path: host + ":443", headers}).on("connect", (_, socket) =>
  https.get({host, defaultPort: 443, createConnection: () => tls.connect({socket, servername: host}), headers: {"X-Api-Key": process.env.KEY}},
    response => response.pipe(process.stdout))).end()'`

// TestMain also serves as the Go client of TestRealClients.
func TestMain(m *testing.M) {
	address := os.Getenv("EGRESS_TEST_URL")
	if address == "" {
		os.Exit(m.Run())
	}
	req, _ := http.NewRequest(http.MethodGet, address, nil)
	req.Header.Set("X-Api-Key", os.Getenv("KEY"))
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	_, _ = io.Copy(os.Stdout, res.Body)
}

func TestRealClients(t *testing.T) {
	self, err := os.Executable()
	is.New(t).NoErr(err)
	for _, client := range []struct{ name, tool, script string }{
		{"curl", "curl", `curl -sS -H "X-Api-Key: $KEY" $EGRESS_TEST_URL`},
		{"curl over SOCKS", "curl", `curl -sS -x "$SOCKS" -u "user:$KEY" $EGRESS_TEST_URL`},
		{"python", "python3", pythonClient + " $EGRESS_TEST_URL"},
		{"node", "node", nodeClient + " $EGRESS_TEST_URL"},
		{"go", "sh", "'" + self + "'"},
	} {
		t.Run(client.name, func(t *testing.T) {
			needTool(t, client.tool)
			w := newWorld(t)
			w.serveTLS("api.test:443", showKey())
			w.serveTLS("other.test:443", showKey())
			g := w.start(w.masking("api.test"))
			to := func(host string) string { return "export EGRESS_TEST_URL=https://" + host + "/; " + client.script }

			assertContains(t, g.shell(t, true)(to("api.test")), "key="+realKey)
			// The host's extra authority signed this server's certificate.
			assertContains(t, g.shell(t, true)(to("other.test")), "key="+g.Placeholder("KEY"))
			assertContains(t, g.shell(t, false)(to("api.test")), "certificate")
		})
	}
}

func TestCurlIsToldWhatWasBlocked(t *testing.T) {
	needTool(t, "curl")
	w := newWorld(t)
	sh := w.start(w.allowing()).shell(t, false)
	assertContains(t, sh("curl -sSi https://a.test/"), "403 parallel-cc: blocked a.test:443: not on the allow list")
	assertContains(t, sh("curl -sS http://a.test/"), "blocked a.test:80", "--allow-host a.test")
}

func TestNPMWithAMaskedToken(t *testing.T) {
	needTool(t, "npm")
	w := newWorld(t)
	w.serveTLS("mirror.example.test:443", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"username":"%t"}`, r.Header.Get("Authorization") == "Bearer "+realKey)
	}))
	sh := w.start(w.masking("mirror.example.test")).shell(t, true)
	is.New(t).Equal(sh(`echo "//mirror.example.test/:_authToken=$KEY" >.npmrc
		npm whoami --no-update-notifier --fetch-retries=0 --loglevel=error --registry=https://mirror.example.test/`), "true\n")
}

func TestGitClonesAndPushesWithAMaskedToken(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	root := t.TempDir()
	backend := &cgi.Handler{
		Path: needTool(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tester", "GIT_CONFIG_NOSYSTEM=1"},
	}
	server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != realKey {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if slices.Contains(r.TransferEncoding, "chunked") { // which CGI does not take
			body, _ := io.ReadAll(r.Body)
			r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		}
		backend.ServeHTTP(w, r)
	})
	w.serveTLS("git.test:443", server)
	w.serveTLS("other.test:443", server)
	sh := w.start(w.masking("git.test")).shell(t, true)

	// A pack of over 1 MiB is sent in chunks.
	is.Equal(sh(`git init -q --bare -b main '`+root+`/repo.git'
		git init -q -b main first; cd first
		head -c 3000000 /dev/urandom >data; git add data
		git -c user.name='Test Author' -c user.email=test@example.test commit -qm 'Add data'
		git push -q "https://user:$KEY@git.test/repo.git" main
		git clone -q "https://user:$KEY@git.test/repo.git" ../second
		cmp data ../second/data; git -C ../second log --format=%s`), "Add data\n")
	assertContains(t, sh(`git clone -q "https://user:$KEY@other.test/repo.git"`), "Authentication failed")
}
