package guestkit

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"
	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/guest"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

// The ways to guard sockets, as the values of withoutVariable that force them.
const (
	byLandlock   = ""
	bySupervisor = "landlock"
	byRefusal    = "landlock,supervisor"
)

// socketTest is a guest with processes and a network of its own, and all the host's files.
type socketTest struct {
	*testing.T
	is      *is.I
	spec    sandbox.Spec
	layout  Layout
	engine  []string
	mu      sync.Mutex
	notices string
}

func newSocketTest(t *testing.T, way string) *socketTest {
	testkit.Require(t, "bwrap", "python3")
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); way == byLandlock && (errno != 0 || version < 9) {
		t.Skip("this kernel's Landlock does not cover Unix sockets")
	}
	t.Setenv(withoutVariable, way)
	s := &socketTest{T: t, is: is.New(t), engine: strings.Fields("bwrap --unshare-user --cap-drop ALL --unshare-pid --dev-bind / / --proc /proc --as-pid-1 --unshare-net")}
	// A socket's path must be short, which the test's own folder is not.
	dir, err := os.MkdirTemp("", "sock")
	s.is.NoErr(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s.spec.Files.Workspace = dir
	s.spec.Notify = func(line string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notices += line + "\n"
	}
	return s
}

func bothWays(t *testing.T, test func(s *socketTest, way string)) {
	for name, way := range map[string]string{"landlock": byLandlock, "supervisor": bySupervisor} {
		t.Run(name, func(t *testing.T) { test(newSocketTest(t, way), way) })
	}
}

func (s *socketTest) start() (*fixture, error) {
	return connectUnder(s.T, s.engine, guest.SocketArg, s.spec, s.layout)
}

// python runs a program in a new sandbox.
func (s *socketTest) python(program string) string {
	s.Helper()
	b, err := s.start()
	s.is.NoErr(err)
	defer b.Close()
	return strings.TrimSpace(b.run(sandbox.Command{Argv: []string{"python3", "-c", program}}, 0))
}

func (s *socketTest) told() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.notices
}

func (s *socketTest) at(name string) string { return filepath.Join(s.spec.Files.Workspace, name) }

// hostSocket makes a socket outside the sandbox, and returns a function that tells whether anything has reached it.
func (s *socketTest) hostSocket(path string, kind int) (reached func() bool) {
	fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	s.is.NoErr(err)
	s.Cleanup(func() { _ = unix.Close(fd) })
	s.is.NoErr(unix.Bind(fd, &unix.SockaddrUnix{Name: path}))
	if kind != unix.SOCK_DGRAM {
		s.is.NoErr(unix.Listen(fd, 4096))
	}
	return func() bool {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		s.is.NoErr(err)
		return ready > 0
	}
}

const connectTo = `import errno, os, socket
def connect(path): print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex(path), "connected"), end=" ")
`

func TestOrdinaryUseOfSockets(t *testing.T) {
	program, err := os.ReadFile("testdata/sockets.py")
	is.New(t).NoErr(err)
	bothWays(t, func(s *socketTest, _ string) {
		// The control has the same namespaces, and no guest.
		control := exec.Command("bwrap", slices.Concat(s.engine[1:], []string{"python3", "-c", string(program)})...)
		control.Dir = s.at("control")
		s.is.NoErr(os.Mkdir(control.Dir, 0o755))
		out, _ := control.CombinedOutput()
		s.is.Equal(string(out), "ok\n")

		s.is.Equal(s.python(string(program)), "ok")
		s.is.Equal(s.told(), "")
	})
}

func TestOnlyAnAllowedSocketOfTheHostsIsReached(t *testing.T) {
	bothWays(t, func(s *socketTest, way string) {
		open, closed := s.hostSocket(s.at("open"), unix.SOCK_STREAM), s.hostSocket(s.at("closed"), unix.SOCK_STREAM)
		s.spec.Files.Sockets = []string{s.at("open")}
		// Neither the name of an allowed socket nor that of the command's own opens another.
		s.is.Equal(s.python(connectTo+`
connect("open"); connect("closed"); connect("closed")
own = socket.socket(socket.AF_UNIX); own.bind("own"); own.listen()
for name in "open", "own":
    os.remove(name); os.link("closed", name); connect(name)`), "connected EACCES EACCES EACCES EACCES")
		s.is.True(open() && !closed())
		if way == bySupervisor {
			s.is.Equal(strings.Count(s.told(), fmt.Sprintf("%q. To allow it, name it with --allow-socket", s.at("closed"))), 1)
		}

		s.spec.Policy.Filesystem.AllowUnixSockets = true
		s.is.Equal(s.python(connectTo+`connect("closed")`), "connected")
		s.is.True(closed())
	})
}

func TestAPathThatChangesDuringTheCallLeadsNowhereElse(t *testing.T) {
	bothWays(t, func(s *socketTest, _ string) {
		reached := s.hostSocket(s.at("host"), unix.SOCK_STREAM)
		s.is.Equal(s.python(`import errno, os, socket
own = socket.socket(socket.AF_UNIX); own.bind("own"); own.listen()
os.symlink("own", "link")
if os.fork() == 0:
    while True:
        for target in "host", "own": os.symlink(target, "next"); os.rename("next", "link")
own.setblocking(False)
seen = {0: 0, errno.EACCES: 0}
while min(seen.values()) < 100:
    result = socket.socket(socket.AF_UNIX).connect_ex("link")
    seen[result] = seen.get(result, 100) + 1
    if result == 0: own.accept()
print("both")`), "both")
		s.is.True(!reached())
	})
}

func TestNoDatagramReachesTheHost(t *testing.T) {
	const send = `from socket import *
for kind in SOCK_DGRAM, SOCK_RAW:
    for make in lambda: [socket(AF_UNIX, kind)], lambda: socketpair(AF_UNIX, kind):
        for send in lambda s: s.sendto(b"x", "log"), lambda s: s.sendmsg([b"x"], [], 0, "log"), lambda s: (s.connect("log"), s.send(b"x")):
            try: ends = make(); ends[0].setblocking(False); send(ends[0])
            except OSError: pass
print("tried")`
	bothWays(t, func(s *socketTest, way string) {
		reached := s.hostSocket(s.at("log"), unix.SOCK_DGRAM)
		s.is.Equal(s.python(send), "tried")
		s.is.True(!reached())
		if way == bySupervisor {
			s.is.Equal(strings.Count(s.told(), "refused a Unix datagram socket"), 1)
		} else {
			s.is.Equal(s.python(`from socket import *
own = socket(AF_UNIX, SOCK_DGRAM); own.bind("own"); socket(AF_UNIX, SOCK_DGRAM).sendto(b"mine", "own"); print(own.recv(9).decode())`), "mine")
		}

		s.spec.Policy.Filesystem.AllowUnixSockets = true
		s.is.Equal(s.python(send), "tried")
		s.is.True(reached())
	})
}

func TestAbstractSocketsOnASharedNetwork(t *testing.T) {
	bothWays(t, func(s *socketTest, way string) {
		name := rand.Text()
		reached := s.hostSocket("@"+name, unix.SOCK_STREAM)
		s.engine, s.layout.SharedLoopback = s.engine[:len(s.engine)-1], true
		program := connectTo + "try: connect('\\x00" + name + "')\nexcept PermissionError: print('EPERM')"
		s.is.Equal(s.python(program), "EPERM")
		s.is.True(!reached())
		s.is.Equal(strings.Contains(s.told(), "shares the host's network"), way == bySupervisor)

		s.spec.Policy.Filesystem.AllowUnixSockets = true
		s.is.Equal(s.python(program), "connected")
	})
}

func TestWithNeitherWayThereAreNoUnixSockets(t *testing.T) {
	s := newSocketTest(t, byRefusal)
	const program = "import socket\ntry: socket.socket(socket.AF_UNIX); print('made')\nexcept PermissionError: print('refused')"
	s.is.Equal(s.python(program), "refused")
	s.is.True(strings.Contains(s.told(), "Unix sockets do not work in this sandbox"))
	s.spec.Policy.Filesystem.AllowUnixSockets = true
	s.is.Equal(s.python(program), "made")
}

func TestSocketSetUpFailsClosed(t *testing.T) {
	s := newSocketTest(t, bySupervisor)
	// A folder would open every socket below it.
	s.spec.Files.Sockets = []string{s.spec.Files.Workspace}
	_, err := s.start()
	s.is.True(err != nil && strings.Contains(advice.Hint(err), "server still runs"))

	s.spec.Files.Sockets, s.engine = nil, s.engine[:len(s.engine)-2]
	_, err = s.start()
	s.is.True(err != nil && strings.Contains(advice.Hint(err), "srt 0.0.78"))
}
