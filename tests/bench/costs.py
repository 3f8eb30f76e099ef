#!/usr/bin/env python3
"""Count ketamux's instructions and allocations for each key, under callgrind. Noise does not touch these."""

import argparse
import re
import subprocess
from pathlib import Path

from rig import Load, Rig, accepts, addresses, argument_parser, binaries, wait_until
from workloads import UNIFORM, WORKLOADS

SECONDS = 2


def calls_to(function: str, profile: str) -> int:
    return sum(map(int, re.findall(rf"^cfn={function}\ncalls=(\d+)", profile, re.MULTILINE)))


def instructions_in(profile: str) -> int:
    return sum(map(int, re.findall(r"^totals: (\d+)", profile, re.MULTILINE)))


def profile_of(args: argparse.Namespace, binary: Path, load: Load) -> tuple[str, float]:
    """The worker's profile, and the number of keys that it covers."""
    with Rig(args) as rig:
        callgrind = ["valgrind", "--tool=callgrind", "--compress-strings=no", "--separate-threads=yes",
                     f"--callgrind-out-file={rig.folder}/profile", binary]
        fleet = {"etcd": addresses([rig.etcd().port]), "lease": "1m"} if args.fleet else None
        proxy = rig.ketamux(rig.four_memcached(), callgrind, timeout="20s", fleet=fleet, replicas=args.replicas)
        wait_until(lambda: accepts(proxy.admin_port) and proxy.stats().get("fleet_serving", True), "the proxy")
        rig.measure(proxy, load, SECONDS)  # fills the memory pools
        generator = rig.generator(proxy, load, SECONDS)
        subprocess.run(["callgrind_control", "--zero", str(proxy.process.pid)], capture_output=True, check=True)
        keys = generator.start().finish().requests * load.keys_per_get
        subprocess.run(["callgrind_control", "--dump", str(proxy.process.pid)], capture_output=True, check=True)
        # Each thread has a profile, and the worker is the busiest.
        profile = max((path.read_text() for path in rig.folder.glob("profile.1-*")), key=instructions_in)
    return profile, keys


def main() -> None:
    parser = argument_parser(__doc__, compares_builds=True)
    parser.add_argument("--fleet", action="store_true", help="as a member of a fleet")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(UNIFORM))
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="keep the worker's profile of the Nth build as DIR/WORKLOAD-N.callgrind")
    args = parser.parse_args()
    print("| Workload | Build | Instructions | Allocations |\n|---|---|---|---|")
    for name in args.workloads:
        for number, binary in enumerate(binaries(args), 1):
            profile, keys = profile_of(args, binary, WORKLOADS[name][0])
            if args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"{name}-{number}.callgrind").write_text(profile)
            instructions, allocations = instructions_in(profile) / keys, calls_to("malloc", profile) / keys
            print(f"| {name} | {binary} | {instructions:,.0f} | {allocations:.3f} |", flush=True)


if __name__ == "__main__":
    main()
