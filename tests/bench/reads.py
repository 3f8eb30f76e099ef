#!/usr/bin/env python3
"""Measure how well reads are steered: around a frozen copy, within a zone, past large transfers, to a near cache."""

import argparse
import itertools
import time
from collections.abc import Iterator
from signal import SIGCONT, SIGSTOP

from gains import gains_over, medians
from paced import PacedReader, store
from rig import PROXY_CORE, Figures, Ketamux, Load, Rig, Server, addresses, argument_parser
from saturation import saturated_link
from workloads import CREDIT, WORKLOADS

READS_PER_SECOND = 2000
ZONES = ["east", "west", "north"]


def reads_so_far(proxy: Ketamux, backends: list[Server]) -> tuple[int, int]:
    """As the proxy counts them, and as the servers do. A server that wakes drops those of a closed connection."""
    return (sum(backend["requests"] for backend in proxy.pool()["backends"].values()),
            sum(backend.keys_read() for backend in backends))


def frozen_copy(args: argparse.Namespace) -> Iterator[str]:
    yield f"Two replicas on two servers, and {READS_PER_SECOND:,} reads a second. One server is frozen halfway.\n"
    yield "| Ejection | hedge_after | p50, ms | p99, ms | p99.9, ms | Max, ms | Failed | Extra reads: sent | Served |"
    yield "|---" * 9 + "|"
    keys, value = [b"item:%d" % number for number in range(1000)], b"x" * 100
    for ejects, hedge_after in itertools.product([True, False], ["off", "auto"]):
        with Rig(args) as rig:
            backends = [rig.memcached(), rig.memcached()]
            proxy = rig.ketamux([backend.port for backend in backends], replicas=2, hedge_after=hedge_after,
                                health={} if ejects else {"failures": 100000})
            store(proxy, keys, value)
            before = reads_so_far(proxy, backends)
            with PacedReader(proxy, keys, value, READS_PER_SECOND) as reader:
                waits = reader.run(2 * args.seconds, lambda: backends[0].process.send_signal(SIGSTOP))
            backends[0].process.send_signal(SIGCONT)
            time.sleep(0.2)
            extra = " | ".join(f"{(now - then) / len(waits.milliseconds) - 1:.1%}"
                               for now, then in zip(reads_so_far(proxy, backends), before))
        figures = " | ".join(f"{waits.percentile(percent):,.2f}" for percent in (50, 99, 99.9, 100))
        yield f"| {'as usual' if ejects else 'never'} | {hedge_after} | {figures} | {waits.failed} | {extra} |"


def zones(args: argparse.Namespace) -> Iterator[str]:
    yield "Three replicas in three zones, and 32 clients that read one key at a time. Each zone's share of the reads.\n"
    yield f"| The proxy's zone | Keys | {' | '.join(ZONES)} |"
    yield "|---" * (2 + len(ZONES)) + "|"
    for zone, keyspace in itertools.product([None, ZONES[0]], [4000, 1]):
        with Rig(args) as rig:
            backends = [rig.memcached() for _ in ZONES]
            entries = [{"address": address, "zone": name}
                       for address, name in zip(addresses(backend.port for backend in backends), ZONES)]
            proxy = rig.ketamux(entries, replicas=len(ZONES), zone=zone)
            generator = rig.generator(proxy, Load(clients=32, set_percent=0, keyspace=keyspace), args.seconds / 3)
            before = [backend.keys_read() for backend in backends]
            generator.start().finish()
            reads = [backend.keys_read() - count for backend, count in zip(backends, before)]
        yield f"| {zone or 'none'} | {keyspace:,} | {' | '.join(f'{count / sum(reads):.1%}' for count in reads)} |"


def near_cache(args: argparse.Namespace) -> Iterator[str]:
    yield f"Cluster 18's shape, over one memcached. {CREDIT}\n"
    yield "| Workload | Subject | Requests/s | Of the first row's | p99, µs | Backend keys for each read |"
    yield "|---" * 6 + "|"
    for workload in ("c18-pipeline", "c18-fan-in"):
        with Rig(args) as rig:
            alone, *shared = rig.memcached(cores=PROXY_CORE), rig.memcached(), rig.memcached(), rig.memcached()
            cache = {"prefixes": ["bench:"], "ttl": "100ms", "memory": "32MiB"}
            subjects = {"direct, memcached on the proxy's core": (alone, alone),
                        "direct, memcached on the clients' core": (shared[0], shared[0]),
                        "ketamux": (rig.ketamux([shared[1].port]), shared[1]),
                        "ketamux with near_cache": (rig.ketamux([shared[2].port], near_cache=cache), shared[2])}
            runs: dict[str, list[Figures]] = {name: [] for name in subjects}
            for _, (name, (server, backend)) in itertools.product(range(args.rounds), subjects.items()):
                runs[name].append(rig.measure(server, WORKLOADS[workload][0], args.seconds / 3, [backend]))
        for name, own in runs.items():
            figures, gain = medians(own), gains_over(own, next(iter(runs.values()))).rate
            yield (f"| {workload} | {name} | {figures.rate:,.0f} | {gain:.2f} | {figures.p99_us:,.0f} "
                   f"| {figures.fetches:.3f} |")


CASES = {"frozen": frozen_copy, "zones": zones, "link": saturated_link, "near-cache": near_cache}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seconds", type=float, default=3,
                        help="that a copy is frozen or the link is saturated; other loads run for a third of it")
    parser.add_argument("--rounds", type=int, default=3, help="of near-cache")
    parser.add_argument("--queues", nargs="+", choices=["fifo", "fair"], default=["fifo", "fair"], help="of the link")
    parser.add_argument("--only-ketamux", action="store_true", help="on the link")
    args = parser.parse_args()
    for case in args.cases:
        for line in CASES[case](args):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
