"""A backend that the test plays by hand, for faults that real memcached will not commit."""

import queue
import socket
import threading

from harness.servers import free_port
from harness.wire import PATIENCE, Connection


class Accepted(Connection):
    def __init__(self, accepted):
        self.socket = accepted
        self.socket.settimeout(PATIENCE)
        self.stream = accepted.makefile("rb")


class FakeBackend:
    """Serves the connection that starts with a probe by itself, and hands the test every other."""

    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.listener = socket.create_server(("127.0.0.1", self.port))
        self.connections = queue.Queue()
        self.all = []
        threading.Thread(target=self._accept, daemon=True).start()

    def accept(self):
        return self.connections.get(timeout=PATIENCE)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        for connection in self.all:
            connection.socket.close()

    def _accept(self):
        try:
            while True:
                self.all.append(Accepted(self.listener.accept()[0]))
                threading.Thread(target=self._sort, args=[self.all[-1]], daemon=True).start()
        except OSError:
            pass

    def _sort(self, connection):
        answers = {b"version": "VERSION 1.6.18\r\n", b"delete": "NOT_FOUND\r\n", b"flush_all": "OK\r\n",
                   b"set": "STORED\r\n", b"gets": "VALUE ketamux:floor 0 0 1\r\n\r\nEND\r\n"}
        try:
            if not connection.stream.peek(1).startswith(b"v"):
                return self.connections.put(connection)
            for line in iter(connection.line, b""):
                if line.strip():
                    connection.send(answers.get(line.split()[0], "NF\r\n"))
        except OSError:
            pass
