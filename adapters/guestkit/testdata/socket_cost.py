"""Prints the median time of calls that the guarding of Unix sockets could slow. See docs/sockets.md."""

import os, socket, statistics, tempfile, time


def timed(call, *args):
    began = time.perf_counter_ns()
    call(*args)
    return time.perf_counter_ns() - began


def connecting(family, address):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen()

    def once():
        with socket.socket(family) as client:
            took = timed(client.connect, listener.getsockname())
            listener.accept()[0].close()
        return took

    return once


with tempfile.TemporaryDirectory() as folder:
    left, right = socket.socketpair()
    for name, once in {
        "TCP connect": connecting(socket.AF_INET, ("127.0.0.1", 0)),
        "Unix connect": connecting(socket.AF_UNIX, folder + "/s"),
        "sendmsg and recv": lambda: timed(lambda: (left.sendmsg([b"x"]), right.recv(1))),
        "open and close": lambda: timed(lambda: os.close(os.open(os.__file__, os.O_RDONLY))),
    }.items():
        print(f"{name}: {statistics.median(once() for _ in range(3000)) / 1000:.1f} µs")
