"""The scripted races, and the first seeds of the simulation. `make simulate` runs many more."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

RACES = re.findall(r'{"([a-z-]+)", ', Path(__file__).with_name("races.cc").read_text())

# Only scripts hold a connection or are sure to need a rescue, the proxy need not refuse anything, and few runs renew.
OPTIONAL_EVENTS = {"holds", "rescued_reads", "busy_errors", "too_old_errors", "renewals"}
PEER_EVENTS = {"disputes", "disputed_errors"}
FLEET_EVENTS = PEER_EVENTS | {"fleet_views", "store_restores", "lapsed_leases", "store_outages", "member_cuts"}
COMMON_EVENTS = {"hits", "copies", "strict_lock_contests", "proxy_crashes", "shared_reads", "hedged_reads", "near_hits",
                 "spares_in_use", "whole_moves", "takeovers", "failed_takeovers"}
MOST_SEEDS = 1000

# A race shows that it took place by the command that it held. These hold none, and show it by another event.
EVENTS_OF_RACES_WITHOUT_HOLDS = {
    "counter-runs-out": "restarts",
    "flush-outlasts-its-client": "ejections",
    "member-starts-with-other-routes": "cas_wins",
    "member-starts-with-the-next-route": "reloads",
    "name-goes-a-b-c-a": "name_moves",
    "outage-follows-an-added-server": "restarts",
    "peers-floor-follows-a-slab-move": "renumbered_by_slab_move",
    "peers-tokens-outlast-a-change-of-twin-pools": "cas_wins",
    "primary-at-once": "restarts",
    "primary-restarts-in-half-a-fleet": "restarts",
    "rings-are-folded-in-an-outage": "ejections",
    "slab-moves-in-a-second-outage": "renumbered_by_slab_move",
    "slab-moves-under-a-floor": "renumbered_by_slab_move",
    "stand-in-is-down-when-the-home-is-drained": "ejections",
    "tokens-of-two-servers-meet": "cas_losses",
    "warm-ups-end-over-a-full-past": "reloads",
}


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


def play_until_covered(simulate, least_seeds, is_expected, *flags):
    """Which seeds hold a rare event changes with every change to the proxy, so seeds are added until all were seen."""
    coverage = Counter(coverage_in(simulate(0, least_seeds, "--keep-going", *flags)))
    while missing := [event for event, count in coverage.items() if count == 0 and is_expected(event)]:
        assert coverage["runs"] < MOST_SEEDS, f"no seed led to {missing}"
        coverage.update(coverage_in(simulate(coverage["runs"], 25, "--keep-going", *flags)))
    return coverage


def test_the_promise_holds_under_random_faults(simulate, pytestconfig):
    seeds = 100 if pytestconfig.getoption("sanitized") else 500
    coverage = play_until_covered(simulate, seeds, lambda event: event not in OPTIONAL_EVENTS | FLEET_EVENTS)
    assert coverage["runs"] >= seeds


@pytest.mark.parametrize("flag, events", [("--fleet", FLEET_EVENTS), ("--peers", PEER_EVENTS)], ids=["fleet", "peers"])
def test_the_promise_holds_among_several_proxies(simulate, pytestconfig, flag, events):
    seeds = 50 if pytestconfig.getoption("sanitized") else 250
    expected = events | COMMON_EVENTS
    coverage = play_until_covered(simulate, seeds, expected.__contains__, flag)
    assert expected <= coverage.keys()


@pytest.mark.parametrize("flags", [[], ["--peers"], ["--fleet"]], ids=["lone", "peers", "fleet"])
def test_the_promise_holds_in_pools_with_a_long_past(simulate, flags):
    assert coverage_in(simulate(0, 200, "--every=10", "--no=old-dialects", *flags))["renewals"]


@pytest.mark.parametrize("flag", ["--peers", "--fleet"])
def test_the_promise_holds_with_two_pools_over_the_same_servers(simulate, pytestconfig, flag):
    seeds = 15 if pytestconfig.getoption("sanitized") else 60
    assert coverage_in(simulate(0, seeds, "--twins", flag))["cas_wins"]


@pytest.mark.parametrize("flags", [[], ["--peers"], ["--fleet"]], ids=["lone", "peers", "fleet"])
def test_the_promise_holds_beside_a_backend_that_stays_drained(simulate, pytestconfig, flags):
    seeds = 10 if pytestconfig.getoption("sanitized") else 40
    assert coverage_in(simulate(0, seeds, "--drained", *flags))["ejections"]


@pytest.mark.parametrize("race", RACES)
def test_a_rare_race_that_no_test_on_sockets_can_time(simulate, pytestconfig, race):
    """A sanitizer makes the takes five times slower, and the races of copies and of fleets have the most."""
    is_thinned = pytestconfig.getoption("sanitized") and ("copy" in race or "fleet" in race)
    coverage = coverage_in(simulate(race, f"--every={7 if is_thinned else 1}"))
    assert coverage[EVENTS_OF_RACES_WITHOUT_HOLDS.get(race.removeprefix("fleet-"), "holds")] > 0
    assert coverage["rescued_reads"] > 0 or "bulky" not in race
    if race.startswith("fleet") and not is_thinned:
        assert coverage_in(simulate(race, "--peers", "--every=5"))["runs"]


SEEDS_OF_MENDED_RACES = {
    "a floor after a takeover matches an earlier cleared key": "10423036 1",
    "the same among peers": "10449907 1 --peers",
    "the copier lists keys while a peer's writes still leave the follower out": "10430059 1 --peers",
    "a ring that is dropped lives on through those who went on from it": "10452586 1 --peers",
    "a write at a promoted follower is confirmed after a peer has come": "10452281 1 --fleet",
    "a second crash loses the debts of the first": "10522576 1",
    "a follower that is not filled yet says that a touched item is absent": "10498789 1",
    "a follower leads while the view that ranks a restart waits for a slow board": "12374323 1",
    "a flush whose client has left waits for a server that has none of the keys": "12351335 1 --peers",
    "a proxy that starts serves by a ring that a running one has just overtaken": "12360972 1 --peers --pace=8",
    "a drained server swaps names, and its rings push out the first warm-up": "12510277 1 --fleet",
}


@pytest.mark.parametrize("run", SEEDS_OF_MENDED_RACES.values(), ids=SEEDS_OF_MENDED_RACES)
def test_a_seed_that_once_failed(simulate, run):
    """Each hits its race only as long as the random draws stay as they are."""
    assert coverage_in(simulate(*run.split()))["runs"] == 1


def test_every_race_is_played(simulate):
    assert simulate("--races") == RACES


def test_a_seed_replays_in_any_process(simulate):
    assert simulate(7, 6, "--stable") == simulate(7, 6, "--stable", "--jobs=3")
