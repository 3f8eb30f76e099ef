#!/usr/bin/env python3
"""Measure what a fleet costs: a member's CPU beside a lone proxy's, the time of a change, and the load on etcd.

The members, one etcd and four memcached share all cores, so the larger fleets mostly wait for the processor.
"""

import argparse
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from statistics import median
from urllib.error import HTTPError

from rig import ALL_CORES, Rig, addresses, argument_parser, http, wait_until
from workloads import WORKLOADS

IDLE_SECONDS = 10


def compare_cpu(args: argparse.Namespace) -> None:
    print("| Workload | Lone proxy, µs/request | Member, µs/request | Ratio |\n|---|---|---|---|")
    for name in ["lone", "fan-in", "pipeline", "multiget", "writes"]:
        with Rig(args) as rig:
            subjects = [rig.ketamux(rig.four_memcached()), rig.ketamux(rig.four_memcached(), etcd=rig.etcd())]
            rounds = [[rig.measure(each, WORKLOADS[name][0], 0.5).cpu_us for each in subjects] for _ in range(21)]
        lone, member = map(median, zip(*rounds))
        print(f"| {name} | {lone:.2f} | {member:.2f} | {median(b / a for a, b in rounds):.3f} |", flush=True)


class Fleet:
    def __init__(self, rig: Rig, size: int) -> None:
        self.rig, self.etcd = rig, rig.etcd(ALL_CORES)
        self.servers = [rig.memcached("-c", 1024 + 2 * size) for _ in range(4)]
        ports = [server.port for server in self.servers]
        self.members = [rig.ketamux(ports, cores=ALL_CORES, etcd=self.etcd, warm_up="0s") for _ in range(size)]

    def times_of(self, pattern: str, since: float) -> list[float]:
        """When each member first logged such a line, in order. Those that have not are left out."""
        times = []
        for member in self.members:
            stamps = re.findall(rf"^(\S+) .*{pattern}", self.rig.log_of(member.port).read_text(), re.MULTILINE)
            later = [stamp for stamp in (datetime.fromisoformat(each).timestamp() for each in stamps) if stamp >= since]
            times += later[:1]
        return sorted(times)

    def time_of_last(self, pattern: str, since: float) -> float:
        def is_logged_by_all() -> bool:
            time.sleep(0.5)  # reading the logs more often would slow the members down
            return len(self.times_of(pattern, since)) == len(self.members)

        wait_until(is_logged_by_all, f"all members to log '{pattern}'")
        return self.times_of(pattern, since)[-1]

    def drain(self) -> float:
        """Seconds until the last member routes by the new ring. Then it is undone."""
        name, seconds = addresses([self.servers[0].port])[0], []
        for action, state in [("drain", "drained"), ("undrain", "up")]:
            start = time.time()
            with suppress(HTTPError):  # it says so if the change takes longer than a lease
                self.members[-1].http(f"/pools/default/backends/{name}/{action}", b"")
            seconds.append(self.time_of_last(f"is {state}:", start) - start)
        return seconds[0]

    def fail_over(self) -> float:
        """The same, from the moment at which more than half have found a server dead. Then it is started again."""
        server, start = self.servers.pop(1), time.time()
        server.stop()
        end = self.time_of_last("is down:", start)
        detected = self.times_of("cannot reach backend", start)[len(self.members) // 2]
        self.servers.append(self.rig.memcached("-c", 1024 + 2 * len(self.members), ports=[server.port]))
        self.time_of_last("is up:", end)
        return end - detected

    def etcd_load(self, work: Callable[[], object]) -> tuple[float, float]:
        """Its CPU seconds, and the writes that it has committed."""
        def writes() -> float:
            return float(re.findall(r"^etcd_server_proposals_committed_total (\S+)",
                                    http(self.etcd.port, "/metrics").decode(), re.MULTILINE)[0])

        writes_before, cpu_before = writes(), self.etcd.cpu_seconds()
        work()
        return self.etcd.cpu_seconds() - cpu_before, writes() - writes_before


def measure_changes(args: argparse.Namespace, size: int) -> None:
    with Rig(args) as rig:
        fleet = Fleet(rig, size)
        idle_share = fleet.etcd_load(lambda: time.sleep(IDLE_SECONDS))[0] / IDLE_SECONDS
        drains: list[float] = []
        start = time.monotonic()
        cpu, writes = fleet.etcd_load(lambda: drains.extend(fleet.drain() for _ in range(args.rounds)))
        cpu -= idle_share * (time.monotonic() - start)
        failovers = [fleet.fail_over() for _ in range(args.rounds)]
        changes = 2 * args.rounds
        print(f"| {size} | {1000 * median(drains):.0f} | {1000 * median(failovers):.0f} | {1000 * max(failovers):.0f} "
              f"| {100 * idle_share:.1f}% | {writes / changes:.0f} | {1000 * cpu / changes:.0f} "
              f"| {fleet.etcd.megabytes():.0f} |", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--members", nargs="+", type=int, default=[3, 30, 200], help="the sizes of the fleets")
    parser.add_argument("--rounds", type=int, default=5, help="of each kind of change")
    args = parser.parse_args()
    print("| Members | A drain, ms | A failover, ms | The slowest | etcd's CPU at rest | Its writes for a change "
          "| Its CPU for a change, ms | Its memory, MB |\n|---|---|---|---|---|---|---|---|")
    for size in args.members:
        measure_changes(args, size)
    print()
    compare_cpu(args)


if __name__ == "__main__":
    main()
