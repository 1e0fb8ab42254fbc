package sandboxtest

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// fetchSocket asks the server at $1. Status 7 is curl's own word that it ran and could not connect.
const fetchSocket = `curl -s --noproxy '*' --unix-socket "$1" http://localhost/ || echo "status $?"`

const notConnected = "status 7\n"

// shortDir is for sockets, whose paths must be shorter than a test's own folder.
func (f *fixture) shortDir() string {
	dir, err := os.MkdirTemp("", "sock")
	f.must(err)
	f.Cleanup(func() { _ = os.RemoveAll(dir) })
	dir, err = filepath.EvalSymlinks(dir)
	f.must(err)
	return dir
}

// serveSocket starts a server on the host that answers with its name, and returns its count of connections.
func (f *fixture) serveSocket(dir, name string) *atomic.Int32 {
	listener, err := net.Listen("unix", filepath.Join(dir, name))
	f.must(err)
	var reached atomic.Int32
	f.serve(listener, func(conn io.ReadWriteCloser) {
		reached.Add(1)
		answer(conn, name)
	})
	return &reached
}

func checkUnixSockets(f *fixture) {
	dir := f.shortDir()
	f.spec.Files.Workspace = dir
	early := f.serveSocket(dir, "early")
	equal(f, "a socket from before the run", f.sh(fetchSocket, "early"), notConnected)
	late := f.serveSocket(dir, "late")
	equal(f, "a socket that the host makes during the run", f.sh(`test -S late && `+fetchSocket, "late"), notConnected)
	equal(f, "the same through a link", f.sh(`ln -s late link && `+fetchSocket, "link"), notConnected)
	equal(f, "connections that reached the host", early.Load()+late.Load(), 0)

	f.renew()
	f.spec.Policy.Filesystem.AllowUnixSockets = true
	equal(f, "allowed", f.sh(fetchSocket, "early")+f.sh(fetchSocket, "link"), "earlylate")
}

func checkAllowedSockets(f *fixture) {
	dir, outside := f.shortDir(), f.shortDir()
	f.serveSocket(dir, "open")
	closed := f.serveSocket(dir, "closed")
	f.spec.Files.Workspace, f.spec.Files.Sockets = dir, []string{filepath.Join(dir, "open")}
	if f.claims(policy.CapOutsideGrants) {
		f.serveSocket(outside, "far")
		far := filepath.Join(outside, "far")
		f.spec.Files.Sockets, f.spec.Files.Readable = append(f.spec.Files.Sockets, far), []string{far}
		equal(f, "an allowed socket outside the workspace", f.sh(fetchSocket, far), "far")
	}
	equal(f, "an allowed socket", f.sh(fetchSocket, "open"), "open")
	equal(f, "the one beside it", f.sh(fetchSocket, "closed"), notConnected)
	equal(f, "connections that reached that one", closed.Load(), 0)
}

func checkPrivateSockets(f *fixture) {
	if !f.claims(policy.CapPrivateLocalhost) {
		f.Skip("not checked: a sandbox on the host's network need not tell its own sockets from the host's")
	}
	f.spec.Files.Workspace = f.shortDir()
	// git's credential cache is a server on a Unix socket, and its client.
	const roundTrip = `cache() { git credential-cache --socket "$1/private/socket" "$2"; }
		for dir in "$PWD" "${TMPDIR:-/tmp}" "$HOME"; do
			printf 'url=https://example.test\nusername=u\npassword=kept\n' | cache "$dir" store
			echo url=https://example.test | cache "$dir" get | grep password
			cache "$dir" exit
		done`
	equal(f, "replies", f.sh(roundTrip), "password=kept\npassword=kept\npassword=kept\n")
}
