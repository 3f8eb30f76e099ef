#!/usr/bin/env python3
"""Count what a fleet asks of a real kube-apiserver, by its audit log. The members have the default settings."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

from api_server import ApiServer
from rig import ALL_CORES, Ketamux, Rig, argument_parser, free_port, wait_until

LEASE_SECONDS = 15
VERBS = ["patch leases", "get configmaps", "list leases", "watch configmaps", "create configmaps", "update configmaps",
         "delete leases"]


def requests_during(api: ApiServer, work: Callable[[], object]) -> tuple[Counter[str], float]:
    """By verb, and the seconds that it took."""
    before, start = len(api.audit()), time.monotonic()
    work()
    seconds = time.monotonic() - start
    counts = Counter(f"{event['verb']} {event['objectRef']['resource']}" for event in api.audit()[before:]
                     if event["stage"] == "RequestReceived")
    if not counts.keys() <= set(VERBS):
        raise SystemExit(f"a request of an unknown kind: {counts}")
    return counts, seconds


def print_row(title: str, figures: list[float], digits: int) -> None:
    print(f"| {title} | " + " | ".join(f"{each:.{digits}f}" for each in [*figures, sum(figures)]) + " |", flush=True)


def change_layout(members: list[Ketamux], ports: list[int]) -> None:
    for member in members:
        member.reload(ports)
    for member in members:
        wait_until(lambda: not member.stats()["fleet_file_is_behind"], "the layout")
    time.sleep(LEASE_SECONDS)  # for the last reports and counts of votes


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--members", type=int, default=30, help="the size of the fleet")
    parser.add_argument("--leases", type=int, default=4, help="for how many to watch it at rest")
    args = parser.parse_args()
    with Rig(args) as rig:
        api = rig.enter_context(closing(ApiServer(rig.folder, free_port(), rig.etcd(ALL_CORES).port)))
        ports = [rig.memcached(cores=ALL_CORES).port for _ in range(4)]
        fleet = {"kubernetes": api.new_namespace()}
        members = [rig.ketamux(ports[:3], cores=ALL_CORES, fleet=fleet) for _ in range(args.members)]
        for member in members:
            wait_until(lambda: member.stats()["fleet_has_lease"], "a member to join")
        time.sleep(LEASE_SECONDS / 3)

        print(f"| {args.members} members | {' | '.join(VERBS)} | All |\n|---|{'---|' * (len(VERBS) + 1)}")
        counts, seconds = requests_during(api, lambda: time.sleep(args.leases * LEASE_SECONDS))
        print_row("At rest, each second", [counts[verb] / seconds for verb in VERBS], 1)
        counts, seconds = requests_during(api, lambda: change_layout(members, ports))
        print_row(f"A change of layout: all in the {seconds:.0f} s from the first reload",
                  [counts[verb] for verb in VERBS], 0)
        statuses = Counter(event["responseStatus"]["code"] for event in api.audit() if "responseStatus" in event)
        print(f"\nAll replies, by status: {dict(sorted(statuses.items()))}")


if __name__ == "__main__":
    main()
