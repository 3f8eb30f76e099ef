#!/usr/bin/env python3
"""Measure ketamux at a usual size and at ten times that. Nothing should grow faster than the job."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from rig import OTHER_CORE, PROXY_CORE, Ketamux, Load, Rig, argument_parser, free_port, wait_until

Findings = Iterator[tuple[str, float]]
PIPELINE = Load(clients=32, depth=32)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return 1000 * (time.monotonic() - start)


def longest_wait_during(proxy: Ketamux, action: Callable[[], object]) -> tuple[float, float]:
    """The milliseconds that the action takes, and the most that a lone client waits meanwhile."""
    with ThreadPoolExecutor(1) as thread, proxy.connect() as client:
        def ask() -> None:
            client.sendall(b"get key\r\n")
            client.recv(100)

        ask()
        running, longest = thread.submit(milliseconds, action), 0.0
        while not running.done():
            longest = max(longest, milliseconds(ask))
        return running.result(), longest


def all_are_up(proxy: Ketamux) -> bool:
    """Parsing the JSON would hold up this script's other thread, whose waits are being measured."""
    stats = proxy.http("/stats")
    return b'"state": "down"' not in stats and b'"state": "recovering"' not in stats


def backends(rig: Rig, count: int) -> Findings:
    """backends"""
    ports = [free_port() for _ in range(count)]
    for first in range(0, count, 100):
        rig.memcached("-c", 4096, ports=ports[first:first + 100])
    last, extra = rig.memcached(), rig.memcached()
    start = time.monotonic()
    proxy = rig.ketamux([*ports, last.port], cores=f"{PROXY_CORE},{OTHER_CORE}")
    proxy.http("/readyz")
    yield "start, ms", 1000 * (time.monotonic() - start)
    yield "first /stats, ms", milliseconds(proxy.pool)
    yield "later /stats, ms", milliseconds(lambda: proxy.http("/stats"))
    yield "/metrics, ms", milliseconds(lambda: proxy.http("/metrics"))
    yield "resident, MB", proxy.megabytes()
    before = proxy.cpu_seconds()
    time.sleep(5)
    yield "probes, % of a core", 100 * (proxy.cpu_seconds() - before) / 5
    yield "pipelined CPU, µs/request", rig.measure(proxy, PIPELINE).cpu_us
    took, waited = longest_wait_during(proxy, lambda: proxy.reload([*ports, last.port, extra.port]))
    yield "adding one, ms", took
    yield "longest wait meanwhile, ms", waited
    last.stop()
    _, waited = longest_wait_during(proxy, lambda: wait_until(lambda: not all_are_up(proxy), "an ejection"))
    yield "longest wait during an ejection, ms", waited
    yield "most resident, MB", proxy.megabytes("VmHWM")


def notices(rig: Rig, count: int) -> Findings:
    """backends of two proxies at rest"""
    servers = [rig.memcached("-m", 16) for _ in range(count)]
    proxy, other = (rig.ketamux([server.port for server in servers]) for _ in range(2))
    wait_until(lambda: proxy.pool()["other_proxies"] == other.pool()["other_proxies"] == 1, "the proxies to meet")
    time.sleep(10)  # until the boards are read at their usual pace
    seconds = 15  # a round of notices comes every 12
    cpu_before, packets_before = proxy.cpu_seconds(), proxy.packets()
    time.sleep(seconds)
    yield "each, % of a core", 100 * (proxy.cpu_seconds() - cpu_before) / seconds
    yield "packets/s for each proxy and backend", (proxy.packets() - packets_before) / seconds / count / 2


def clients(rig: Rig, count: int) -> Findings:
    """active clients"""
    proxy = rig.ketamux(rig.four_memcached())
    generator = rig.generator(proxy, Load(clients=count), 3)
    yield "resident while idle, MB", proxy.megabytes()
    figures = generator.start().finish()
    yield "CPU, µs/request", figures.cpu_us
    yield "p99, ms", figures.p99_us / 1000
    yield "most resident, MB", proxy.megabytes("VmHWM")


def one_load(rig: Rig, load: Load) -> Findings:
    proxy = rig.ketamux(rig.four_memcached("-I", "16m"), limits={"value_size": "16MiB"})
    figures = rig.measure(proxy, load, 2)
    yield "CPU, ms/request", figures.cpu_us / 1000
    yield "most resident, MB", proxy.megabytes("VmHWM")


def keys(rig: Rig, count: int) -> Findings:
    """keys in one get"""
    return one_load(rig, Load(keys_per_get=count, set_percent=0))


def values(rig: Rig, count: int) -> Findings:
    """bytes in a value"""
    return one_load(rig, Load(clients=4, value_bytes=count, keyspace=8))


def journal(rig: Rig, count: int) -> Findings:
    """writes missed by a backend"""
    lost = rig.memcached()
    proxy = rig.ketamux([lost.port, rig.memcached().port])
    lost.stop()
    wait_until(lambda: not all_are_up(proxy), "an ejection")
    before = proxy.cpu_seconds()
    with proxy.connect() as client:
        for first in range(0, 2 * count, 1000):
            client.sendall(b"".join(b"delete scale:item:%09d noreply\r\n" % (first + i) for i in range(1000)))
        client.sendall(b"mn\r\n")
        client.recv(100)
    yield "CPU, µs/write", 1e6 * (proxy.cpu_seconds() - before) / (2 * count)
    yield "journal overflows", proxy.pool()["backends"][f"127.0.0.1:{lost.port}"]["journal_overflows"]
    rig.memcached(ports=[lost.port])
    took, waited = longest_wait_during(proxy, lambda: wait_until(lambda: all_are_up(proxy), "its return"))
    yield "its return, ms", took
    yield "longest wait meanwhile, ms", waited
    yield "most resident, MB", proxy.megabytes("VmHWM")


def threads(rig: Rig, count: int) -> Findings:
    """threads, each with 32 pipelining clients"""
    ports = [free_port() for _ in range(4)]
    rig.stub(ports)
    proxy = rig.ketamux(ports, cores=f"{PROXY_CORE},{OTHER_CORE}", threads=count)
    yield "CPU, µs/request", median(rig.measure(proxy, Load(clients=32 * count, depth=32)).cpu_us for _ in range(7))


CASES = {backends: (100, 1000), notices: (25, 256), clients: (1000, 10_000), keys: (10_000, 100_000),
         values: (10**6, 10**7), journal: (100_000, 1_000_000), threads: (1, 2)}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=[case.__name__ for case in CASES])
    args = parser.parse_args()
    print("| Size | Figure | Smaller | Larger |\n|---|---|---|---|")
    for case, sizes in CASES.items():
        if args.cases and case.__name__ not in args.cases:
            continue
        findings = []
        for size in sizes:
            with Rig(args) as rig:
                findings.append(dict(case(rig, size)))
        title = f"{sizes[0]:,} and {sizes[1]:,} {case.__doc__}"
        for name, small in findings[0].items():
            print(f"| {title} | {name} | {small:,.4g} | {findings[1][name]:,.4g} |", flush=True)
            title = ""


if __name__ == "__main__":
    main()
