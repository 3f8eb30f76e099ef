#!/usr/bin/env python3
"""Measure the copier while one memcached is replaced: its speed, what it costs clients, and the proxy's memory.

Every item has 200 bytes and is idle. After each move the new server must have them all.
"""

import argparse
import time
from statistics import median

from paced import PacedReader, store
from rig import Ketamux, Rig, Server, argument_parser

VALUE = b"x" * 200
BUSY_KEYS = [b"busy:%d" % number for number in range(1000)]
READS_PER_SECOND = 5000


def fill(server: Server, count: int) -> None:
    with server.connect() as client:
        for first in range(0, count, 10_000):
            client.sendall(b"".join(b"set session:%d 0 86400 200 noreply\r\n%s\r\n" % (number, VALUE)
                                    for number in range(first, min(first + 10_000, count))))
        client.sendall(b"mn\r\n")
        client.recv(4)


def items_in(server: Server) -> int:
    with server.connect() as client, client.makefile("rb") as replies:
        client.sendall(b"stats\r\nquit\r\n")
        return next(int(line.split()[2]) for line in replies if line.startswith(b"STAT curr_items "))


def prepare(rig: Rig, count: int, rate: str | None) -> tuple[Ketamux, Server]:
    """A proxy over a full server, and the empty one that is to replace it."""
    old, new = (rig.memcached("-m", 100 + count // 2500) for _ in range(2))
    fill(old, count)
    return rig.ketamux([old.port], warm_up="1h", move_rate=rate), new


def wait_until_moved(proxy: Ketamux, new: Server, count: int) -> None:
    while proxy.pool()["is_moving"]:
        time.sleep(0.05)
    if items_in(new) < count:
        raise SystemExit(f"only {items_in(new)} of {count} items have moved")


def speed(args: argparse.Namespace, count: int) -> None:
    with Rig(args) as rig:
        proxy, new = prepare(rig, count, "unlimited")
        before, start = proxy.megabytes("VmHWM"), time.monotonic()
        proxy.reload([new.port])
        wait_until_moved(proxy, new, count)
        seconds = time.monotonic() - start
        print(f"{count:>10,} items: {seconds:.1f} s, {count / seconds:,.0f} a second; "
              f"the proxy's peak memory went from {before:.1f} to {proxy.megabytes('VmHWM'):.1f} MB", flush=True)


def waits(args: argparse.Namespace, count: int) -> None:
    """The usual p99 is taken before the move and after it, since the warm-up itself may cost something."""
    with Rig(args) as rig:
        proxy, new = prepare(rig, count, None)
        store(proxy, BUSY_KEYS, VALUE)
        reader = rig.enter_context(PacedReader(proxy, BUSY_KEYS, VALUE, READS_PER_SECOND))
        usual = [reader.run(1) for _ in range(4)]
        start, during = time.monotonic(), []
        proxy.reload([new.port])
        while proxy.pool()["is_moving"]:
            during.append(reader.run(1))
        seconds = time.monotonic() - start
        wait_until_moved(proxy, new, count)
        usual += [reader.run(1) for _ in range(4)]
        p99, p99_moving = (median(each.percentile(99) for each in runs) for runs in (usual, during))
        worst = max(each.percentile(99) for each in during)
        print(f"at the default rate, beside {READS_PER_SECOND:,} reads a second: {count / seconds:,.0f} items a "
              f"second, {sum(each.failed for each in during)} misses\n"
              f"  p99 of the median second: {p99_moving:.3f} ms, against {p99:.3f} ms: {p99_moving / p99:.2f} times; "
              f"of the worst second: {worst:.3f} ms")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[1_000_000, 10_000_000],
                        help="the sizes of the moves; ten million need 7 GB of memory")
    args = parser.parse_args()
    waits(args, args.items[0])  # first, so that no large move has just ended
    for count in args.items:
        speed(args, count)


if __name__ == "__main__":
    main()
