"""What ordinary programs do with sockets. It prints "ok" only if all of it works."""

import array, ctypes, errno, os, signal, socket, struct, threading, time
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM, SOL_SOCKET

libc = ctypes.CDLL(None, use_errno=True)


def server(address, kind=SOCK_STREAM, backlog=8):
    listener = socket.socket(AF_UNIX if isinstance(address, str) else AF_INET, kind)
    listener.bind(address)
    listener.listen(backlog)
    return listener


def talk(listener, address=None):
    with socket.socket(listener.family, listener.type) as client:
        client.connect(address or listener.getsockname())
        assert os.get_blocking(client.fileno())
        with listener.accept()[0] as accepted:
            client.send(b"hello")
            assert accepted.recv(9) == b"hello"


def error_of(address, family=AF_UNIX):
    with socket.socket(family) as client:
        return client.connect_ex(address)


# Every way to name a socket.
os.makedirs("a/b")
os.chdir("a")
own, tcp = server("own"), server(("127.0.0.1", 0))
os.symlink("own", "link")
folder = os.open(".", os.O_RDONLY)
for name in "own", "b/../own", "link", os.path.abspath("own"), f"/proc/self/fd/{folder}/own", f"/dev/fd/{folder}/own":
    talk(own, name)
for listener in tcp, server("\0abstract"), server("packets", SOCK_SEQPACKET):
    talk(listener)
os.rename("own", "b/moved")
talk(own, "b/moved")

# A thread other than the first, and a process that hides its memory.
done = []
thread = threading.Thread(target=lambda: done.append(talk(own, "b/moved")))
thread.start()
thread.join()
assert done
PR_SET_DUMPABLE = 4
assert libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
talk(tcp)

# The usual errors.
server("stale").close()
with server(("127.0.0.1", 0)) as gone:
    closed_port = gone.getsockname()
assert error_of("stale") == error_of("b") == error_of(closed_port, AF_INET) == errno.ECONNREFUSED
assert error_of("absent") == errno.ENOENT
assert error_of("packets") in (errno.EPROTOTYPE, errno.ECONNREFUSED)
for fd, address, size, want in (999, b"", 0, errno.EBADF), (own.fileno(), None, 16, errno.EFAULT), (own.fileno(), b"", 999, errno.EINVAL):
    assert libc.connect(fd, address, size) == -1 and ctypes.get_errno() == want, want
with socket.socket() as client:
    client.setblocking(False)
    assert client.connect_ex(tcp.getsockname()) in (0, errno.EINPROGRESS)
    tcp.accept()[0].close()
    assert not os.get_blocking(client.fileno())

# A full backlog makes a caller wait, until its timeout or until there is room, and holds no other up.
busy, first, second = server("busy", backlog=0), socket.socket(AF_UNIX), socket.socket(AF_UNIX)
first.connect("busy")
second.setsockopt(SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 20_000))
assert second.connect_ex("busy") == errno.EAGAIN
thread = threading.Thread(target=lambda: done.append(error_of("busy")))
thread.start()
thread.join(0.05)
talk(tcp)
assert thread.is_alive()
busy.accept()
thread.join()
assert done[-1] == 0

# Signals neither fail a connection nor make it twice.
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
if (sender := os.fork()) == 0:
    for _ in range(500):
        os.kill(os.getppid(), signal.SIGALRM)
        time.sleep(0.0005)
    os._exit(0)
while os.waitpid(sender, os.WNOHANG)[0] == 0:
    talk(tcp)
    talk(own, "b/moved")

# A pair keeps datagrams apart, and passes descriptors.
left, right = socket.socketpair(AF_UNIX, SOCK_DGRAM)
assert not left.get_inheritable()
left.send(b"one")
left.sendmsg([b"two"], [(SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [folder]))])
assert right.recv(9) == b"one"
data, passed, _, _ = right.recvmsg(9, 64)
assert data == b"two" and len(passed) == 1

print("ok")
