"""The scripted races, and the first seeds of the simulation. `make simulate` runs many more."""

import subprocess

import pytest

RACES = [
    "routes-change-while-a-write-waits",
    "ring-changes-in-mid-copy",
    "item-outlives-a-copy-cut-short",
    "pool-is-removed-in-a-hand-over",
    "reload-is-queued-behind-another",
    "name-goes-a-b-c-a",
    "late-write-meets-a-successor",
    "late-increment-meets-a-new-place",
    "slab-moves-in-a-second-outage",
    "last-replica-fails-after-its-answer",
    "slab-move-renumbers-a-reservation",
    "late-write-outlives-a-restart",
    "key-moves-back-during-a-delete",
    "commands-pass-a-bulky-reply",
    "write-follows-a-hedged-read",
    "delete-crosses-a-copy",
    "flush-crosses-a-copy",
    "set-crosses-a-copy",
    "fleet-one-member-ends-its-warm-up-first",
    "fleet-key-moves-back-during-a-delete",
    "fleet-one-member-ejects-first",
    "fleet-member-dies-with-its-journal",
    "fleet-delete-crosses-a-copy",
    "fleet-adds-meet-at-two-places",
    "fleet-add-meets-a-reservation",
    "fleet-flush-crosses-a-copy",
    "fleet-set-crosses-a-copy",
    "fleet-two-writes-cross-at-the-end-of-a-warm-up",
    "fleet-ring-changes-in-mid-copy",
    "fleet-write-outlasts-a-warm-up",
    "fleet-increment-meets-an-add",
    "fleet-increment-is-late-at-a-later-place",
    "fleet-replace-is-overtaken-at-a-later-place",
    "fleet-reservations-outlast-the-looks",
    "fleet-late-append-lifts-a-leftover",
    "fleet-late-set-meets-a-return",
    "fleet-late-write-outlives-its-member",
    "fleet-late-shadow-meets-clients",
    "fleet-source-is-added-as-its-warm-up-ends",
    "fleet-member-leaves-during-a-drain",
    "fleet-home-in-service-is-displaced",
    "fleet-member-is-expelled-unawares",
    "fleet-commands-pass-a-bulky-reply",
    "fleet-write-follows-a-hedged-read",
]

# Only scripts hold a connection or are sure to need a rescue, and the proxy need not refuse anything.
OPTIONAL_EVENTS = {"holds", "rescued_reads", "busy_errors", "too_old_errors"}
FLEET_EVENTS = {"fleet_views", "elections", "expulsions", "lapsed_leases", "store_outages", "member_cuts",
                "cut_off_errors"}


@pytest.fixture
def simulate(pytestconfig):
    def run(*arguments):
        result = subprocess.run([pytestconfig.getoption("build") / "simulate", *map(str, arguments)],
                                capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.split()
    return run


def coverage_in(fields):
    return {name: int(number) for name, number in (field.split("=") for field in fields)}


def test_the_promise_holds_under_random_faults(simulate, pytestconfig):
    coverage = coverage_in(simulate(0, 150 if pytestconfig.getoption("sanitized") else 1000, "--keep-going"))
    assert {event for event, count in coverage.items() if count == 0} <= OPTIONAL_EVENTS | FLEET_EVENTS


def test_the_promise_holds_in_a_fleet(simulate, pytestconfig):
    coverage = coverage_in(simulate(0, 50 if pytestconfig.getoption("sanitized") else 500, "--fleet", "--keep-going"))
    assert all(coverage[event] for event in FLEET_EVENTS | {"hits", "copies", "strict_lock_contests", "proxy_crashes"})
    assert all(coverage[event] for event in ["shared_reads", "hedged_reads", "near_hits", "spares_in_use"])


@pytest.mark.parametrize("race", RACES)
def test_a_rare_race_that_no_test_on_sockets_can_time(simulate, pytestconfig, race):
    """A sanitizer makes the takes five times slower, and the races of copies and of fleets have the most."""
    is_thinned = pytestconfig.getoption("sanitized") and ("copy" in race or "fleet" in race)
    coverage = coverage_in(simulate(race, f"--every={7 if is_thinned else 1}"))
    assert coverage["holds"] + coverage["name_moves"] + coverage["renumbered_by_slab_move"] > 0
    assert coverage["rescued_reads"] > 0 or "bulky" not in race


def test_every_race_is_played(simulate):
    assert simulate("--races") == RACES


def test_a_seed_replays_in_any_process(simulate):
    assert simulate(7, 6, "--stable") == simulate(7, 6, "--stable", "--jobs=3")
