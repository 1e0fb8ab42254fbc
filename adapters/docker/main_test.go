package docker

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/guesttest"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestMain(m *testing.M) {
	if encoded := os.Getenv(holderVariable); encoded != "" {
		hold(encoded)
	}
	os.Exit(m.Run())
}

// rig is the engine and image that scripts/lib/docker.sh provides.
type rig struct {
	testing.TB
	config Config
}

func newRig(t testing.TB) *rig {
	t.Helper()
	host, image := os.Getenv("DOCKER_HOST"), os.Getenv("PARALLEL_CC_TEST_IMAGE")
	if host == "" || image == "" {
		testkit.Missing(t, "a Docker engine with the test image")
	}
	testkit.Require(t, "docker")
	return &rig{t, Config{Host: host, Image: image, Home: t.TempDir(), StateDir: tempDir(t), Executable: guesttest.Guest(t)}}
}

// with returns the rig for a subtest, with a state folder of its own.
func (r *rig) with(t testing.TB) *rig {
	config := r.config
	config.StateDir = tempDir(t)
	return &rig{t, config}
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	is.New(t).NoErr(err)
	return dir
}

// shortDir is for sockets, whose paths must be short.
func shortDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "pcc")
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func write(t testing.TB, path, content string) string {
	is := is.New(t)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	is.NoErr(os.WriteFile(path, []byte(content), 0o755))
	return path
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

// portEcho is a gateway that answers each connection with where it was going.
type portEcho struct{}

func (portEcho) Proxy(conn net.Conn, _ string) {
	_, _ = http.ReadRequest(bufio.NewReader(conn))
	fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nproxied")
	_ = conn.Close()
}

func (portEcho) HostPort(conn net.Conn, port policy.Port) {
	fmt.Fprintf(conn, "port %d", port)
	_ = conn.Close()
}

func newSpec(workspace string) sandbox.Spec {
	return sandbox.Spec{Run: sandbox.RunID(randomName()), Files: sandbox.Files{Workspace: workspace}, Gateway: portEcho{}, Notify: func(string) {}}
}

func (r *rig) create(spec sandbox.Spec) sandbox.Sandbox {
	r.Helper()
	box, err := New(r.config).Create(r.Context(), spec)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { is.New(r).NoErr(box.Destroy(context.Background())) })
	return box
}

// refuses checks that Create fails with these words, and leaves nothing.
func (r *rig) refuses(spec sandbox.Spec, what, hint string) {
	r.Helper()
	box, err := New(r.config).Create(r.Context(), spec)
	if err == nil {
		_ = box.Destroy(r.Context())
	}
	advises(r, err, what, hint)
	r.leftNothing(spec.Run)
}

func (r *rig) leftNothing(run sandbox.RunID) {
	r.Helper()
	if state := r.state(run); state != "" || exists(filepath.Join(r.config.StateDir, string(run))) {
		r.Errorf("run %s left its folder, or a container in state %q", run, state)
	}
}

// state is that of a run's container, or empty.
func (r *rig) state(run sandbox.RunID) string {
	return r.docker(nil, "ps", "--all", "--filter", "name="+containerName(run), "--format", "{{.State}}")
}

func advises(t testing.TB, err error, what, hint string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(advice.Hint(err), hint) {
		t.Fatalf("error = %v, hint = %q; want %q and %q", err, advice.Hint(err), what, hint)
	}
}

func shell(script string, args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"sh", "-c", script, "sh"}, args...)}
}

// sh runs a script that must succeed, and returns its output.
func sh(t testing.TB, box sandbox.Sandbox, script string, args ...string) string {
	t.Helper()
	var out strings.Builder
	cmd := shell(script, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	if result, err := box.Exec(t.Context(), cmd); err != nil || result.ExitCode != 0 {
		t.Fatalf("%s: %+v, %v\n%s", script, result, err, &out)
	}
	return strings.TrimSpace(out.String())
}

func (r *rig) docker(stdin []byte, args ...string) string {
	r.Helper()
	cmd := exec.Command("docker", append([]string{"--host", r.config.Host, "--config", r.config.Home}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("docker %v: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// imageFile is a file of an image, or a link if it has a target.
type imageFile struct{ name, content, target string }

func readFile(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	is.New(t).NoErr(err)
	return string(data)
}

// shOnly packs a file system that has /bin/sh, and nothing else but files.
func shOnly(t testing.TB, files ...imageFile) []byte {
	is := is.New(t)
	testkit.Require(t, "busybox")
	busybox, _ := exec.LookPath("busybox")
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, file := range append(files, imageFile{name: "bin/sh", content: readFile(t, busybox)}) {
		header := tar.Header{Name: file.name, Mode: 0o755, Size: int64(len(file.content)), Linkname: file.target}
		if file.target != "" {
			header.Typeflag = tar.TypeSymlink
		}
		is.NoErr(archive.WriteHeader(&header))
		_, err := archive.Write([]byte(file.content))
		is.NoErr(err)
	}
	is.NoErr(archive.Close())
	return packed.Bytes()
}

// useImage imports a file system, with Dockerfile instructions, as the rig's image.
func (r *rig) useImage(files []byte, instructions ...string) {
	name := "parallel-cc-test:" + randomName()
	args := []string{"import"}
	for _, instruction := range instructions {
		args = append(args, "--change", instruction)
	}
	r.docker(files, append(args, "-", name)...)
	r.Cleanup(func() { r.docker(nil, "image", "rm", name) })
	r.config.Image = name
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
