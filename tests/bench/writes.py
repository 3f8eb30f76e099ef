#!/usr/bin/env python3
"""Measure what a write to two replicas costs, through a lone proxy and through one of two.

Round trips are a lone client's median wait over the backends' distance. The other figures are from loopback, with 32
clients that each send 32 writes at a time.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

from distance import far_away
from gains import medians
from rig import Ketamux, Rig, argument_parser, binaries
from workloads import Load, Shape

DISTANCE_SECONDS = 0.05  # so long that the time of the work does not show


def figures_of(args: argparse.Namespace, binary: Path, proxies: int, command: str) -> str:
    load = Load(shape=Shape(key_bytes=20, zipf_exponent=0, miss_ratio=0, commands=f"{command}=100"))

    def start(rig: Rig, ports: list[int]) -> Ketamux:
        return [rig.ketamux(ports, [binary], replicas=2) for _ in range(proxies)][-1]

    with Rig(args) as rig:
        proxy = start(rig, [far_away(rig, rig.memcached(), DISTANCE_SECONDS).port for _ in range(2)])
        round_trips = rig.measure(proxy, replace(load, keyspace=10), 2).p50_us / 1e6 / DISTANCE_SECONDS
    with Rig(args) as rig:
        proxy = start(rig, rig.four_memcached())
        busy = medians([rig.measure(proxy, replace(load, clients=32, depth=32)) for _ in range(args.rounds)])
    return f"{round_trips:.1f} | {busy.cpu_us:.2f} | {busy.rate:,.0f}"


def main() -> None:
    parser = argument_parser(__doc__, compares_builds=True)
    parser.add_argument("--rounds", type=int, default=5, help="of a second each")
    args = parser.parse_args()
    print("| Proxies | Command | Build | Round trips | CPU, µs/write | Writes/s |\n|---|---|---|---|---|---|")
    for proxies, command, binary in product([1, 2], ["set", "incr"], binaries(args)):
        figures = figures_of(args, binary, proxies, command)
        print(f"| {proxies} | {command} | {binary} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
