#!/usr/bin/env python3
"""Show where a proxy's CPU time goes, and count its system calls, for each request. It needs perf, and so root.

On loopback a send also runs the receiver's side of TCP, and wakes the receiver. That is shown apart, as `delivery`.
"""

import argparse
import re
import subprocess
from collections import Counter
from pathlib import Path

from rig import Load, Rig, Server, argument_parser, binaries
from workloads import WORKLOADS

# A sample belongs to the first of these that has a function in its stack.
PARTS = {
    "delivery": r"net_rx_action",
    "send": r"sys_send|do_writev",
    "receive": r"sys_recv|sys_read",
    "wait": r"sys_epoll|nanosleep",
    "other kernel": r"kallsyms",
    "own code": r"",
}
FUNCTIONS_SHOWN = 25


def perf(*words: object) -> str:
    return subprocess.run(["perf", *map(str, words)], check=True, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT).stdout


def count_calls(rig: Rig, proxy: Server, load: Load) -> float:
    seconds: float = rig.args.seconds
    generator = rig.generator(proxy, load, seconds + 0.5).start()
    output = perf("stat", "-x,", "-e", "raw_syscalls:sys_enter", "-p", proxy.process.pid, "sleep", seconds)
    return int(output.split(",")[0]) / seconds / generator.finish().rate


def profile(rig: Rig, proxy: Server, load: Load, file: Path) -> list[float]:
    """The µs of each part, for each request. `file` gets the busiest functions."""
    data = rig.folder / "perf.data"
    generator = rig.generator(proxy, load, rig.args.seconds + 0.5).start()
    perf("record", "-g", "-e", "cpu-clock", "-o", data, "-p", proxy.process.pid, "sleep", rig.args.seconds)
    cpu_us = generator.finish().cpu_us
    stacks = perf("script", "-i", data, "-F", "ip,sym,dso").strip().split("\n\n")
    parts = Counter(next(part for part, pattern in PARTS.items() if re.search(pattern, stack)) for stack in stacks)
    functions = Counter(stack.strip().splitlines()[0].split(None, 1)[1] for stack in stacks if stack.strip())
    file.write_text("".join(f"{samples / len(stacks):6.1%} {name}\n"
                            for name, samples in functions.most_common(FUNCTIONS_SHOWN)))
    return [cpu_us * parts[part] / len(stacks) for part in PARTS]


def report(args: argparse.Namespace, count: int, workload: str) -> None:
    load, buffer_bytes = WORKLOADS[workload]
    with Rig(args) as rig:
        ports, _ = rig.memcached_on_ports(count)
        proxies = {"twemproxy": rig.twemproxy(ports, buffer_bytes)}
        proxies |= {each.name: rig.ketamux(ports, [each], cache_name=each.name) for each in binaries(args)}
        for name, proxy in proxies.items():
            times = profile(rig, proxy, load, args.build / f"bench/profile-{count}-{workload}-{name}.txt")
            cells = [f"{each:.2f}" for each in [sum(times), *times, count_calls(rig, proxy, load)]]
            print("|", " | ".join([str(count), workload, name, *cells]), "|", flush=True)


def main() -> None:
    parser = argument_parser(__doc__, compares_builds=True)
    parser.add_argument("--counts", nargs="+", type=int, default=[64, 4], help="of backends: %(default)s")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=["pipeline", "multiget", "fan-in"],
                        metavar="NAME")
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()

    heading = ["Backends", "Workload", "Subject", "CPU, µs", *PARTS, "System calls"]
    print("|", " | ".join(heading), "|\n" + "|---" * len(heading) + "|")
    for count in args.counts:
        for workload in args.workloads:
            report(args, count, workload)
    print(f"The busiest functions are in {args.build}/bench/profile-*.txt")


if __name__ == "__main__":
    main()
