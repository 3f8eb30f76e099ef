"""The network in front of a real memcached, which a test can cut and delay."""

import socket
import struct
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from harness.servers import free_port
from harness.wire import wait_until


def _open_files(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            yield str(link.readlink())


def _inode_of_peer(connection):
    """By sock_diag(7). Reading /proc/net/tcp would hold up other connections for as long as a timeout."""
    netlink_sock_diag, sock_diag_by_family, is_request, any_state, no_cookie = 4, 20, 1, -1, -1
    loopback = socket.inet_aton("127.0.0.1")
    ends = struct.pack("!HH16s16s4xq", connection.getpeername()[1], connection.getsockname()[1], loopback, loopback,
                       no_cookie)
    head = struct.pack("=IHH8xBB2xi", 24 + len(ends), sock_diag_by_family, is_request, socket.AF_INET,
                       socket.IPPROTO_TCP, any_state)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, netlink_sock_diag) as kernel:
        kernel.send(head + ends)
        return struct.unpack_from("=84xI", kernel.recv(4096))[0]


class Relay:
    def __init__(self, server):
        self.server = server
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.delay = 0  # seconds before each piece of a reply
        self.piece = 1 << 16
        self.holds = lambda data: False  # chooses the requests at which a connection stalls until release()
        self.holds_reply = lambda data: False  # likewise, after which piece of a reply it stalls
        self.held = threading.Event()
        self.released = threading.Event()
        self.probes = 0
        self.is_cut = False
        self.cut_pids = set()
        self.sockets = []
        self.verbs = defaultdict(set)  # for each connection, the first words of its pieces of requests
        self.forgotten = set()
        self.swallowed = threading.Event()
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """The server keeps its memory, but every connection to it ends."""
        self.is_cut = True
        self.drop_connections()

    def cut_from(self, proxy):
        """The same, for that process alone."""
        self.cut_pids.add(proxy.process.pid)
        for near in self.sockets[::2]:
            with suppress(OSError):
                if self._is_from_a_cut_process(near):
                    near.shutdown(socket.SHUT_RDWR)

    def drop_connections(self):
        for each in self.sockets[:]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False
        self.cut_pids = set()

    def connections_with(self, *verbs):
        return {source for source, carried in list(self.verbs.items()) if carried.issuperset(verbs)}

    def forget(self, verb):
        """As a firewall does: the connections that have carried `verb` pass nothing more, and nobody is told."""
        self.forgotten = self.connections_with(verb)
        assert self.forgotten

    def release(self):
        self.holds = self.holds_reply = lambda data: False
        self.released.set()

    def wait_for_probes(self, count):
        goal = self.probes + count
        wait_until(lambda: self.probes >= goal, "some probes")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()
        self.release()
        for each in self.sockets:
            each.close()

    def _is_from_a_cut_process(self, near):
        for pid in list(self.cut_pids):
            with suppress(OSError):
                if f"socket:[{_inode_of_peer(near)}]" in _open_files(pid):
                    return True
        return False

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.socket()
                self.sockets += [near, far]
                is_refused = self.is_cut or self._is_from_a_cut_process(near)
                if is_refused or far.connect_ex(("127.0.0.1", self.server.port)) != 0:
                    near.close()
                    far.close()
                    continue
                for ends in [(near, far, True), (far, near, False)]:
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, carries_requests):
        with suppress(OSError):
            while data := source.recv(1 << 16 if carries_requests else self.piece):
                if source in self.forgotten:
                    self.swallowed.set()
                    continue
                if carries_requests:
                    self.probes += b"version\r\n" in data or b" ketamux:board" in data
                    self.verbs[source].add(data[:16].replace(b"\r", b" ").split(b" ")[0])
                if carries_requests and self.holds(data):
                    self.held.set()
                    self.released.wait()
                if not carries_requests and self.delay:
                    time.sleep(self.delay)
                sink.sendall(data)
                if not carries_requests and self.holds_reply(data):
                    self.held.set()
                    self.released.wait()
        with suppress(OSError):
            if source not in self.forgotten:
                sink.shutdown(socket.SHUT_WR)
