"""A bare client, and waiting."""

import os
import socket
import struct
import time

PATIENCE = int(os.environ.get("PATIENCE_SECONDS", 20))  # how long any wait may take before its test fails


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def as_bytes(text):
    return text.encode("latin-1") if isinstance(text, str) else text


class Connection:
    def __init__(self, address, tls=None, session=None):
        if isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address if isinstance(address, tuple) else ("127.0.0.1", address))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(PATIENCE)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1", session=session)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stream.close()
        self.socket.close()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def send(self, text):
        self.socket.sendall(as_bytes(text))

    def line(self):
        return self.stream.readline()

    def read(self, count=-1):
        return self.stream.read(count)

    def ask(self, line):
        self.send(as_bytes(line) + b"\r\n")
        return self.line()

    def expect(self, request, reply):
        self.send(request)
        assert self.read(len(reply)) == as_bytes(reply)

    def set(self, key, value, verb="set"):
        return self.ask(as_bytes(f"{verb} {key} 0 0 {len(value)}\r\n") + as_bytes(value))

    def log_in(self, login="app secret"):
        return self.set("login", login)

    def set_all(self, items):
        for key, value in items.items():
            assert self.set(key, value) == b"STORED\r\n"

    def values(self):
        """Reads a retrieval's reply: its hits in order, and the line that ends it."""
        hits = []
        while (line := self.line()).startswith(b"VALUE "):
            _, key, _, size, *_ = line.split(b" ")
            hits.append((key.decode("latin-1"), self.read(int(size) + 2)[:-2]))
        return hits, line

    def get_all(self, keys):
        self.send("get " + " ".join(keys) + "\r\n")
        hits, ending = self.values()
        assert ending == b"END\r\n"
        return dict(hits)

    def get(self, key):
        return self.get_all([key]).get(key)

    def stats(self, topic=""):
        self.send(f"stats {topic}\r\n")
        return dict(line.decode().rstrip().split(" ", 2)[1:] for line in iter(self.line, b"END\r\n"))

    def finish(self):
        """Half-closes, and returns all that is still to come."""
        self.socket.shutdown(socket.SHUT_WR)
        return self.read()
