#!/usr/bin/env python3
"""Measure how long writes fail when servers die together with a proxy or with the fleet's store.

Three proxies have default settings. Each that lives writes and reads a key of every server over and over, and a figure
is the time from the fault until the last write that failed or was not read back. What *crashes* is killed, and so
refuses connections. What *falls silent* is frozen, as when its machine dies.
"""

import itertools
import os
import signal
import time
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from json import dumps
from urllib.error import HTTPError

from fleet import Site
from rig import ALL_CORES, Ketamux, Rig, Server, argument_parser, http

WATCHED_SECONDS = 20
End = Callable[[Server], None]


def end_proxy_and_server(site: Site, end: End) -> None:
    end(site.proxies[0])
    end(site.servers[0])


def end_proxy_and_two_servers(site: Site, end: End) -> None:
    end_proxy_and_server(site, end)
    end(site.servers[1])


def keep_crashing_a_proxy(site: Site, end: End) -> None:
    end(site.servers[0])
    proxy: Server = site.proxies[0]
    for _ in range(WATCHED_SECONDS // 2):
        proxy.stop()
        proxy = site.rig.start(ALL_CORES, proxy.port, site.rig.args.build / "ketamux", "-c", site.proxies[0].file)
        time.sleep(2)


def end_store_and_server(site: Site, end: End) -> None:
    assert site.etcd
    end(site.etcd)
    end(site.servers[0])


def fill_store_and_end_server(site: Site, end: End) -> None:
    assert site.etcd
    with suppress(HTTPError):
        while True:
            filler = {"key": "AA==", "value": b64encode(os.urandom(1_000_000)).decode()}
            http(site.etcd.port, "/v3/kv/put", dumps(filler).encode())
    end(site.servers[0])


@dataclass
class Fault:
    name: str
    cause: Callable[[Site, End], None]
    servers: int = 3
    replicas: int = 1
    needs_fleet: bool = False


FAULTS = [
    Fault("A proxy and two of three servers", end_proxy_and_two_servers),
    Fault("A proxy and a server, with two replicas", end_proxy_and_server, replicas=2),
    Fault("A server, while a proxy crashes every 2 s", keep_crashing_a_proxy),
    Fault("etcd and one of two servers", end_store_and_server, servers=2, needs_fleet=True),
    Fault("A server, while etcd is full", fill_store_and_end_server, needs_fleet=True),
]


def last_failure(proxy: Ketamux, key: str, until: float) -> float:
    failed = 0.0
    with proxy.connect() as client, client.makefile("rb") as replies:
        while time.monotonic() < until:
            client.sendall(f"set {key} 0 0 1\r\nx\r\nmg {key}\r\n".encode())
            if (replies.readline(), replies.readline().strip()) != (b"STORED\r\n", b"HD"):
                failed = time.monotonic()
            time.sleep(0.02)
    return failed


def measure(site: Site, fault: Fault, is_silent: bool) -> str:
    site.wait_for_rest()
    writers = [(site.proxies[i], site.keys_of(server)[i]) for server in site.servers for i in (1, 2)]
    ends: list[float] = []

    def end(server: Server) -> None:
        ends.append(time.monotonic())
        server.process.send_signal(signal.SIGSTOP) if is_silent else server.stop()

    with ThreadPoolExecutor(len(writers)) as threads:
        until = time.monotonic() + WATCHED_SECONDS
        failures = [threads.submit(last_failure, proxy, key, until) for proxy, key in writers]
        fault.cause(site, end)
        last = max(each.result() for each in failures)
    return "did not recover" if last > until - 2 else f"{max(last - ends[0], 0):.1f}"


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    os.environ["ETCD_QUOTA_BACKEND_BYTES"] = "32000000"  # so that it is soon full
    print("| What dies | Fleet | If it crashes, s | If it falls silent, s |\n|---|---|---|---|")
    for fault, is_fleet in itertools.product(FAULTS, (True, False)):
        if fault.needs_fleet and not is_fleet:
            continue
        cells = [fault.name, "yes" if is_fleet else "no"]
        for is_silent in (False, True):
            with Rig(args) as rig:
                cells.append(measure(Site(rig, 3, is_fleet, fault.servers, replicas=fault.replicas), fault, is_silent))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
