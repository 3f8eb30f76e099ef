"""A small read beside another client's large transfers, on a slow link between the proxy and its backend."""

import argparse
import itertools
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from network import Link, apart
from paced import PacedReader, store
from rig import Rig, Server

BYTES_PER_SECOND = 4_000_000
LARGE_KEYS, LARGE_VALUE = [b"large:%d" % number for number in range(12)], b"x" * 1_000_000
READS_PER_SECOND = 100
# The timeouts outlast a transfer.
SUBJECTS: dict[str, Callable[[Rig, Server], Server]] = {
    "no proxy": lambda rig, backend: backend,
    "twemproxy": lambda rig, backend: rig.twemproxy([backend.port], timeout=30000),
    "twemproxy, 8 connections": lambda rig, backend: rig.twemproxy([backend.port], timeout=30000, server_connections=8),
    "ketamux": lambda rig, backend: rig.ketamux([backend.port], timeout="30s"),
}


def large_exchange(command: str) -> tuple[bytes, bytes]:
    body = b" %d\r\n%s\r\n" % (len(LARGE_VALUE), LARGE_VALUE)
    if command == "set":
        return b"".join(b"set %s 0 0%s" % (key, body) for key in LARGE_KEYS), b"STORED\r\n" * len(LARGE_KEYS)
    hits = b"".join(b"VALUE %s 0%s" % (key, body) for key in LARGE_KEYS)
    return b"get %s\r\n" % b" ".join(LARGE_KEYS), hits + b"END\r\n"


@contextmanager
def large_transfers(server: Server, command: str) -> Iterator[None]:
    request, reply = large_exchange(command)
    is_over, is_wrong = threading.Event(), threading.Event()

    def repeat() -> None:
        with suppress(OSError), client.makefile("rb") as replies:
            client.sendall(request)
            while replies.read(len(reply)) == reply:
                client.sendall(request)
        if not is_over.is_set():
            is_wrong.set()

    with server.connect() as client:
        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        yield
        is_over.set()
        client.shutdown(socket.SHUT_RDWR)
        thread.join()
    if is_wrong.is_set():
        raise SystemExit("a large transfer failed")


def measure(args: argparse.Namespace, queue: str, command: str, subject: str) -> str:
    with Rig(args) as rig:
        link = Link(rig)
        rig.backend_host = link.far
        server = SUBJECTS[subject](rig, rig.memcached())
        store(server, LARGE_KEYS, LARGE_VALUE)
        store(server, [b"small"], b"x")
        link.throttle(BYTES_PER_SECOND, is_fair=queue == "fair")
        reader = rig.enter_context(PacedReader(server, [b"small"], b"x", READS_PER_SECOND))
        reader.run(0.1)  # lets the proxy make its connections
        idle = reader.run(args.seconds / 4)
        with large_transfers(server, command):
            time.sleep(0.1)
            start, before = time.monotonic(), link.carried()
            busy = reader.run(args.seconds)
            megabytes = (link.carried() - before) / (time.monotonic() - start) / 1e6
    waits = " | ".join(f"{each.percentile(percent):,.2f}" for each in (idle, busy) for percent in (50, 99, 100))
    return f"| {queue} | {command} | {subject} | {waits} | {idle.failed + busy.failed} | {megabytes:.1f} |"


def saturated_link(args: argparse.Namespace) -> Iterator[str]:
    congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    yield f"A read of 1 byte beside transfers of 12 MB, on a link of 4 MB/s with TCP {congestion}. Waits are in ms.\n"
    yield "| Queue | Large | Subject | Idle: p50 | p99 | Max | Saturated: p50 | p99 | Max | Failed | Link, MB/s |"
    yield "|---" * 11 + "|"
    for row in itertools.product(args.queues, ["get", "set"], SUBJECTS):
        if not args.only_ketamux or row[-1] == "ketamux":
            yield apart(measure, args, *row)
