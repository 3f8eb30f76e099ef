"""Backends that own no keys, and take those of backends that are down."""

import pytest
from harness.fleet import Fleet
from harness.modes import FLEET, NEAR_CACHE, PEER, PLAIN, REPLICAS, THREADS, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import named

KEYS = [f"key:{i}" for i in range(400)]


def last_is_spare(relays):
    *others, last = named(relays)
    return [*others, last | {"spare": True}]


def pool_with_spare(lab, **settings):
    pool = Pool(lab, count=4, **settings)
    pool.proxy.reload(backends=last_is_spare(pool.relays))
    pool.store(KEYS, OLD)
    return pool


@only_in(PLAIN, THREADS, REPLICAS, PEER, FLEET, NEAR_CACHE)
@pytest.mark.parametrize("on_failure", ["rehash", "fail"])
def test_a_spare_alone_takes_the_lost_keys_and_none_comes_back_stale(lab, mode, on_failure):
    pool = pool_with_spare(lab, mode=mode, on_failure=on_failure)
    held = [set(pool.on_server(number, KEYS)) for number in range(4)]
    assert held[0] and not held[3]
    with pool.outage(0):
        pool.store(KEYS, NEW)
        assert pool.hits(KEYS) == len(KEYS)
        assert [set(pool.on_server(number, KEYS)) for number in (1, 2, 3)] == [held[1], held[2], held[0]]
    assert OLD not in pool.read(KEYS)
    pool.store(KEYS, b"300")
    with pool.outage(0):
        assert pool.read(KEYS) == {b"300"}


def test_with_no_spare_up_keys_are_rehashed(lab):
    pool = pool_with_spare(lab)
    with pool.outage(0):
        pool.store(KEYS, b"150")
        with pool.outage(3):
            pool.store(KEYS, NEW)
            assert len(pool.on_server(1, KEYS) | pool.on_server(2, KEYS)) == len(KEYS)
        assert pool.read(KEYS) == {NEW}
    assert pool.read(KEYS) == {NEW}


def test_a_spare_moves_no_key_and_shows_as_one(lab):
    servers = lab.servers(4)
    lab.connect(lab.proxy(servers[:3])).set_all(dict.fromkeys(KEYS, "1"))
    proxy = lab.proxy([], backends=last_is_spare(servers))
    assert len(lab.connect(proxy).get_all(KEYS)) == len(KEYS)
    assert [(bool(each["spare"]), each["share"] > 0) for each in proxy.backends().values()] == [
        (False, True)] * 3 + [(True, False)]


def test_the_members_of_a_fleet_agree_on_the_spare(lab):
    fleet = Fleet(lab, members=2, servers=3)
    fleet.roll_out(backends=last_is_spare(fleet.relays))
    writer, reader = map(lab.connect, fleet.members)
    writer.set_all(dict.fromkeys(KEYS, OLD))
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    writer.set_all(dict.fromkeys(KEYS, NEW))
    assert reader.get_all(KEYS) == dict.fromkeys(KEYS, NEW)
    assert lab.connect(fleet.servers[2]).get_all(KEYS)
    fleet.relays[0].mend()
    fleet.wait_for("b0", "up")
    assert set(reader.get_all(KEYS).values()) == {NEW}


def test_a_pool_of_spares_alone_is_refused(run, tmp_path):
    (tmp_path / "c.yml").write_text("backends: [{address: a, spare: true}]\n")
    result = run("check", "-c", "c.yml")
    assert result.returncode != 0 and "spare" in result.stderr
