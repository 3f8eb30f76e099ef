"""A backend that the test plays by hand, for faults that real memcached will not commit."""

import queue
import socket
import threading
import time
from contextlib import suppress

from harness.servers import free_port
from harness.wire import PATIENCE, Connection

VERSION = "VERSION 1.6.18\r\n"
TRIAL = b" ketamux:trial"
OWN_ANSWERS = {b"version": VERSION, b"stats": "END\r\n", b"delete": "NOT_FOUND\r\n", b"flush_all": "OK\r\n",
               b"set": "STORED\r\n", b"gets": "VALUE ketamux:floor 0 0 1\r\n\r\nEND\r\n"}


class Accepted(Connection):
    def __init__(self, accepted):
        self.socket = accepted
        self.socket.settimeout(PATIENCE)
        self.stream = accepted.makefile("rb")

    def line(self):
        """Answers and skips `version` and trials, which a worker may send on its data connection."""
        deadline = time.monotonic() + PATIENCE
        with suppress(ConnectionResetError):  # which is how the proxy ends a connection
            while (line := super().line()) == b"version\r\n" or TRIAL in line:
                assert time.monotonic() < deadline, "no request has come"
                self.pass_trial(line) if TRIAL in line else self.send(VERSION)
            return line
        return b""

    def pass_trial(self, line):
        while line not in (b"version\r\n", b""):
            line = self.stream.readline()
        self.send("NF\r\n" + VERSION)


class FakeBackend:
    """Serves the proxy's control connection by itself, and hands the test each connection with a client's request."""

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
        """Both kinds may begin with `version`. Only the control connection goes on with one of its own commands."""
        own = (b"version",)
        try:
            connection.socket.settimeout(None)
            while (ahead := connection.stream.peek(1)).startswith(own) or TRIAL in ahead.partition(b"\n")[0]:
                if not ahead.startswith(own):
                    connection.pass_trial(connection.stream.readline())
                    continue
                if ahead.startswith(b"version"):
                    own = (b"version", b"stats", b"delete", b"flush_all", b"set ketamux:", b"gets ketamux:")
                    self._answer(connection, connection.stream.readline())
                    continue
                for line in connection.stream:
                    self._answer(connection, line)
            if ahead:
                connection.socket.settimeout(PATIENCE)
                self.connections.put(connection)
        except OSError:
            pass

    def _answer(self, connection, line):
        if TRIAL in line:
            return connection.pass_trial(line)
        if line.startswith(b"set "):
            connection.read(int(line.split()[4]) + 2)
        connection.send(OWN_ANSWERS.get(line.split()[0], "NF\r\n"))
