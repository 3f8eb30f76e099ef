"""The configuration endpoint of ElastiCache, as its documentation describes it."""

import socket
import threading
from contextlib import suppress

from harness.servers import free_port
from harness.wire import wait_until


class ClusterEndpoint:
    def __init__(self):
        self.port, self.version, self.questions, self.reply = free_port(), 0, 0, b"ERROR\r\n"
        self.address = f"127.0.0.1:{self.port}"
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._serve, daemon=True).start()

    def list(self, nodes, version=None):
        """Each node is "host|ip|port"."""
        self.version = version or self.version + 1
        body = f"{self.version}\n{' '.join(nodes)}\n"
        self.reply = f"CONFIG cluster 0 {len(body)}\r\n{body}\r\nEND\r\n".encode()

    def wait_for_questions(self, count):
        goal = self.questions + count
        wait_until(lambda: self.questions >= goal, "some questions")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                asker = self.listener.accept()[0]
                with suppress(OSError), asker, asker.makefile("rb") as lines:
                    while (line := lines.readline()) == b"version\r\n":
                        asker.sendall(b"VERSION 1.6.22\r\n")
                    self.questions += line == b"config get cluster\r\n"
                    asker.sendall(self.reply)
