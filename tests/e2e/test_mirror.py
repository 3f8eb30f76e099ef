"""A share of a pool's traffic, sent to another pool as well."""

import pytest
from harness.fleet import Fleet
from harness.memory import assert_within_limit
from harness.modes import PEER, PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.pool import NEW, OLD
from harness.servers import free_port, named
from harness.wire import Connection, wait_until

ITEMS = {f"key:{i}": OLD for i in range(1000)}


def mirrored_to(server, share=1, **settings):
    return {"mirror": {"pool": "next", "share": share},
            "pools": {"next": {"backends": [server.address], "replicas": 1} | settings}}


def figures_once_settled(proxy, pool="default"):
    def is_settled():
        figures = proxy.pool(pool)["mirror"]
        return figures["pairs"] + figures["errors"] == figures["requests"]
    wait_until(is_settled)
    return proxy.pool(pool)["mirror"]


@only_in(PLAIN, THREADS, REPLICAS, WARM_UP, PEER)
def test_a_share_of_the_keys_goes_to_the_mirror_too_and_its_replies_are_only_counted(lab, mode):
    mirror = lab.memcached()
    proxy = mode.start(lab, lab.servers(2), **mirrored_to(mirror, 0.25))
    client, direct = lab.connect(proxy), lab.connect(mirror)
    client.set_all(ITEMS)
    count = figures_once_settled(proxy)["requests"]
    first, second, *others = direct.get_all(ITEMS)
    assert 200 < count == len(others) + 2 < 300
    direct.ask(f"delete {first}")
    direct.set_all({second: NEW})
    assert client.get_all(ITEMS) == ITEMS
    figures = figures_once_settled(proxy)
    assert [figures[name] for name in ("hits", "misses", "main_hits", "main_misses")] == [count - 1, 1, count, 0]
    assert figures["latency_sum_seconds"] > 0 and figures["main_latency_sum_seconds"] > 0
    assert "ketamux_mirror_hits_total" in proxy.http("/metrics")[1]


@pytest.mark.parametrize("fault", ["freeze", "kill"])
def test_a_slow_or_dead_mirror_delays_and_fails_nobody(lab, sanitized, fault):
    mirror = lab.memcached()
    proxy = lab.proxy(lab.servers(1), limits={"memory": "32MiB"},
                      **mirrored_to(mirror, timeout="60s"))
    client = lab.connect(proxy)
    getattr(mirror, fault)()
    large = {f"large:{i}": b"x" * 100_000 for i in range(10)}
    for _ in range(100):
        client.set_all(large)
    assert client.get_all(large) == large
    assert proxy.pool()["mirror"]["dropped" if fault == "freeze" else "errors"] > 900
    assert proxy.http("/readyz")[0] == 200
    assert_within_limit(proxy, 32 << 20, sanitized)
    mirror.kill()


def test_a_mirror_ends_before_clients_get_its_servers_and_they_see_nothing_of_it(lab):
    main, mirror = lab.servers(2)
    proxy = lab.proxy([main], **mirrored_to(mirror))
    client = lab.connect(proxy)
    client.set_all(ITEMS)
    proxy.edit(mirror=None, pools={}, backends=named([mirror]))
    status, text = proxy.http("/reload", "POST")
    assert status != 200 and "is still a mirror" in text
    proxy.reload(backends=named([main]))
    client.set_all(dict.fromkeys(ITEMS, NEW))
    proxy.reload(backends=named([mirror]))
    assert OLD not in client.get_all(ITEMS).values()


@pytest.mark.parametrize("name", ["next", "default"])
def test_a_mirrors_items_may_be_out_of_date_and_so_are_not_copied(lab, name):
    """The pool named default has a route, though no listener leads to it."""
    main, old, new = lab.servers(3)
    port = free_port()
    pools = {"main": {"listen": f"127.0.0.1:{port}", "backends": named([main]), "mirror": {"pool": name}},
             name: {"backends": [old.address]}}
    proxy = lab.proxy([], listen=[], pools=pools)
    client = lab.keep(Connection(port))
    client.set_all(ITEMS)
    figures_once_settled(proxy, "main")
    pools[name]["backends"] = [new.address]
    proxy.reload(pools=pools)
    wait_until(lambda: not proxy.pool(name)["is_settling"])
    assert client.get_all(ITEMS) == ITEMS
    assert figures_once_settled(proxy, "main")["hits"] == len(ITEMS)
    assert lab.connect(new).get_all(ITEMS) == {}


def test_in_a_fleet_clients_see_nothing_of_a_mirror_that_every_member_has_ended(lab):
    mirror = lab.memcached()
    fleet = Fleet(lab, servers=1, lease="1s", **mirrored_to(mirror))
    client, direct = lab.connect(fleet.members[0]), lab.connect(mirror)
    client.set_all(ITEMS)
    wait_until(lambda: direct.get_all(ITEMS) == ITEMS)
    fleet.roll_out(mirror=None)
    client.set_all(dict.fromkeys(ITEMS, NEW))
    fleet.roll_out(routes=[{"prefix": "key:", "pool": "next"}])
    assert client.get_all(ITEMS) == {}


@pytest.mark.parametrize("mirror, cause", [
    ("{pool: default}", "its own mirror"), ("{pool: nxt}", "no pool is named"), ("{share: 0.5}", "no 'pool'"),
    ("{pool: next, share: 10}", "share"), ("{pool: same}", "in both pools"),
])
def test_a_wrong_mirror_is_refused_with_its_cause(run, tmp_path, mirror, cause):
    (tmp_path / "c.yml").write_text(
        f"backends: [a]\nmirror: {mirror}\npools: {{next: {{backends: [b]}}, same: {{backends: [a]}}}}\n")
    result = run("check", "-c", "c.yml")
    assert result.returncode != 0 and cause in result.stderr
