#!/usr/bin/env python3
"""Measure how long a write takes to show in another region, and how long a backlog takes after a cut.

Each region is one ketamux over one memcached, and the east lists the west's proxy.
"""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import Any

from long_wire import LongWire
from pymemcache.client.base import Client  # type: ignore[import]
from rig import OTHER_CORE, Rig, Server, addresses, argument_parser, wait_until

PREFIX = "/*/app/"


def client_of(rig: Rig, server: Server) -> Any:
    return rig.enter_context(closing(Client(("127.0.0.1", server.port), no_delay=True, default_noreply=False)))


class Regions:
    def __init__(self, rig: Rig, one_way: float) -> None:
        west = rig.ketamux([rig.memcached().port], cores=OTHER_CORE)
        self.wire = rig.enter_context(closing(LongWire(("127.0.0.1", west.port), one_way, one_way)))
        self.east = rig.ketamux([rig.memcached().port], invalidate=["west"],
                                pools={"west": {"backends": addresses([self.wire.port])}},
                                routes=[{"prefix": PREFIX, "pool": "default", "strip": True, "also": ["west"]}])
        self.here, self.there = client_of(rig, self.east), client_of(rig, west)
        self.over_the_wire = client_of(rig, Server(west.process, self.wire.port))
        self.here.set("first", "write")
        self.settle()

    def far_pool(self) -> Any:
        return self.east.stats()["pools"]["west"]

    def settle(self) -> None:
        wait_until(lambda: not self.far_pool()["backlog_age_seconds"], "the backlog")

    def delay_of(self, write: Callable[[str], object], key: str) -> float:
        """From the start of a write until a reader in the west no longer gets the old value."""
        self.there.set(key, "old")
        start = time.monotonic()
        write(key)
        while self.there.get(key) == b"old":
            if time.monotonic() > start + 30:
                raise SystemExit("a write did not arrive")
            time.sleep(0.0001)
        return time.monotonic() - start

    def delays(self, rounds: int) -> list[float]:
        """The medians for a client that writes over the link itself, a broadcast and an invalidation."""
        writes = [lambda key: self.over_the_wire.set(key, "new", noreply=True),
                  lambda key: self.here.set(PREFIX + key, "new"), lambda key: self.here.set(key, "new")]
        runs = [[self.delay_of(write, f"{turn}:{kind}") for kind, write in enumerate(writes)] for turn in range(rounds)]
        return [median(column) for column in zip(*runs)]

    def catch_up(self, count: int) -> tuple[float, float]:
        """The seconds from the end of a cut until the first key is confirmed, and until the last."""
        keys = [f"backlog:{number}" for number in range(count)]
        batches = [keys[start:start + 1000] for start in range(0, count, 1000)]
        self.settle()
        self.wire.cut()
        wait_until(lambda: all(each["state"] == "down" for each in self.far_pool()["backends"].values()), "the cut")
        for batch in batches:
            self.there.set_many(dict.fromkeys(batch, "old"))
            self.here.set_many(dict.fromkeys(batch, "new"))
        if self.far_pool()["backlog_losses"]:
            raise SystemExit(f"a backlog does not hold {count} keys")
        self.wire.mend()
        start = time.monotonic()
        wait_until(lambda: self.far_pool()["backlog_keys"] < count, "the first key")
        first = time.monotonic() - start
        self.settle()
        last = time.monotonic() - start
        if any(self.there.get_many(batch) for batch in batches):
            raise SystemExit("old values were left")
        return first, last


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--delays", nargs="+", type=float, default=[5, 50], metavar="MS", help="of the link, each way")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--backlog", type=int, default=50_000, metavar="KEYS")
    args = parser.parse_args()
    print("| Link, each way | A write over the link, ms | Broadcast, ms | Invalidation, ms "
          f"| After a cut, the first key | The last of {args.backlog:,} |\n|---|---|---|---|---|---|")
    for delay in args.delays:
        with Rig(args) as rig:
            regions = Regions(rig, delay / 1000)
            bare, *others = regions.delays(args.rounds)
            delays = " | ".join(f"{1000 * each:.1f} ({each / bare:.2f})" for each in others)
            first, last = regions.catch_up(args.backlog)
        print(f"| {delay:g} ms | {1000 * bare:.1f} | {delays} | {first:.1f} s | {last:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
