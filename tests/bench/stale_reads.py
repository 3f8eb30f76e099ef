#!/usr/bin/env python3
"""Count the stale reads, misses and failed writes of three proxies through the same faults, and draw them.

One client uses any proxy for each request. It changes a random key in a tenth of its steps, and else reads one and
stores it if it missed. A read is stale if a later value of its key had been confirmed.
"""

import argparse
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from charts import draw_stale_reads
from gate import Gate
from pymemcache.client.base import Client  # type: ignore[import]
from pymemcache.exceptions import MemcacheError  # type: ignore[import]
from rig import PROXY_CORE, Ketamux, Rig, Server, argument_parser

KEYS = [f"item:{number}" for number in range(2000)]
STEPS_PER_SECOND = 2000
FAULT_SECONDS, LATER_SECONDS = 5, 6
SUBJECTS = ["twemproxy", "ketamux, default settings", "ketamux, as a fleet"]


class Site:
    """Three proxies of one kind over four servers, with a fifth at hand, and their client."""

    def __init__(self, rig: Rig, subject: str) -> None:
        self.rig, self.subject = rig, subject
        self.gates = [Gate(rig, rig.memcached()) for _ in range(5)]
        self.etcd = rig.etcd() if subject == SUBJECTS[2] else None
        self.proxies = [self.start(4) for _ in range(3)]
        self.clients = [self.client_of(proxy) for proxy in self.proxies]
        self.choices = random.Random(1)
        self.versions = dict.fromkeys(KEYS, 0)  # as in the application's database
        self.confirmed = dict.fromkeys(KEYS, 0)
        self.counts: Counter[str] = Counter()
        self.clients[0].set_many(self.versions)

    @staticmethod
    def client_of(proxy: Server) -> Client:
        return Client(("127.0.0.1", proxy.port), timeout=10, default_noreply=False)

    def start(self, servers: int) -> Server:
        paths = [gate.path for gate in self.gates[:servers]]
        if self.subject == SUBJECTS[0]:
            # It then ejects and retries as soon as ketamux does. Its default hash would spread these keys unevenly.
            return self.rig.twemproxy(paths, auto_eject_hosts="true", server_failure_limit=3, server_retry_timeout=2000,
                                      hash="md5")
        return self.rig.ketamux(paths, etcd=self.etcd)

    def uses_all_servers(self) -> bool:
        return all(backend["state"] == "up" for proxy in self.proxies if isinstance(proxy, Ketamux)
                   for backend in proxy.pool()["backends"].values())

    def restart(self, number: int, servers: int = 4) -> None:
        proxy = self.proxies[number]
        proxy.process.terminate()
        proxy.process.wait()
        if isinstance(proxy, Ketamux):
            proxy.edit([gate.path for gate in self.gates[:servers]])
            proxy.process = self.rig.start(PROXY_CORE, proxy.port, self.rig.args.build / "ketamux", "-c",
                                           proxy.file).process
        else:
            self.proxies[number] = self.start(servers)
        self.clients[number] = self.client_of(self.proxies[number])

    def run(self, seconds: float) -> None:
        start = time.monotonic()
        for step in range(int(seconds * STEPS_PER_SECOND)):
            if step % 20 == 0:
                time.sleep(max(0, start + step / STEPS_PER_SECOND - time.monotonic()))
            client, key = self.choices.choice(self.clients), self.choices.choice(KEYS)
            is_change = self.choices.random() < 0.1
            self.versions[key] += is_change
            if is_change or not self.read(client, key):
                self.write(client, key)

    def read(self, client: Client, key: str) -> bool:
        value = None
        with suppress(MemcacheError, OSError):
            value = client.get(key)
        self.counts.update(reads=1, misses=value is None, stale=value is not None and int(value) < self.confirmed[key])
        return value is not None

    def write(self, client: Client, key: str) -> None:
        self.counts["writes"] += 1
        try:
            client.set(key, self.versions[key])
            self.confirmed[key] = self.versions[key]
        except (MemcacheError, OSError):
            self.counts["failed"] += 1


def outage(site: Site) -> None:
    site.gates[0].shut()
    site.run(FAULT_SECONDS)
    site.gates[0].open()


def restarts_in_an_outage(site: Site) -> None:
    site.gates[0].shut()
    site.run(FAULT_SECONDS - 3)
    for number in range(3):
        site.restart(number)
        site.run(1)
    site.gates[0].open()


def one_is_cut_off(site: Site) -> None:
    site.gates[0].shut(only_for=site.proxies[0])
    site.run(FAULT_SECONDS)
    site.gates[0].open()


def rollout_and_rollback(site: Site) -> None:
    for servers in (5, 4):
        for number in range(3):
            site.restart(number, servers)
            site.run(FAULT_SECONDS / 6)


FAULTS: dict[str, Callable[[Site], None]] = {
    "A server is out of reach,\nand comes back": outage,
    "The same, while each\nproxy is restarted": restarts_in_an_outage,
    "One proxy alone cannot\nreach a server": one_is_cut_off,
    "A fifth server is rolled\nout, and rolled back": rollout_and_rollback,
}


def count(args: argparse.Namespace, subject: str, fault: Callable[[Site], None]) -> Counter[str]:
    with Rig(args) as rig:
        site = Site(rig, subject)
        site.run(0.5)
        site.counts.clear()
        fault(site)
        site.run(LATER_SECONDS - 2)
        if not site.uses_all_servers():
            raise SystemExit(f"{subject}: a server is not back in time, so its old values could not show")
        site.run(2)
    return site.counts


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--faults", nargs="+", type=int, choices=range(len(FAULTS)), default=range(len(FAULTS)),
                        help="which to run")
    args = parser.parse_args()
    print("| Fault | Subject | Reads | Stale | Misses | Failed writes |\n|---|---|---|---|---|---|")
    results: dict[str, dict[str, tuple[int, float, float]]] = {subject: {} for subject in SUBJECTS}
    for name, fault in (list(FAULTS.items())[number] for number in args.faults):
        for subject in SUBJECTS:
            counts = count(args, subject, fault)
            misses, failed = counts["misses"] / counts["reads"], counts["failed"] / counts["writes"]
            results[subject][name] = counts["stale"], misses, failed
            print(f"| {' '.join(name.split())} | {subject} | {counts['reads']:,} | {counts['stale']:,} "
                  f"| {misses:.1%} | {failed:.1%} |", flush=True)
    chart = args.build / "bench/stale-reads.svg"
    draw_stale_reads(results, counts["reads"], chart)
    print(f"Wrote {chart}")


if __name__ == "__main__":
    main()
