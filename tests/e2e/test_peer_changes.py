"""Proxies in no fleet, through planned changes that reach them one after another."""

import pytest
from harness.peers import NOT_STORED, STORED, BriefLoad, Peers, store
from harness.pool import NEW, OLD
from harness.servers import named
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(60)]


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_server_added_by_reloads_costs_no_hit_lock_or_increment(lab, replicas):
    peers, added = Peers(lab, count=3, replicas=replicas, timeout="5s"), lab.memcached()
    with BriefLoad(peers.proxies) as load:
        for proxy in peers.proxies:
            proxy.reload(backends=named([*peers.relays, added]))
            load.go_on()
    load.assert_flawless()
    assert lab.connect(added).get_all(load.keys)


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_server_added_by_restarts_costs_no_hit_lock_or_increment(lab, replicas):
    """As in Kubernetes: a new proxy joins the traffic, and an old one leaves it and stops."""
    peers, added = Peers(lab, count=3, replicas=replicas, timeout="5s"), lab.memcached()
    with BriefLoad(peers.proxies) as load:
        for number, old in enumerate(peers.proxies):
            load.proxies[number] = lab.proxy([*peers.relays, added], **peers.settings)
            load.go_on()
            old.close()
            load.go_on()
    load.assert_flawless()
    assert lab.connect(added).get_all(load.keys)


def test_a_change_that_is_rolled_back_by_restarts_brings_back_no_old_value(lab):
    peers, added = Peers(lab), lab.memcached()
    for servers, value in [([*peers.relays, added], OLD), (peers.relays, NEW), ([*peers.relays, added], b"300")]:
        store(peers.clients[0], KEYS, value)
        for number in range(2):
            peers.restart(number, backends=named(servers))
            assert peers.values(KEYS) <= {value}
        peers.wait_until_agreed()


def test_a_drain_at_one_holds_for_all_and_for_those_that_come_later(lab):
    peers = Peers(lab)
    keys = peers.keys_of("b0")
    peers.cache(keys, OLD)
    peers.proxies[0].drain("b0")
    peers.wait_for("b0", "drained")
    peers.restart(0)
    peers.wait_for("b0", "drained")
    assert peers.all_hit(keys, OLD)
    store(peers.clients[0], keys, NEW)
    peers.proxies[1].drain("b0", "undrain")
    peers.wait_for("b0", "up")
    assert peers.all_hit(keys, NEW)


@pytest.mark.parametrize("is_one_away", [False, True], ids=["all up", "one away"])
def test_flush_all_through_one_empties_the_cache_for_all(lab, is_one_away):
    peers = Peers(lab)
    peers.cache(KEYS, OLD)
    if is_one_away:
        peers.relays[0].cut()
        peers.wait_for("b0", "down")
        peers.wait_until_agreed()
    assert peers.clients[0].ask("flush_all") == b"OK\r\n"
    assert peers.values(KEYS) == set()
    peers.restart(0, crashes=True)
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    assert peers.values(KEYS) == set()
    peers.cache(KEYS, NEW)


def test_a_value_deleted_by_one_with_the_old_file_is_not_left_at_the_new_owner(lab):
    peers = Peers(lab, servers=1)
    (early, late), backends = peers.proxies, named([*peers.relays, lab.memcached()])
    peers.cache(KEYS, OLD)
    early.reload(backends=backends)
    peers.clients[0].get_all(KEYS)
    peers.clients[1].expect("".join(f"delete {key}\r\n" for key in KEYS), "DELETED\r\n" * len(KEYS))
    late.reload(backends=backends)
    assert peers.values(KEYS) == set()


@pytest.mark.parametrize("change", ["added", "added with items", "moved", "removed", "ejected"])
def test_a_lock_is_not_won_twice_while_one_has_made_a_change_and_the_other_has_not(lab, change):
    peers = Peers(lab, servers=3 if change in ("removed", "ejected") else 2, timeout="300ms")
    (early, late), relays, new = peers.proxies, peers.relays, lab.memcached()
    after = {"moved": [relays[0], new], "removed": relays[:2]}.get(change, [*relays, new])
    if change == "added with items":
        lab.connect(new).set_all(dict.fromkeys(KEYS, OLD))

    def make_change(proxy):
        if change != "ejected":
            return proxy.reload(backends=named(after))
        relays[2].cut_from(proxy)
        proxy.wait_for("b2", "down")

    def take_locks(client, value):
        client.send(b"".join(b"add %s 0 0 3\r\n%s\r\n" % (key.encode(), value) for key in KEYS))
        return {key: client.line() for key in KEYS}

    make_change(early)
    won = [key for key, reply in take_locks(peers.clients[0], NEW).items() if reply == STORED]
    assert won and STORED not in map(take_locks(peers.clients[1], b"300").get, won)
    make_change(late)
    peers.wait_until_agreed()
    wait_until(lambda: peers.all_hit(won, NEW), "the locks to be held still")
    assert set(map(take_locks(peers.clients[1], b"300").get, won)) == {NOT_STORED}
