"""Older and newer releases of memcached, which read some commands differently."""

import base64
import struct

import pytest
from harness.binary import ask, count, packet, read_reply, store
from harness.dialect import TOO_OLD, Dialect
from harness.modes import PLAIN, REPLICAS, WARM_UP, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import named

V4, V5 = (1, 4, 39), (1, 5, 16)
V9, V12, V13, V40 = (1, 6, 9), (1, 6, 12), (1, 6, 13), (1, 6, 40)
ODD_KEY = base64.b64encode(b"a b\r\n").decode()
META_STEPS = [("ms k 1 MR\r\n1", "NS"), ("ms k 1 ME F7 T0 k Oo\r\n1", "HD kk Oo"), ("ms k 1 ME\r\n9", "NS"),
              ("ms k 1 MA\r\n2", "HD"), ("ms k 1 MP q\r\n3\r\nmn", "MN"), ("ms k 1 C99999\r\n9", "EX"),
              ("mg k", "HD"), ("ma k", "HD"), ("mg aw== b v f t", "VA 3 f7 t-1\r\n313"), ("md k", "HD"),
              ("mg k Oo k", "EN Oo kk"), ("ms k 1 C1\r\n9", "NF"), ("ms aw== 1 b\r\n4", "HD")]


@pytest.fixture
def pool_of(lab):
    """Makes a pool of one release. No test may leave it having misread a command."""
    dialects = []

    def make(release, count=2, **settings):
        dialects.extend(lab.keep(Dialect(server, release)) for server in lab.servers(count))
        return Pool(lab, servers=dialects, read_errors="error", **settings)

    yield make
    assert [line[:80] for dialect in dialects for line in dialect.misread] == []


def releases(*chosen):
    return pytest.mark.parametrize("release", chosen, ids=lambda release: "%d.%d.%d" % release)


@only_in(PLAIN, REPLICAS, WARM_UP)
def test_on_1_6_9_a_value_is_never_run_as_a_command(lab, pool_of, mode):
    pool = pool_of(V9, mode=mode)
    key, other = pool.fill(2)
    value = b"delete " + other.encode()
    stored = ask(lab.connect(pool.proxy), store("set", key.encode(), value))
    assert pool.on_server(0, [other]) == {other: OLD}
    assert stored.status == 0
    pool.writer.expect(b"ms meta %d\r\n%s\r\n" % (len(value), value), "HD\r\n")
    assert pool.reader.get_all([key, other, "meta"]) == {key: value, other: OLD, "meta": value}


@only_in(PLAIN, REPLICAS, WARM_UP)
def test_on_1_6_9_meta_commands_are_answered_as_by_later_releases(pool_of, mode):
    client = pool_of(V9, mode=mode).writer
    for command, reply in META_STEPS:
        client.expect(command + "\r\n", reply + "\r\n")
    token = client.ask("mg k c").split()[1][1:].decode()
    client.expect(f"ms k 1 C{token}\r\n5\r\n" * 2, "HD\r\nEX\r\n")
    assert client.ask("ms k 1 c\r\n6") in [b"HD\r\n", b"HD c0\r\n"]


def test_on_1_6_9_binary_commands_work(lab, pool_of):
    client = lab.connect(pool_of(V9).proxy)
    requests = [store("replace", b"k", b"1"), store("add", b"k", b"1"), store("add", b"k", b"9"),
                packet("append", b"k", b"2"), count("incr", b"k"), store("set", b"k", b"9", cas=1 << 60)]
    assert [ask(client, request).status for request in requests] == [1, 0, 2, 0, 0, 2]
    found = ask(client, packet("get", b"k"))
    assert found.value == b"13"
    assert ask(client, store("set", b"k", b"4", cas=found.cas)).status == 0
    assert [ask(client, packet("delete", b"k")).status for _ in range(2)] == [0, 1]


@only_in(PLAIN, REPLICAS, WARM_UP)
@releases(V4, V5)
def test_with_no_meta_commands_binary_clients_count_and_touch(lab, pool_of, release, mode):
    client = lab.connect(pool_of(release, mode=mode).proxy)
    steps = [(count("incr", b"n"), 1, None), (count("incr", b"n", 5, 70, 100), 0, 70), (count("incr", b"n", 5), 0, 75),
             (count("decr", b"n", 3, 9, 100), 0, 72), (count("decr", b"m", 1, 0, 0), 0, 0)]
    client.send(b"".join(request for request, _, _ in steps))
    for _, status, number in steps:
        reply = read_reply(client)
        assert reply.status == status and (status or reply.value == struct.pack("!Q", number))
    assert ask(client, store("set", b"k", b"v" * 100_000, flags=7)).status == 0
    assert ask(client, count("incr", b"k", 1, 0, 0)).status == 6
    soon, past = (packet("touch", b"k", extras=struct.pack("!I", time)) for time in (100, 40 * 24 * 3600))
    touched = ask(client, soon)
    assert (touched.status, touched.value) == (0, b"")
    assert release == V4 or (touched.extras, touched.cas) == (b"\0\0\0\7", ask(client, packet("get", b"k")).cas)
    assert [ask(client, each).status for each in (past, soon, packet("get", b"k"))] == [0, 1, 1]


def test_with_no_meta_commands_clients_that_create_a_counter_together_lose_no_step(lab, pool_of):
    proxy, keys = pool_of(V5, count=1).proxy, [b"n%d" % i for i in range(40)]
    clients = [lab.connect(proxy) for _ in range(4)]
    for client in clients:
        client.send(b"".join(count("incr", key, 1, 1, 0) for key in keys))
    for _ in keys:
        assert sorted(read_reply(client).value[-1] for client in clients) == [1, 2, 3, 4]


@only_in(PLAIN, REPLICAS)
def test_on_1_5_classic_commands_stand_in_for_meta_commands(pool_of, mode):
    client, large = pool_of(V5, mode=mode).writer, "v" * 300_000
    without_lifetime = [(command.replace(" f t", " f"), reply.replace(" t-1", "")) for command, reply in META_STEPS]
    for command, reply in [*without_lifetime,
                           (f"ms k {len(large)}\r\n{large}", "HD"), ("mg k s v k", f"VA 300000 s300000 kk\r\n{large}"),
                           ("mg k T9 s Oo", "HD s300000 Oo"), ("ma n N0 J7 v", "VA 1\r\n7"), ("ma n MD q\r\nmn", "MN"),
                           ("mg n v", "VA 1\r\n6")]:
        client.expect(command + "\r\n", reply + "\r\n")


@pytest.mark.parametrize("release, command, reply", [
    (V5, "mg k v t", TOO_OLD), (V5, "me k", TOO_OLD), (V5, "ma k T1", TOO_OLD), (V4, "mg k v T1", TOO_OLD),
    (V9, f"ms {ODD_KEY} 8 b\r\ndelete k", TOO_OLD), (V9, f"md {ODD_KEY} b", TOO_OLD), (V9, f"ma {ODD_KEY} b", TOO_OLD),
    (V9, f"mg {ODD_KEY} b v", "EN"), (V9, f"me {ODD_KEY} b", "EN"), (V9, "ms k 1 I C1\r\nx", TOO_OLD),
    (V9, "md k C1", TOO_OLD), (V12, "md k C1", TOO_OLD),
], ids=lambda value: str(value)[:12])
def test_what_a_release_cannot_do_is_refused_and_harms_nothing_else(pool_of, release, command, reply):
    pool = pool_of(release, count=1)
    pool.store(["k", "other"], OLD)
    assert pool.writer.ask(command) == reply.encode() + b"\r\n"
    assert pool.reader.get("other") == OLD
    assert pool.proxy.backends()["b0"]["connections"] <= 2


@releases(V9, V12)
def test_a_leftover_counter_is_absent_where_md_cannot_compare(lab, pool_of, release):
    pool = pool_of(release)
    with pool.outage(0):
        counter, *locks = keys = pool.fill(20)
    pool.store(keys, b"500")
    pool.lose(0)
    assert pool.writer.ask(f"incr {counter} 1") == b"NOT_FOUND\r\n"
    assert pool.winners([lab.connect(pool.proxy) for _ in range(4)], locks) == [1] * len(locks)
    assert pool.reader.get_all(keys) == dict.fromkeys(locks, NEW)


@releases(V9, V12)
def test_a_warm_up_copies_between_old_releases(pool_of, release):
    pool = pool_of(release, warm_up="1h")
    pool.proxy.reload(backends=named(pool.relays[:1]))
    keys = pool.fill(20)
    pool.proxy.reload(backends=named([None, pool.relays[1]]))
    assert pool.writer.ask(f"incr {keys[0]} 1") == b"101\r\n"
    assert pool.reader.get_all(keys) == pool.on_server(1, keys) == dict.fromkeys(keys, OLD) | {keys[0]: b"101"}


@releases(V9, V13)
@pytest.mark.parametrize("verb", ["gat", "gats"])
def test_a_long_gat_is_split_to_fit_the_line_of_an_old_release(pool_of, release, verb):
    pool = pool_of(release, count=1)
    keys = [f"{i:0100}" for i in range(60)]
    pool.store(keys, OLD)
    pool.reader.send(f"{verb} 0 {' '.join(keys)}\r\n")
    assert pool.reader.values() == ([(key, OLD) for key in keys], b"END\r\n")


@pytest.mark.parametrize("how", ["outage", "reload"])
def test_on_1_6_40_no_token_from_before_a_move_makes_a_changed_value_unchanged(pool_of, how):
    pool = pool_of(V40)
    key, = pool.fill(1)
    tokens = []
    for _ in range(300):
        pool.store([key], OLD)
        tokens.append(pool.writer.ask(f"mg {key} c").split()[1][1:].decode())
    assert pool.reader.ask(f"mg {key} v C{tokens[-1]}") == b"HD\r\n"

    pool.lose(0) if how == "outage" else pool.proxy.reload(backends=named([None, pool.relays[1]]))
    for _ in range(5):
        pool.store([key], NEW)
    with pool.servers[1].connect() as direct:
        assert direct.ask(f"mg {key} c").split()[1][1:].decode() in tokens, "the numbers were meant to collide"
    for token in tokens:
        assert pool.reader.ask(f"mg {key} v C{token}") == b"VA 3\r\n"
        assert pool.reader.line() == NEW + b"\r\n"
