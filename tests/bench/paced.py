"""Reads at a steady rate, whatever the server does.

A client that waits for each reply sends nothing during a stall, so a stall of a second would spoil only one of its
many samples. Here each read goes out on time, on an idle connection or else a new one.
"""

import gc
import os
import selectors
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from rig import OTHER_CORE, Server

PATIENCE_SECONDS = 30


@dataclass
class Waits:
    milliseconds: list[float] = field(default_factory=list)
    failed: int = 0  # misses and errors

    def percentile(self, percent: float) -> float:
        ordered = sorted(self.milliseconds)
        return ordered[min(int(len(ordered) * percent / 100), len(ordered) - 1)]


def store(server: Server, keys: Sequence[bytes], value: bytes) -> None:
    with server.connect() as client, client.makefile("rb") as replies:
        client.sendall(b"".join(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value) for key in keys))
        if any(replies.readline() != b"STORED\r\n" for _ in keys):
            raise SystemExit("a key was not stored")


class PacedReader(ExitStack):
    def __init__(self, server: Server, keys: Sequence[bytes], value: bytes, rate: int) -> None:
        super().__init__()
        self.server, self.keys, self.value, self.rate = server, keys, value, rate
        self.selector = self.enter_context(selectors.DefaultSelector())
        self.idle = [self.enter_context(server.connect())]
        self.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {OTHER_CORE})
        # Its pauses would be counted as the server's.
        self.callback(gc.enable)
        gc.disable()

    def run(self, seconds: float, halfway: Callable[[], object] = lambda: None) -> Waits:
        waits, start, count, sent = Waits(), time.monotonic(), max(int(seconds * self.rate), 1), 0
        while sent < count or self.selector.get_map():
            due = start + sent / self.rate
            if sent < count and time.monotonic() >= due:
                if sent == count // 2:
                    halfway()
                self.ask(self.keys[sent % len(self.keys)])
                sent += 1
            if time.monotonic() > start + seconds + PATIENCE_SECONDS:
                raise SystemExit("a read was never answered")
            for event, _ in self.selector.select(start + sent / self.rate - time.monotonic() if sent < count else 1):
                self.receive(event, waits)
        return waits

    def ask(self, key: bytes) -> None:
        asked = time.monotonic()
        client = self.idle.pop() if self.idle else self.enter_context(self.server.connect())
        client.sendall(b"get %s\r\n" % key)
        self.selector.register(client, selectors.EVENT_READ, (key, asked, bytearray()))

    def receive(self, event: selectors.SelectorKey, waits: Waits) -> None:
        client, (key, asked, reply) = event.fileobj, event.data
        assert isinstance(client, socket.socket)
        if not (data := client.recv(65536)):
            raise SystemExit("a connection was closed")
        reply += data
        is_hit = reply.startswith(b"VALUE")
        if not reply.endswith(b"END\r\n" if is_hit else b"\r\n"):
            return
        waits.milliseconds.append(1000 * (time.monotonic() - asked))
        if is_hit and reply != b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(self.value), self.value):
            raise SystemExit(f"a wrong reply: {reply!r}")
        waits.failed += not is_hit
        self.selector.unregister(client)
        self.idle.append(client)
