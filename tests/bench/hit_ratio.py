#!/usr/bin/env python3
"""Plot the hit ratio of a steady load while a fifth memcached is added, and then another is killed.

The client reads random keys and stores each one that it missed. A read that fails counts as a miss. Most keys are
idle: they outnumber the reads of a whole run. So that the run sees the end of the warm-up, `warm_up` is 2s.
"""

import argparse
import random
import time
from collections.abc import Callable
from contextlib import suppress

from charts import draw_hit_ratios
from pymemcache.client.base import Client  # type: ignore[import]
from pymemcache.exceptions import MemcacheError  # type: ignore[import]
from rig import Ketamux, Rig, Server, argument_parser

KEYS = [f"item:{number}" for number in range(400_000)]
READS_PER_TICK, TICK_SECONDS = 1000, 0.25
ADD_AT, KILL_AT, END_AT = 6, 20, 32
SUBJECTS: dict[str, Callable[[Rig, list[int]], Server]] = {
    "twemproxy": lambda rig, ports: rig.twemproxy(ports, auto_eject_hosts="true", server_failure_limit=2),
    "ketamux": lambda rig, ports: rig.ketamux(ports, warm_up="2s"),
    "ketamux, replicas: 2": lambda rig, ports: rig.ketamux(ports, warm_up="2s", replicas=2),
}


def client_of(proxy: Server) -> Client:
    return Client(("127.0.0.1", proxy.port), timeout=5, default_noreply=False)


def read_through(client: Client, key: str) -> bool:
    with suppress(MemcacheError, OSError):
        if client.get(key) is not None:
            return True
        client.set(key, "value")
    return False


def follow(args: argparse.Namespace, subject: str) -> list[tuple[float, float]]:
    with Rig(args) as rig:
        servers = [rig.memcached() for _ in range(5)]
        ports = [server.port for server in servers]
        proxy = SUBJECTS[subject](rig, ports[:4])
        client, choices, points = client_of(proxy), random.Random(1), []
        for first in range(0, len(KEYS), 1000):
            client.set_many(dict.fromkeys(KEYS[first:first + 1000], "value"))
        start = time.monotonic()
        for tick in range(int(END_AT / TICK_SECONDS)):
            second = tick * TICK_SECONDS
            time.sleep(max(0, start + second - time.monotonic()))
            if second == ADD_AT and isinstance(proxy, Ketamux):
                proxy.reload(ports)
            elif second == ADD_AT:  # twemproxy has no reload
                client = client_of(SUBJECTS[subject](rig, ports))
            elif second == KILL_AT:
                servers[0].stop()
            hits = sum(read_through(client, key) for key in choices.choices(KEYS, k=READS_PER_TICK))
            points.append((second, 100 * hits / READS_PER_TICK))
    return points


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    lines = {}
    for subject in SUBJECTS:
        lines[subject] = follow(args, subject)
        after_adding = min(ratio for second, ratio in lines[subject] if second < KILL_AT)
        after_killing = min(ratio for second, ratio in lines[subject] if second >= KILL_AT)
        print(f"{subject}: at least {after_adding:.1f}% after adding, {after_killing:.1f}% after killing", flush=True)
    chart = args.build / "bench/hit-ratio.svg"
    draw_hit_ratios(lines, {"a fifth server is added": ADD_AT, "a server is killed": KILL_AT}, chart)
    print(f"Wrote {chart}")


if __name__ == "__main__":
    main()
