#!/usr/bin/env python3
"""Measure what leases save a database when a herd misses one key, and what they cost each hit, miss and fill.

Round trips are a lone client's median wait over the backend's distance. Instructions are the worker's, under callgrind.
"""

import argparse
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median
from typing import Any

from costs import instructions_in
from distance import far_away
from pymemcache.client.base import Client  # type: ignore[import]
from rig import Rig, Server, argument_parser, wait_until

Leases = dict[str, object] | None
LEASES: Leases = {"prefixes": ["page:"]}
PROXIES = 3
LOAD_SECONDS = 0.1
DISTANCE_SECONDS = 0.02
VALUE = b"v" * 100
# In this order, each finds its key as its name says.
STEPS: dict[str, Callable[[Any, str], object]] = {
    "Miss": lambda client, key: client.get(key) is None,
    "Fill": lambda client, key: client.set(key, VALUE),
    "Hit": lambda client, key: client.get(key) == VALUE,
    "Other `set`": lambda client, key: client.set(key, VALUE),
    "`touch`": lambda client, key: client.touch(key, 0),
    "`delete`": lambda client, key: client.delete(key),
}


def client_of(rig: Rig, server: Server) -> Any:
    client = Client(("127.0.0.1", server.port), no_delay=True, default_noreply=False, timeout=30)
    wait_until(lambda: client.set("ready", "yes"), "a connection")
    return rig.enter_context(closing(client))


def commands_at(client: Any) -> int:
    """A memcached counts `mg` and `ms` among these too."""
    stats = client.stats()
    return sum(stats[name] for name in (b"cmd_get", b"cmd_set", b"cmd_touch", b"delete_hits", b"delete_misses"))


def herd_figures(args: argparse.Namespace, leases: Leases) -> str:
    def read(client: Any, key: str) -> tuple[bool, float]:
        gate.wait()
        start = time.monotonic()
        loads = client.get(key) is None
        if loads:
            time.sleep(LOAD_SECONDS)
            client.set(key, VALUE)
        return loads, time.monotonic() - start

    gate, rounds = threading.Barrier(args.herd), []
    with Rig(args) as rig, ThreadPoolExecutor(args.herd) as threads:
        servers = [rig.memcached() for _ in range(2)]
        proxies = [rig.ketamux([each.port for each in servers], leases=leases) for _ in range(PROXIES)]
        wait_until(lambda: all(each.pool()["other_proxies"] == PROXIES - 1 and not each.pool()["is_settling"]
                               for each in proxies), "the proxies to agree")
        clients = [client_of(rig, proxies[number % PROXIES]) for number in range(args.herd)]
        counters = [client_of(rig, each) for each in servers]
        for turn in range(args.rounds):
            before = sum(map(commands_at, counters))
            loads, waits = zip(*threads.map(read, clients, [f"page:{turn}"] * args.herd))
            rounds.append((sum(loads), sum(map(commands_at, counters)) - before, median(waits)))
    loads, commands, waits = zip(*rounds)
    return f"{min(loads)} to {max(loads)} | {median(commands):,.0f} | {1000 * median(waits):.0f}"


def take(step: str, client: Any, key: str) -> float:
    start = time.monotonic()
    if not STEPS[step](client, key):
        raise SystemExit(f"a wrong reply in the step {step}")
    return time.monotonic() - start


def round_trips(args: argparse.Namespace, leases: Leases) -> list[float]:
    with Rig(args) as rig:
        client = client_of(rig, rig.ketamux([far_away(rig, rig.memcached(), DISTANCE_SECONDS).port], leases=leases))
        waits = [median(take(step, client, f"page:{number}") for number in range(7)) for step in STEPS]
    return [wait / DISTANCE_SECONDS for wait in waits]


def work(args: argparse.Namespace, leases: Leases) -> list[tuple[float, float]]:
    """The backend's commands and the proxy's instructions, for each step."""
    figures = []
    with Rig(args) as rig:
        server = rig.memcached()
        callgrind = ["valgrind", "--tool=callgrind", "--separate-threads=yes",
                     f"--callgrind-out-file={rig.folder}/profile", args.build / "ketamux"]
        proxy = rig.ketamux([server.port], callgrind, timeout="20s", leases=leases)
        client, counter = client_of(rig, proxy), client_of(rig, server)

        def instructions_since_last(dump: int) -> int:
            subprocess.run(["callgrind_control", "--dump", str(proxy.process.pid)], capture_output=True, check=True)
            # Each thread has a profile, and the worker is the busiest.
            return max(instructions_in(path.read_text()) for path in rig.folder.glob(f"profile.{dump}-*"))

        for step in STEPS:
            take(step, client, "page:first")
        instructions_since_last(1)
        for dump, step in enumerate(STEPS, 2):
            before = commands_at(counter)
            for number in range(args.keys):
                take(step, client, f"page:{number}")
            figures.append(((commands_at(counter) - before) / args.keys, instructions_since_last(dump) / args.keys))
    return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--herd", type=int, default=200, help="how many clients miss at once")
    parser.add_argument("--rounds", type=int, default=7, help="of the herd, each with a new key")
    parser.add_argument("--keys", type=int, default=500, help="over which instructions are counted")
    args = parser.parse_args()
    print("| Leases | Database loads | Backend commands | A client's median wait, ms |\n|---|---|---|---|")
    for name, leases in {"Off": None, "On": LEASES}.items():
        print(f"| {name} | {herd_figures(args, leases)} |", flush=True)

    print("\n| Request | Round trips, off and on | Backend commands | Instructions | Ratio |\n|---|---|---|---|---|")
    columns = zip(STEPS, round_trips(args, None), round_trips(args, LEASES), work(args, None), work(args, LEASES))
    for step, trips_off, trips_on, off, on in columns:
        print(f"| {step} | {trips_off:.0f}, {trips_on:.0f} | {off[0]:.0f}, {on[0]:.0f} "
              f"| {off[1]:,.0f}, {on[1]:,.0f} | {on[1] / off[1]:.2f} |")


if __name__ == "__main__":
    main()
