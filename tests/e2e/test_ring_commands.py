"""`ketamux ring` and `ketamux diff`."""

import json

import pytest


@pytest.fixture
def config(tmp_path):
    def write(name, count, **ring):
        (tmp_path / name).write_text(json.dumps({"backends": [f"cache-{i}" for i in range(count)], "ring": ring}))
        return name
    return write


def test_ring_shows_the_shares(run, tmp_path):
    (tmp_path / "c").write_text("backends: [a, {address: b, weight: 3}]\nring: {distribution: rendezvous}")
    assert run("ring", "-c", "c").stdout == f"a   25.00%  {'#' * 13}\nb   75.00%  {'#' * 40}\n"
    assert json.loads(run("ring", "-c", "c", "--json").stdout)["pools"]["default"]["backends"]["b"]["share"] == 0.75


@pytest.mark.parametrize("distribution, moved, exact", [("ketama", 1 / 11, True), ("rendezvous", 1 / 11, False),
                                                        ("modula", 10 / 11, True)])
def test_diff_agrees_with_where_keys_go(run, config, distribution, moved, exact):
    files = config("old", 10, distribution=distribution), config("new", 11, distribution=distribution)
    diff = json.loads(run("diff", *files, "--json").stdout)["pools"]["default"]
    assert (diff["moved"], diff["exact"]) == (pytest.approx(moved, abs=0.004), exact)
    assert ("(exact)" if exact else "(sampled with") in run("diff", *files).stdout
    keys = "\n".join(f"user:{i}" for i in range(100_000))
    before, after = (run("locate", "-c", file, stdin=keys).stdout.split()[1::3] for file in files)
    for move in diff["moves"][:3]:
        seen = sum(owners == (move["from"], move["to"]) for owners in zip(before, after))
        assert seen / 100_000 == pytest.approx(move["share"], rel=0.15)


def test_diff_of_equal_files(run, config):
    assert run("diff", config("old", 3), config("new", 3)).stdout == "0.00% of the keys move (exact)\n"
