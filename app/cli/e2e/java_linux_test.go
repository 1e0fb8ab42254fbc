package e2e

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

const javaClient = `import java.net.*;
public class Get {
	public static void main(String[] urls) throws Exception {
		for (String text : urls) {
			URI url = URI.create(text);
			try {
				if (url.getScheme().equals("tcp")) {
					Socket socket = new Socket(url.getHost(), url.getPort());
					socket.getOutputStream().write("GET /socket HTTP/1.0\r\n\r\n".getBytes());
					System.out.println(new String(socket.getInputStream().readAllBytes()).split("\r\n\r\n")[1]);
					continue;
				}
				URLConnection connection = url.toURL().openConnection();
				connection.setRequestProperty("Authorization", System.getenv("TOKEN"));
				System.out.println(new String(connection.getInputStream().readAllBytes()));
			} catch (java.io.IOException e) {
				System.out.println("failed: " + e);
			}
		}
		System.out.println(System.getProperty("mine"));
	}
}`

// serveTunnels starts a company proxy that leads each HOST:PORT of routes to a server.
// Java never asks a proxy for a loopback address, so its tests need names.
func (w *world) serveTunnels(routes map[string]*server) *server {
	s := w.serve("127.0.0.1", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		to, known := routes[r.Host]
		if !known {
			rw.WriteHeader(http.StatusBadGateway)
			return
		}
		far, err := net.Dial("tcp", to.rule())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(rw).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		if r.Method == http.MethodConnect {
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		} else {
			_ = r.Write(far)
		}
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	s.Start()
	w.setenv("HTTP_PROXY", s.URL, "HTTPS_PROXY", s.URL)
	return s
}

func TestAPlainJVMReachesAllowedHosts(t *testing.T) {
	each(t, []string{"bwrap-user", "srt", "docker"}, func(w *world) {
		testkit.Require(w, "javac")
		java, err := exec.LookPath("java")
		w.is.NoErr(err)
		java, err = filepath.EvalSymlinks(java)
		w.is.NoErr(err)
		w.write("Get.java", javaClient)
		w.sh("javac Get.java")

		secure, plain := w.serve("127.0.0.2", nil), w.servePlain("127.0.0.2")
		secure.TLS = &tls.Config{Certificates: []tls.Certificate{w.trustedCertificate("secret.example.test")}}
		secure.StartTLS()
		w.serveTunnels(map[string]*server{"secret.example.test:443": secure, "allowed.example.test": plain, "allowed.example.test:5432": plain})
		w.setenv("TOKEN", token)
		w.is.Equal(w.sh(`java Get "$1/outside"`, plain.URL), "reached \nnull")

		settings, _ := filepath.Glob("/etc/java*")
		flags := append(w.hostTools(append(settings, filepath.Dir(filepath.Dir(java)))...),
			"--secret", "TOKEN=secret.example.test", "--env", "JAVA_TOOL_OPTIONS=-Dmine=kept")
		out := w.ok(script(java+" Get https://secret.example.test/tls http://allowed.example.test/web tcp://allowed.example.test:5432 https://blocked.example.test/", flags...)...)
		w.contains(out, "reached \nreached \nreached \nfailed: ", "blocked blocked.example.test:443", "\nkept\n")
		w.is.Equal(secure.requests(), "/tls "+token)
		w.contains(plain.requests(), "\n/web ghp_", "\n/socket")
		w.lacks(plain.requests(), "/web "+token)
	})
}
