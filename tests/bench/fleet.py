#!/usr/bin/env python3
"""Measure many proxies over the same servers, with no fleet and as one: their load at rest, and a server's death.

All have default settings, and four memcached. All share all cores, so many proxies mostly wait for the processor.
"""

import argparse
import itertools
import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from rig import ALL_CORES, Ketamux, Rig, Server, addresses, argument_parser, wait_until
from workloads import WORKLOADS

GIVE_UP_SECONDS = 30
QUIET_SECONDS = 3


def ask(server: Server, request: str) -> bytes:
    with server.connect() as client, client.makefile("rb") as replies:
        client.sendall(f"{request}\r\nquit\r\n".encode())
        return replies.read()


def number_in(reply: bytes, pattern: bytes) -> int:
    return sum(map(int, re.findall(pattern, reply)))


def bytes_moved(server: Server) -> int:
    return number_in(ask(server, "stats"), rb"STAT bytes_(?:read|written) (\d+)")


def roll_call_seconds(proxies: int) -> int:
    """From one to the next, as in proxy/control/notices/roll_call.cc. A shorter measure of rest might hold none."""
    return 4 * (3 + (proxies - 1) // 16)


class Site:
    def __init__(self, rig: Rig, size: int, is_fleet: bool, servers: int = 4, **settings: Any) -> None:
        self.rig, self.etcd = rig, rig.etcd(ALL_CORES) if is_fleet else None
        self.servers = [rig.memcached("-c", 1024 + 4 * size, cores=ALL_CORES) for _ in range(servers)]
        ports = [server.port for server in self.servers]
        self.proxies = [rig.ketamux(ports, cores=ALL_CORES, etcd=self.etcd, **settings) for _ in range(size)]
        for proxy in self.proxies:
            wait_until(lambda: proxy.pool()["other_proxies"] == size - 1, "the proxies to find each other")

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the average proxy, and of etcd."""
        return (sum(proxy.cpu_seconds() for proxy in self.proxies) / len(self.proxies),
                self.etcd.cpu_seconds() if self.etcd else 0)

    def wait_for_rest(self) -> None:
        start = changed = time.monotonic()
        cas = b""
        while time.monotonic() < changed + QUIET_SECONDS:
            if time.monotonic() > start + GIVE_UP_SECONDS:
                return print(f"{len(self.proxies)} proxies have not come to rest in {GIVE_UP_SECONDS} s", flush=True)
            if cas != (cas := ask(self.servers[0], "mg ketamux:board c")):
                changed = time.monotonic()
            time.sleep(0.2)

    def rest(self) -> list[str]:
        """The server logs each command meanwhile, since its counters leave some kinds out."""
        self.wait_for_rest()
        server, seconds = self.servers[0], roll_call_seconds(len(self.proxies))
        log = self.rig.log_of(server.port)
        bytes_before, cpu_before = bytes_moved(server), self.cpu_seconds()
        ask(server, "verbosity 2")
        logged_before = log.stat().st_size
        time.sleep(seconds)
        commands = len(re.findall(rb"<\d+ (?!new |connection )", log.read_bytes()[logged_before:]))
        ask(server, "verbosity 0")
        moved = bytes_moved(server) - bytes_before
        proxy_cpu, etcd_cpu = ((after - before) / seconds for before, after in zip(cpu_before, self.cpu_seconds()))
        board = number_in(ask(server, "mg ketamux:board s"), rb" s(\d+)")
        return [f"{commands / seconds / len(self.proxies):.2f}", f"{board / 1000:.1f}",
                f"{moved / seconds / 1000:,.1f}", f"{proxy_cpu:.2%}", f"{etcd_cpu:.1%}" if self.etcd else ""]

    def keys_of(self, server: Server) -> list[str]:
        """One for each proxy."""
        name, = addresses([server.port])
        keys = (key for key in map("key:{}".format, itertools.count())
                if json.loads(self.proxies[0].http(f"/locate?key={key}"))["backend"] == name)
        return list(itertools.islice(keys, len(self.proxies)))

    def recovery_of(self, proxy: Ketamux, key: str, since: float) -> tuple[float, float]:
        """Seconds until a write is confirmed, and until one is read back."""
        written = float("inf")
        with proxy.connect() as client, client.makefile("rb") as replies:
            while time.monotonic() < since + GIVE_UP_SECONDS:
                client.sendall(f"set {key} 0 0 1\r\nx\r\n".encode())
                if replies.readline() == b"STORED\r\n":
                    written = min(written, time.monotonic() - since)
                    client.sendall(f"mg {key}\r\n".encode())
                    if replies.readline().startswith(b"HD"):
                        return written, time.monotonic() - since
                time.sleep(max(0.02, len(self.proxies) / 1000))  # more often would slow the proxies down
        return written, float("inf")

    def lose_a_server(self, is_silent: bool) -> list[str]:
        server = self.servers[1]
        keys = self.keys_of(server)
        with ThreadPoolExecutor(len(self.proxies)) as threads:
            since = time.monotonic()
            server.process.send_signal(signal.SIGSTOP) if is_silent else server.stop()
            times = list(threads.map(self.recovery_of, self.proxies, keys, itertools.repeat(since)))
        return [f"{max(each):.2f}" for each in zip(*times)]


def compare_cpu(args: argparse.Namespace) -> None:
    print("| Workload | Lone proxy, µs/request | Member, µs/request | Ratio |\n|---|---|---|---|")
    for name in ["lone", "fan-in", "pipeline", "multiget", "writes"]:
        with Rig(args) as rig:
            subjects = [rig.ketamux(rig.four_memcached()), rig.ketamux(rig.four_memcached(), etcd=rig.etcd())]
            rounds = [[rig.measure(each, WORKLOADS[name][0], 0.5).cpu_us for each in subjects] for _ in range(21)]
        lone, member = map(median, zip(*rounds))
        print(f"| {name} | {lone:.2f} | {member:.2f} | {median(b / a for a, b in rounds):.3f} |", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--proxies", nargs="+", type=int, default=[3, 30, 200], help="how many, for each row")
    parser.add_argument("--silent", action="store_true", help="the server falls silent, as when its machine dies")
    parser.add_argument("--cpu", action="store_true", help="only compare a member's CPU under load with a lone proxy's")
    args = parser.parse_args()
    if args.cpu:
        return compare_cpu(args)
    print("| Proxies | Fleet | Commands/s from each to a server | Board, kB | kB/s at a server | A proxy's CPU "
          "| etcd's CPU | From a death until all write, s | Until all hit, s |\n" + "|---" * 9 + "|")
    for size, is_fleet in itertools.product(args.proxies, (False, True)):
        with Rig(args) as rig:
            site = Site(rig, size, is_fleet)
            cells = [str(size), "yes" if is_fleet else "no", *site.rest(), *site.lose_a_server(args.silent)]
            print(f"| {' | '.join(cells)} |", flush=True)
            for proxy in site.proxies:
                proxy.process.kill()  # one after another, each would wait for the rest


if __name__ == "__main__":
    main()
