#!/usr/bin/env python3
"""Measure ketamux beside its peers under load generators that others wrote: memcaslap, and memtier_benchmark if given.

The subjects take turns, and a gain is the median of the rounds' ratios, over the better peer. Values are 100 bytes,
and no read may miss. memcaslap counts each key of a multi-get as a request, and cannot pipeline.
"""

import json
import re
import subprocess
from collections.abc import Callable
from functools import partial

from gains import rows_of
from paced import store
from rig import OTHER_CORE, Figures, Rig, Server, argument_parser, wait_until
from workloads import UNIFORM

MEMTIER_KEYS = 4000


def run(rig: Rig, server: Server, backends: list[Server], *command: object) -> tuple[str, float]:
    """Its output, and the server's CPU in microseconds from the first read, which follows any filling of the cache."""
    earlier = backends[0].keys_read()
    file = rig.folder / "output"
    with file.open("wb") as log:
        process = subprocess.Popen(["taskset", "-c", str(OTHER_CORE), *map(str, command)], stdout=log, stderr=log)
    rig.callback(process.kill)
    wait_until(lambda: process.poll() is not None or backends[0].keys_read() > earlier, "the first read")
    before = server.cpu_seconds()
    status, output = process.wait(rig.args.seconds + 30), file.read_text(errors="replace")
    if status != 0 or "error" in output.lower():
        raise SystemExit(f"{command[0]} failed: {output[-1000:]}")
    return output, 1e6 * (server.cpu_seconds() - before)


def memcaslap(options: str, set_share: float, rig: Rig, server: Server, backends: list[Server]) -> Figures:
    file = rig.folder / "memcaslap.conf"
    file.write_text(f"key\n20 20 1\nvalue\n100 100 1\ncmd\n0 {set_share}\n1 {1 - set_share}\n")
    output, cpu_us = run(rig, server, backends, "memcaslap", f"--servers=127.0.0.1:{server.port}", "--threads=1",
                         "--verify=1", f"--cfg_cmd={file}", "--win_size=1k", f"--time={rig.args.seconds}s",
                         *options.split())
    counts = {name: int(count) for name, count in re.findall(r"(\w+): (\d+)", output)}
    if counts["get_misses"] or counts["verify_failed"]:
        raise SystemExit(f"memcaslap got wrong replies: {output}")
    # With no sets in the mix, those that it counts filled the cache.
    requests = counts["cmd_get"] + (counts["cmd_set"] if set_share else 0)
    return Figures(cpu_us / requests, counts["TPS"] * requests / counts["Ops"])


def memtier(options: str, set_share: float, rig: Rig, server: Server, backends: list[Server]) -> Figures:
    file, sets = rig.folder / "memtier.json", round(10 * set_share)
    store(server, [b"memtier-%d" % (number + 1) for number in range(MEMTIER_KEYS)], b"x" * 100)
    _, cpu_us = run(rig, server, backends, rig.args.memtier, "--server=127.0.0.1", f"--port={server.port}",
                    "--protocol=memcache_text", "--threads=1", "--data-size=100", "--key-minimum=1",
                    f"--key-maximum={MEMTIER_KEYS}", "--hide-histogram", "--distinct-client-seed",
                    # A multi-get has no more keys than the ratio has gets.
                    f"--ratio={sets}:{10 - sets if sets else 100}", f"--test-time={rig.args.seconds}",
                    f"--json-out-file={file}", *options.split())
    totals = json.loads(file.read_text())["ALL STATS"]["Totals"]
    if totals["Misses/sec"] > 0:
        raise SystemExit("a read of memtier_benchmark missed")
    return Figures(cpu_us / totals["Count"], totals["Ops/sec"])


# Each is named after the workload of compare.py that it is most like.
LOADS = [(memcaslap, "fan-in", "--concurrency=200"),
         (memcaslap, "multiget", "--concurrency=32 --division=100"),
         (memtier, "fan-in", "--clients=200"),
         (memtier, "pipeline", "--clients=32 --pipeline=32"),
         (memtier, "multiget", "--clients=32 --multi-key-get=100")]


def compare(rig: Rig, workload: str, measure: Callable[[Server, list[Server]], Figures]) -> dict[str, list[Figures]]:
    backends = [rig.memcached() for _ in range(4)]
    ports = [backend.port for backend in backends]
    subjects = {"twemproxy": rig.twemproxy(ports, UNIFORM[workload][1])}
    if rig.args.memcached_proxy:
        subjects["memcached-proxy"] = rig.memcached_proxy(ports)
    subjects["ketamux"] = rig.ketamux(ports)
    runs: dict[str, list[Figures]] = {name: [] for name in subjects}
    for _ in range(rig.args.rounds):
        for name, server in subjects.items():
            runs[name].append(measure(server, backends))
    return runs


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--memtier", metavar="PATH", help="a memtier_benchmark")
    parser.add_argument("--memcached-proxy", metavar="PATH", help="a memcached built with --enable-proxy, as a peer")
    parser.add_argument("--workloads", nargs="+", choices=sorted({name for _, name, _ in LOADS}))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1)
    args = parser.parse_args()
    print("| Generator | Workload | Subject | CPU, µs/request | Gain | Requests/s | Gain |")
    print("|---|---|---|---|---|---|---|")
    for generator, workload, options in LOADS:
        if (generator is memtier and not args.memtier) or (args.workloads and workload not in args.workloads):
            continue
        with Rig(args) as rig:
            set_share = UNIFORM[workload][0].set_percent / 100
            runs = compare(rig, workload, partial(generator, options, set_share, rig))
        for row in rows_of(generator.__name__, workload, runs):
            assert row.gains
            print(f"| {row.setup} | {workload} | {row.subject} | {row.figures.cpu_us:.2f} | {row.gains.cpu_us:.2f} "
                  f"| {row.figures.rate:,.0f} | {row.gains.rate:.2f} |", flush=True)


if __name__ == "__main__":
    main()
