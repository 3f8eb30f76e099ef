"""A few hundred seeds of the simulation. `make simulate` runs many more."""

import subprocess

import pytest


@pytest.fixture
def simulate(pytestconfig):
    def run(first, count):
        result = subprocess.run([pytestconfig.getoption("build") / "simulate", str(first), str(count)],
                                capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stdout + result.stderr
        return {name: int(number) for name, number in (field.split("=") for field in result.stdout.split())}
    return run


def test_the_promise_holds_under_random_faults(simulate, pytestconfig):
    coverage = simulate(0, 60 if pytestconfig.getoption("sanitized") else 300)
    assert min(coverage.values()) > 0


@pytest.mark.parametrize("seed", [16524, 31741], ids=["routes change while a write waits", "ring changes in mid-copy"])
def test_a_rare_race_that_no_test_on_sockets_can_time(simulate, seed):
    assert simulate(seed, 1)["reloads"] > 0


def test_a_seed_replays(simulate):
    assert simulate(7, 3) == simulate(7, 3)
