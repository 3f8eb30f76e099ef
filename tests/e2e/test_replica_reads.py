"""Which replica a read asks: by zone, in turns for a hot key, and the next when one is late."""

import pytest
from harness.fleet import Fleet
from harness.modes import PEER, PLAIN, THREADS, TLS, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(200)]
ZONES = ["east", "west", "north"]
NEVER_EJECTED = {"timeout": "1h", "health": {"interval": "1h", "failures": 100000}}


def in_zones(backends):
    return [each | {"zone": zone} for each, zone in zip(named(backends), ZONES)]


def token_of(client):
    token = client.ask("gets k").split()[4].decode()
    assert client.line() + client.line() == OLD + b"\r\nEND\r\n"
    return token


def reads_at(servers, work):
    before = [server.stat("get_hits") for server in servers]
    work()
    return [server.stat("get_hits") - hits for server, hits in zip(servers, before)]


@pytest.mark.parametrize("in_fleet", [False, True])
def test_reads_stay_in_the_zone_while_its_copy_is_there(lab, in_fleet):
    relays = lab.relays(3)
    servers = [relay.server for relay in relays]
    fleet = {"fleet": lab.fleet_settings()} if in_fleet else {}
    proxy = lab.proxy([], backends=in_zones(relays), replicas=3, zone="West", hedge_after="off", **fleet)
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))

    def read():
        assert client.get_all(KEYS) == dict.fromkeys(KEYS, OLD)

    def stays_in_zone():
        east, west, north = reads_at(servers, read)
        return west >= len(KEYS) and east + north < 10  # the proxy's own looks count too

    assert stays_in_zone()
    relays[1].cut()
    read()
    proxy.wait_for("b1", "down")
    read()
    relays[1].mend()
    proxy.wait_for("b1", "up")
    wait_until(stays_in_zone, "the reads to come back")


def test_in_the_mcrouter_style_all_zones_get_reads_and_tokens_stay_valid(lab):
    servers = lab.servers(3)
    proxy = lab.proxy([], backends=in_zones(servers), ring={"style": "mcrouter"}, replicas=3, hedge_after="off")
    client = lab.connect(proxy)
    items = dict.fromkeys(KEYS, OLD)
    client.set_all(items | {"k": OLD})
    assert min(reads_at(servers, lambda: client.get_all(KEYS))) >= len(KEYS) // 3
    assert len({token_of(client) for _ in range(3)}) == 1
    servers[1].kill()
    assert client.get_all(KEYS) == items


def test_a_hot_key_takes_turns_and_a_cold_one_does_not(lab):
    servers = lab.servers(3)
    client = lab.connect(lab.proxy(servers, replicas=3, hedge_after="off"))
    client.set_all({"hot": OLD, "cold": OLD})
    assert sorted(reads_at(servers, lambda: [client.get("cold") for _ in range(9)]))[1] < 3
    assert min(reads_at(servers, lambda: [client.get("hot") for _ in range(1500)])) > 300
    assert len({client.ask("mg hot c v") + client.line() for _ in range(50)}) == 1


@pytest.mark.parametrize("zone", ZONES)
def test_a_token_from_the_nearest_copy_wins_once(lab, zone):
    proxy = lab.proxy([], backends=in_zones(lab.servers(3)), replicas=3, zone=zone)
    client = lab.connect(proxy)
    client.set_all({"k": OLD})
    token = token_of(client)
    client.expect(f"cas k 0 0 1 {token}\r\n1\r\n" * 2 + "get k\r\n", "STORED\r\nEXISTS\r\nVALUE k 0 1\r\n1\r\nEND\r\n")


def test_in_a_fleet_a_token_from_any_zone_wins_once(lab):
    fleet = Fleet(lab, members=0, replicas=3)
    clients = [lab.connect(fleet.join(backends=in_zones(fleet.relays), zone=zone)) for zone in ZONES]
    for first in range(3):
        clients[0].set_all({"k": OLD})
        tokens = [token_of(client) for client in clients]
        answers = [clients[i % 3].ask(f"cas k 0 0 1 {tokens[i % 3]}\r\n1") for i in range(first, first + 3)]
        assert answers == [b"STORED\r\n", b"EXISTS\r\n", b"EXISTS\r\n"]


@only_in(PLAIN, THREADS, PEER, TLS)
def test_a_frozen_copy_holds_up_neither_hits_nor_misses(lab, mode):
    """The timeout is an hour, so any read that waited for it would fail the test."""
    servers = lab.servers(2)
    proxy = mode.start(lab, servers, replicas=2, read_errors="error", hedge_after="auto", **NEVER_EJECTED)
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    servers[0].freeze()
    for key in KEYS:
        assert client.get_all([key, "absent:" + key]) == {key: OLD}
        client.expect(f"mg {key} v\r\n", b"VA 3\r\n%s\r\n" % OLD)
    assert 0 < proxy.backends()["b0"]["hedged_reads"] < 20, "it is to be avoided after the first"
    servers[0].thaw()
    wait_until(lambda: reads_at(servers, lambda: client.get_all(KEYS))[0] > 50, "its reads to come back")


def warming_up_the_last(lab, backends, hedge_after):
    """A proxy that has just added the last of the backends to the others, which hold KEYS; and its client."""
    proxy = lab.proxy(backends[:-1], replicas=2, hedge_after=hedge_after, move_rate="off", **NEVER_EJECTED)
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    proxy.reload(backends=named(backends))
    return proxy, client


def test_a_read_in_a_warm_up_is_hedged_too(lab):
    servers = lab.servers(3)
    _, client = warming_up_the_last(lab, servers, "auto")
    servers[2].freeze()
    assert [client.get(key) for key in KEYS] == [OLD] * len(KEYS)


def test_with_hedging_off_a_read_waits_for_its_copy(lab):
    pool = Pool(lab, count=2, replicas=2, hedge_after="off", **NEVER_EJECTED)
    key, = pool.fill(1)
    pool.relays[0].delay = 0.1
    assert reads_at(pool.servers, lambda: pool.reader.get(key)) == [1, 0]


def test_hedges_keep_to_their_budget(lab):
    pool = Pool(lab, count=2, mode=PLAIN, replicas=2, hedge_after="1ms", **NEVER_EJECTED)
    pool.store(KEYS, OLD)
    for relay in pool.relays:
        relay.delay = 0.02
    for _ in range(20):
        assert pool.hits(KEYS) == len(KEYS)
    hedges = sum(backend["hedged_reads"] for backend in pool.proxy.backends().values())
    assert 100 < hedges <= 32 + 20 * len(KEYS) // 20


def test_a_late_reply_reaches_nobody_and_a_later_write_does_not_overtake_the_read(lab):
    pool = Pool(lab, count=2, mode=PLAIN, replicas=2, hedge_after="auto", **NEVER_EJECTED)
    key, other = pool.fill(2)
    pool.relays[0].holds = lambda data: data.startswith(b"get key")
    pool.reader.send(f"get {key}\r\nset {key} 0 0 3\r\n{NEW.decode()}\r\nget {other} {key}\r\n")
    assert pool.reader.values()[0] == [(key, OLD)]
    pool.relays[0].release()
    assert pool.reader.line() == b"STORED\r\n"
    assert pool.reader.values()[0] == [(other, OLD), (key, NEW)]


def test_a_copy_that_is_only_a_little_late_is_waited_for_if_the_other_misses(lab):
    pool = Pool(lab, count=2, mode=PLAIN, replicas=2, hedge_after="1ms", **NEVER_EJECTED)
    keys = pool.fill(20)
    assert lab.connect(pool.servers[1]).ask("flush_all") == b"OK\r\n"
    pool.relays[0].delay = 0.01
    wait_until(lambda: pool.hits(keys) == len(keys) and pool.proxy.backends()["b0"]["hedged_reads"] > 0, "a hedged hit")


def test_a_new_owner_that_is_merely_late_still_gets_its_copy(lab):
    relays = lab.relays(3)
    proxy, client = warming_up_the_last(lab, relays, "1ms")
    relays[2].delay = 0.005
    keys = [key for key in KEYS[:60] if proxy.locate(key)["copies"][1:] == ["b2"]]
    assert {client.get(key) for key in keys} == {OLD}
    assert proxy.backends()["b2"]["copied_to"] > len(keys) / 2, "a busy machine may stall it for a few"
