#!/usr/bin/env python3
"""Measure how often one counter can be incremented with backends 2 ms away: with one replica, two, and two proxies.

It fails if an increment is lost, or if a lone proxy with two replicas sustains fewer than 4,000 a second.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from distance import far_away
from rig import Rig, Server, argument_parser, binaries

DISTANCE_SECONDS = 0.002
LEAST_RATE = 4000
LOADS = {"50 clients": (50, 1), "One client, with pipelines of 100": (1, 100)}


def increment(proxy: Server, depth: int, end: float) -> list[int]:
    counts: list[int] = []
    with proxy.connect() as client, client.makefile("rb") as replies:
        while time.monotonic() < end:
            client.sendall(b"incr counter 1\r\n" * depth)
            for line in (replies.readline() for _ in range(depth)):
                if not line.strip().isdigit():
                    raise SystemExit(f"a wrong reply: {line!r}")
                counts.append(int(line))
    return counts


def rate(args: argparse.Namespace, binary: Path, clients: int, depth: int, replicas: int, proxies: int) -> float:
    with Rig(args) as rig, ThreadPoolExecutor(clients) as threads:
        ports = [far_away(rig, rig.memcached(), DISTANCE_SECONDS).port for _ in range(2)]
        proxy, *_ = [rig.ketamux(ports, [binary], replicas=replicas) for _ in range(proxies)]
        with proxy.connect() as client:
            client.sendall(b"set counter 0 0 1\r\n0\r\n")
            if client.recv(100) != b"STORED\r\n":
                raise SystemExit("the counter was not stored")
        start = time.monotonic()
        runs = [threads.submit(increment, proxy, depth, start + args.seconds) for _ in range(clients)]
        counts = [count for run in runs for count in run.result()]
        seconds = time.monotonic() - start
    if sorted(counts) != list(range(1, len(counts) + 1)):
        raise SystemExit("an increment was lost, or counted twice")
    return len(counts) / seconds


def main() -> None:
    parser = argument_parser(__doc__, compares_builds=True)
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    args = parser.parse_args()
    print("| Load | Build | One replica, increments/s | Two replicas | Two, with a peer |\n|---|---|---|---|---|")
    replicated = []
    for (name, load), binary in product(LOADS.items(), binaries(args)):
        one, two, with_peer = (rate(args, binary, *load, *setup) for setup in [(1, 1), (2, 1), (2, 2)])
        print(f"| {name} | {binary} | {one:,.0f} | {two:,.0f} | {with_peer:,.0f} |", flush=True)
        replicated.append(two)
    if min(replicated) < LEAST_RATE:
        raise SystemExit(f"two replicas sustain fewer than {LEAST_RATE:,} increments a second")


if __name__ == "__main__":
    main()
