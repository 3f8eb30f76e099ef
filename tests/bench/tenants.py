#!/usr/bin/env python3
"""Measure what `access` costs the pipeline workload, and what a tenant that floods costs another."""

import argparse
from dataclasses import replace
from statistics import median

from rig import Ketamux, Load, Rig, argument_parser, free_port, wait_until
from workloads import WORKLOADS

PIPELINE = replace(WORKLOADS["pipeline"][0], user="heavy")
LONE = replace(WORKLOADS["lone"][0], user="light")
RULES = {"pools": ["default"], "prefixes": ["bench:"], "clients": 1000}
Access = dict[str, dict[str, object]] | None


def start(rig: Rig, backends: list[int], access: Access) -> Ketamux:
    users, port = rig.folder / "users", free_port()
    users.write_text("heavy:heavy\nlight:light\n")
    proxy = rig.ketamux(backends, port=port, listen=[{"address": f"127.0.0.1:{port}", "auth": True}],
                        users_file=str(users), access=access)
    wait_until(lambda: proxy.pool()["has_lease"] and not proxy.pool()["is_settling"], "the proxy")
    return proxy


def print_costs(args: argparse.Namespace) -> None:
    cases: dict[str, Access] = {
        "Logins alone": None,
        "Logins alone, again": None,
        "`pools`, `prefixes` and `clients`": {"heavy": dict(RULES)},
        "Those and a `rate` that is not reached": {"heavy": RULES | {"rate": 100_000_000}},
    }
    print("| Settings | CPU for each request, µs | Ratio |\n|---|---|---|")
    with Rig(args) as rig:
        backends = rig.four_memcached()
        proxies = [start(rig, backends, access) for access in cases.values()]
        rounds = [[rig.measure(proxy, PIPELINE, 0.5).cpu_us for proxy in proxies] for _ in range(args.rounds)]
    for number, name in enumerate(cases):
        print(f"| {name} | {median(each[number] for each in rounds):.3f} "
              f"| {median(each[number] / each[0] for each in rounds):.3f} |", flush=True)


def beside(rig: Rig, proxy: Ketamux, flood: Load | None) -> tuple[float, float]:
    """The lone client's p99, and the flood's rate."""
    light = rig.generator(proxy, LONE, 1)
    heavy = rig.generator(proxy, flood, 1).start() if flood else None
    return light.start().finish().p99_us, heavy.finish().rate if heavy else 0


def print_isolation(args: argparse.Namespace) -> None:
    print("\n| The flooder's `rate` | Its requests a second | The other's p99, µs: alone, and beside it | Ratio |")
    print("|---|---|---|---|")
    for rate in (5_000, 50_000, None):
        with Rig(args) as rig:
            proxy = start(rig, rig.four_memcached(), {"light": {}, "heavy": {"rate": rate} if rate else {}})
            rounds = [(beside(rig, proxy, None)[0], *beside(rig, proxy, PIPELINE)) for _ in range(5)]
        alone, flooded, served = (median(each[column] for each in rounds) for column in range(3))
        print(f"| {rate or 'none'} | {served:,.0f} | {alone:.0f}, {flooded:.0f} | {flooded / alone:.1f} |", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=21, help="in each, every proxy takes a turn")
    args = parser.parse_args()
    print_costs(args)
    print_isolation(args)


if __name__ == "__main__":
    main()
