"""Keys that move keep their items. Most of these turn the copier off, so that only reads and writes copy."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.binary import ask, count, packet
from harness.dialect import TOO_OLD
from harness.load import Load
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(300)]


@pytest.fixture
def pool(lab):
    return Pool(lab, count=2, warm_up="1h", move_rate="off")


def move_all(lab, pool):
    """Replaces both backends, and returns the one that has all keys now."""
    server = lab.memcached()
    pool.proxy.reload(backends=named([None, None, server]))
    return server


def test_a_pool_doubles_under_load_and_every_key_hits(lab):
    servers = lab.servers(4)
    proxy = lab.proxy(servers[:2], threads=2)
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    with Load(proxy, keys=200) as load:
        load.go_on(25)
        proxy.reload(backends=named(servers))
        assert len(client.get_all(KEYS)) == len(KEYS)
        load.go_on(25)
    assert sum(load.misses) == 0
    assert 0 < proxy.pool()["warm_up_seconds_left"] <= 300
    assert proxy.backends()["b2"]["copied_to"] > 0 and proxy.backends()["b0"]["copied_from"] > 0


AS_IF_THERE = [
    ("get {}", "VALUE {} 0 3\r\n100\r\nEND", OLD), ("gat 0 {}", "VALUE {} 0 3\r\n100\r\nEND", OLD),
    ("mg {} v s Oo", "VA 3 s3 Oo\r\n100", OLD), ("mg {} N0 s", "HD s3", OLD), ("touch {} -1", "TOUCHED", None),
    ("add {} 0 0 1\r\n2", "NOT_STORED", OLD), ("replace {} 0 0 1\r\n2", "STORED", b"2"),
    ("append {} 0 0 1\r\n2", "STORED", b"1002"), ("prepend {} 0 0 1\r\n2", "STORED", b"2100"),
    ("incr {} 1", "101", b"101"), ("ma {} N0 J7 v", "VA 3\r\n101", b"101"), ("delete {}", "DELETED", None),
    ("md {}", "HD", None), ("ms {} 1 ME\r\n2", "NS", OLD), ("cas {} 0 0 1 99999\r\n2", "EXISTS", OLD),
    ("set {} 0 -1 1\r\n2", "STORED", None),
]


def test_every_command_finds_the_item_there(lab, pool):
    pool.store(KEYS, OLD)
    move_all(lab, pool)
    for (command, reply, left), key in zip(AS_IF_THERE, KEYS):
        pool.writer.expect(command.format(key) + "\r\nmn\r\n", reply.format(key) + "\r\nMN\r\n")
        assert pool.reader.get(key) == left, command
    binary = lab.connect(pool.proxy)
    assert ask(binary, packet("get", b"key:100")).value == OLD
    assert ask(binary, count("decr", b"key:101", expiry=0)).value[-1] == 99


def test_a_copy_keeps_its_flags_and_lifetime(lab, pool):
    pool.writer.expect("ms brief 1 F7 T1000\r\n1\r\nms lasting 1 F4294967295\r\n2\r\n", "HD\r\n" * 2)
    direct = lab.connect(move_all(lab, pool))
    assert pool.hits(["brief", "lasting"]) == 2
    assert direct.ask("mg lasting f t").split()[1:] == [b"f4294967295", b"t-1"]
    _, flags, lifetime = direct.ask("mg brief f t").split()
    assert flags == b"f7" and 980 < int(lifetime[1:]) <= 1000


def test_a_key_that_is_not_text_is_copied_too(lab, pool, version):
    key = base64.b64encode(b"a \r\n").decode()
    if version < (1, 6, 10):
        move_all(lab, pool)
        pool.writer.expect(f"ms {key} 1 b\r\n3\r\nmg {key} b v\r\n", TOO_OLD + "\r\nEN\r\n")
        return
    pool.writer.expect(f"ms {key} 1 b\r\n3\r\n", "HD\r\n")
    direct = lab.connect(move_all(lab, pool))
    for client in (pool.reader, direct):
        client.expect(f"mg {key} b v\r\n", "VA 1\r\n3\r\n")


def test_the_old_owner_keeps_its_items_and_takes_every_write(lab, pool):
    read, written, counted, deleted = keys = pool.fill(4)
    direct = lab.connect(move_all(lab, pool))
    assert pool.hits([read, deleted]) == 2
    pool.writer.expect(f"set {written} 0 0 3\r\n200\r\nincr {counted} 1\r\ndelete {deleted}\r\n",
                       "STORED\r\n101\r\nDELETED\r\n")
    assert pool.on_server(0, keys) == direct.get_all(keys) == {read: OLD, written: NEW, counted: b"101"}


def test_a_copy_that_crosses_another_proxys_delete_does_not_revive_the_key(lab):
    old, new = lab.servers(2)
    slow = lab.relay(new)
    copier, deleter = (lab.proxy([old], health={"interval": "1h"}, move_rate="off") for _ in range(2))
    reader, writer = lab.connect(copier), lab.connect(deleter)
    writer.set_all({"k": "doomed"})
    copier.reload(backends=named([None, slow]))
    deleter.reload(backends=named([None, new]))
    for proxy in (deleter, copier):
        wait_until(lambda: not proxy.pool()["is_settling"], "the new owner's floor")
    slow.holds = lambda data: b"doomed" in data
    reader.send("get k\r\n")
    wait_until(slow.held.is_set, "the copy to be on its way")
    assert writer.ask("delete k") == b"DELETED\r\n"
    slow.release()
    assert reader.values()[1] == b"END\r\n"
    assert [client.get("k") for client in (reader, writer, lab.connect(new))] == [None] * 3


def test_what_another_proxy_writes_to_the_owner_wins_over_the_source(lab, pool):
    other = lab.connect(lab.proxy(pool.servers))
    with pool.outage(0):
        read, counted = pool.fill(2)
    other.set_all({read: NEW, counted: NEW})
    assert pool.reader.get(read) == NEW
    wait_until(lambda: pool.proxy.stats()["pools"]["default"]["has_other_proxies"], "the other to be noticed")
    assert pool.writer.ask(f"incr {counted} 1") == b"201\r\n"


def test_a_stale_item_that_cannot_be_copied_still_takes_a_cas_and_keeps_its_token(lab, pool):
    swapped, recached = pool.fill(2)
    pool.writer.expect(f"md {swapped} I\r\nmd {recached} I\r\n", "HD\r\n" * 2)
    move_all(lab, pool)
    pool.reader.send(f"gets {swapped} {recached}\r\n")
    token = pool.reader.line().split()[4].decode()
    list(iter(pool.reader.line, b"END\r\n"))
    pool.reader.expect(f"cas {swapped} 0 0 1 {token}\r\n1\r\nmg {recached} s\r\n", "STORED\r\nHD s3 X W\r\n")


def test_a_server_whose_warm_up_ends_while_it_is_being_added_again_is_not_trusted(lab):
    """The reload waits a second for a new server that is silent."""
    pool = Pool(lab, count=2, warm_up="1h", move_rate="off")
    keys, silent = pool.fill(20), lab.memcached()
    silent.freeze()
    pool.proxy.reload(backends=named([None, pool.relays[1]]), warm_up="500ms")
    with ThreadPoolExecutor(1) as thread:
        reload = thread.submit(pool.proxy.reload, backends=named([*pool.relays, silent]), warm_up="0s")
        wait_until(lambda: not pool.proxy.pool()["leaving"])
        pool.delete(keys)
        reload.result()
    silent.thaw()
    pool.proxy.wait_for("b0", "up")
    assert pool.hits(keys) == 0


def test_the_proxy_can_be_stopped_in_the_middle_of_a_copy(lab, pool):
    key, = pool.fill(1)
    target, = lab.relays(1)
    pool.proxy.reload(backends=named([None, None, target]))
    target.holds = lambda data: data.startswith(b"cas")
    pool.reader.send(f"get {key}\r\n")
    wait_until(target.held.is_set)
    pool.proxy.process.terminate()
    wait_until(lambda: "asked to stop" in pool.proxy.log())
    pool.proxy.process.terminate()
    assert pool.proxy.process.wait() == 0


@pytest.mark.parametrize("read_between", [False, True])
def test_a_cas_token_from_before_the_move_works_once(lab, pool, read_between):
    pool.store(KEYS, OLD)
    token = pool.reader.ask("mg key:200 c").split()[1][1:].decode()
    move_all(lab, pool)
    if read_between:
        assert pool.reader.get("key:200") == OLD
    pool.writer.expect(f"cas key:200 0 0 1 {token}\r\n1\r\n" * 2, "STORED\r\nEXISTS\r\n")


def test_no_increment_is_lost_and_a_lock_has_no_second_winner(lab, pool):
    pool.store(KEYS, OLD)
    move_all(lab, pool)
    clients = [lab.connect(pool.proxy) for _ in range(6)]
    for client in clients:
        client.send("".join(f"get {key}\r\nincr {key} 1 noreply\r\nadd {key} 0 0 1 noreply\r\n0\r\n" for key in KEYS))
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda client: client.finish(), clients))
    assert pool.read(KEYS) == {b"106"}


def test_a_flush_reaches_the_sources(lab, pool):
    pool.store(KEYS, OLD)
    move_all(lab, pool)
    assert pool.writer.ask("flush_all") == b"OK\r\n"
    assert pool.hits(KEYS) == 0


def test_a_source_that_missed_a_delete_does_not_revive_the_key(lab, pool):
    keys = pool.fill(40)
    move_all(lab, pool)

    def state():
        return next(each["state"] for each in pool.proxy.pool()["leaving"] if each["name"] == "b0")

    pool.relays[0].cut()
    wait_until(lambda: state() == "down")
    pool.writer.expect("".join(f"delete {key}\r\n" for key in keys[:20]), "NOT_FOUND\r\n" * 20)
    pool.relays[0].mend()
    wait_until(lambda: state() == "up")
    assert sorted(pool.reader.get_all(keys)) == sorted(keys[20:])


def test_changes_of_every_kind_within_one_window(lab):
    pool = Pool(lab, count=3, warm_up="1h", ring={"style": "twemproxy"})
    backends = named(pool.relays)
    pool.store(KEYS, OLD)
    pool.proxy.reload(ring={"style": "native"})
    pool.store(KEYS[:100], NEW)
    pool.proxy.reload(backends=[backends[0] | {"weight": 4}, *backends[1:]])
    pool.proxy.drain("b0")
    pool.store(KEYS[:50], b"300")
    pool.proxy.reload(backends=backends[:2])
    assert pool.reader.get_all(KEYS) == dict(zip(KEYS, [b"300"] * 50 + [NEW] * 50 + [OLD] * 200))


def test_what_was_written_during_an_outage_follows_the_backend_back(pool):
    keys = pool.fill(40)
    with pool.outage(0):
        assert pool.proxy.pool()["warm_up_seconds_left"] == 0
        pool.store(keys[:20], NEW)
    assert pool.reader.get_all(keys) == dict(zip(keys, [NEW] * 20 + [OLD] * 20))


def test_a_removed_backend_is_let_go_when_the_window_ends(lab, pool):
    pool.store(KEYS, OLD)
    move_all(lab, pool)
    assert pool.hits(KEYS[:100]) == 100
    assert sorted(each["name"] for each in pool.proxy.pool()["leaving"]) == ["b0", "b1"]
    pool.proxy.reload(warm_up="500ms")
    wait_until(lambda: "warm-up is over" in pool.proxy.log())
    assert (pool.proxy.pool()["leaving"], pool.proxy.pool()["warm_up_seconds_left"]) == ([], 0)
    assert pool.hits(KEYS) == 100
    wait_until(lambda: all(server.stat("curr_connections") == 1 for server in pool.servers))


def test_a_backend_that_joins_before_a_delayed_flush_is_due_gets_it(lab, pool):
    assert pool.writer.ask("flush_all 4") == b"OK\r\n"
    server = move_all(lab, pool)
    wait_until(lambda: server.stat("cmd_flush") > 0)
    pool.store(KEYS, OLD)
    wait_until(lambda: pool.hits(KEYS) == 0)


def test_a_gats_of_a_stale_item_gives_a_token_that_works(lab, pool):
    key, = pool.fill(1)
    pool.writer.expect(f"md {key} I\r\n", "HD\r\n")
    move_all(lab, pool)
    token = pool.reader.ask(f"gats 100 {key}").split()[4].decode()
    list(iter(pool.reader.line, b"END\r\n"))
    pool.reader.expect(f"cas {key} 0 0 1 {token}\r\n1\r\n", "STORED\r\n")
