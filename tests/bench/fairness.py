#!/usr/bin/env python3
"""Measure what batching costs those who gain nothing from it, beside twemproxy and with no proxy."""

import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from random import Random
from signal import SIGSTOP
from statistics import quantiles

from distance import far_away
from rig import Load, Rig, Server, argument_parser
from workloads import WORKLOADS

Waits = tuple[float, float]  # p50 and p99, in milliseconds
PROXIES: dict[str, Callable[[Rig, list[int]], Server]] = {"twemproxy": Rig.twemproxy, "ketamux": Rig.ketamux}
DISTANCE_SECONDS = 0.02


def first_reply_ms(client: socket.socket, commands: bytes) -> float:
    start = time.monotonic()
    client.sendall(commands)
    if client.recv(5, socket.MSG_WAITALL) != b"END\r\n":
        raise SystemExit("a wrong reply")
    return 1000 * (time.monotonic() - start)


def summary(waits: list[float]) -> Waits:
    cuts = quantiles(waits, n=100, method="inclusive")
    return cuts[49], cuts[98]


def distant_backend(rig: Rig) -> Iterator[tuple[str, Waits]]:
    """8 clients, each with pauses, and a backend 20 ms away"""
    def ask(server: Server, choices: Random) -> list[float]:
        with server.connect() as client:
            waits = []
            for _ in range(100):
                time.sleep(choices.uniform(0, DISTANCE_SECONDS))
                waits.append(first_reply_ms(client, b"get key\r\n"))
            return waits

    backend = far_away(rig, rig.memcached(), DISTANCE_SECONDS)
    for name, server in ({"none": backend} | {n: start(rig, [backend.port]) for n, start in PROXIES.items()}).items():
        with ThreadPoolExecutor(8) as threads:
            yield name, summary(sum(threads.map(ask, [server] * 8, map(Random, range(8))), []))


def stalled_backend(rig: Rig) -> Iterator[tuple[str, Waits]]:
    """The first reply of a pipeline whose second key is on a frozen backend"""
    for name, start in PROXIES.items():
        servers = [rig.memcached(), rig.memcached()]
        proxy = start(rig, [server.port for server in servers])
        with proxy.connect() as client:
            client.sendall(b"".join(b"set k%d 0 0 1\r\nx\r\n" % i for i in range(0, 5000, 97)))
            client.makefile("rb").read(8 * len(range(0, 5000, 97)))
        keys = []
        for server in servers:
            with server.connect() as direct:
                direct.sendall(b"get %s\r\n" % b" ".join(b"k%d" % i for i in range(0, 5000, 97)))
                keys.append(direct.recv(100).split()[1])
            with server.connect() as direct:
                direct.sendall(b"flush_all\r\n")
                direct.recv(100)
        servers[1].process.send_signal(SIGSTOP)
        clients = [rig.enter_context(proxy.connect()) for _ in range(200)]
        yield name, summary([first_reply_ms(client, b"get %s\r\nget %s\r\n" % tuple(keys)) for client in clients])


def beside_pipelines(load: Load) -> Callable[[Rig], Iterator[tuple[str, Waits]]]:
    def measure(rig: Rig) -> Iterator[tuple[str, Waits]]:
        ports = rig.four_memcached()
        for name, start in PROXIES.items():
            proxy = start(rig, ports)
            heavy, lone = rig.generator(proxy, load, 3), rig.generator(proxy, WORKLOADS["lone"][0], 3)
            heavy.start()
            figures = lone.start().finish()
            yield f"{name}, doing {heavy.finish().rate:,.0f} requests/s", (figures.p50_us / 1000, figures.p99_us / 1000)

    measure.__doc__ = f"A lone client beside {load.clients} with pipelines of {load.depth:,}"
    return measure


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    print("| Case | Proxy | p50, ms | p99, ms |\n|---|---|---|---|")
    for case in (distant_backend, stalled_backend, beside_pipelines(Load(depth=5000)),
                 beside_pipelines(WORKLOADS["pipeline"][0])):
        with Rig(args) as rig:
            for name, (p50, p99) in case(rig):
                print(f"| {case.__doc__} | {name} | {p50:.2f} | {p99:.2f} |", flush=True)


if __name__ == "__main__":
    main()
