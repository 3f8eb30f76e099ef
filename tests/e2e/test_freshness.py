"""No older value is read after a write, whichever backends fail and return. Real memcached, behind relays."""

import base64
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.pool import NEW, OLD, Pool
from harness.wire import wait_until

WRITES = ["set {} 0 0 1\r\n2", "set {} 0 0 1 noreply\r\n2", "add {} 0 0 1\r\n2", "replace {} 0 0 1\r\n2", "delete {}",
          "append {} 0 0 1\r\n2", "prepend {} 0 0 1\r\n2", "cas {} 0 0 1 1\r\n2", "incr {} 1", "decr {} 1 noreply",
          "touch {} -1", "gat -1 {}", "ms {} 1 q\r\n2", "md {} q", "md {} I", "ma {}", "mg {} T-1", "mg {} N0"]


@pytest.mark.parametrize("settings", [{}, {"on_failure": "fail"}, {"ring": {"distribution": "rendezvous"}},
                                      {"ring": {"distribution": "modula"}}], ids=str)
def test_a_returning_backend_loses_the_keys_that_changed_and_keeps_the_rest(lab, settings):
    pool = Pool(lab, **settings)
    keys = pool.fill(len(WRITES) + 50)
    changed, untouched = keys[:len(WRITES)], keys[len(WRITES):]
    others = pool.fill(50, owner="b1")
    with pool.outage(0):
        pool.writer.send("".join(write.format(key) + "\r\n" for write, key in zip(WRITES, changed)) + "mn\r\n")
        list(iter(pool.writer.line, b"MN\r\n"))
        pool.store(others, NEW)
        pool.read(untouched)
    assert pool.on_server(0, changed) == {}
    assert pool.hits(changed) == 0
    assert pool.hits(untouched) == 50
    assert OLD not in pool.read(others)
    assert pool.servers[0].stat("cmd_flush") == 0


def test_a_key_that_is_not_text_is_journaled_too(lab):
    pool = Pool(lab, count=1)
    key = base64.b64encode(b"a b\r\n\0").decode()
    pool.writer.expect(f"ms {key} 1 b\r\n1\r\nset noreply 0 0 1\r\n1\r\n", "HD\r\nSTORED\r\n")
    with pool.outage(0):
        pool.writer.expect(f"md {key} b\r\ndelete noreply\r\n", "SERVER_ERROR no backend is up\r\n" * 2)
    pool.reader.expect(f"mg {key} b v\r\nget noreply\r\n", "EN\r\nEND\r\n")


ON_ABSENT = [("get {}", "END"), ("gets {}", "END"), ("gat 0 {}", "END"), ("mg {} v s Oo", "EN Oo"), ("mg {} c", "EN"),
             ("mg {} T0 v", "EN"), ("mg {} N0 s", "HD s0 W"), ("me {}", "EN"), ("add {} 0 0 1\r\n2", "STORED"),
             ("replace {} 0 0 1\r\n2", "NOT_STORED"), ("append {} 0 0 1\r\n2", "NOT_STORED"),
             ("prepend {} 0 0 1\r\n2", "NOT_STORED"), ("cas {} 0 0 1 5\r\n2", "NOT_FOUND"), ("incr {} 1", "NOT_FOUND"),
             ("decr {} 1", "NOT_FOUND"), ("touch {} 0", "NOT_FOUND"), ("ms {} 1 ME\r\n2", "HD"),
             ("ms {} 1 MA\r\n2", "NS"), ("ms {} 1 C1 I\r\n2", "NF"), ("md {} I", "NF"), ("ma {}", "NF"),
             ("ma {} N0 J7 v", "VA 1\r\n7")]


def test_in_a_second_outage_every_command_finds_the_leftovers_absent(lab):
    pool = Pool(lab)
    with pool.outage(0):
        keys = pool.fill(len(ON_ABSENT))
    pool.store(keys, NEW)
    pool.lose(0)
    for (command, reply), key in zip(ON_ABSENT, keys):
        pool.reader.expect(command.format(key) + "\r\nmn\r\n", reply + "\r\nMN\r\n")
    assert OLD not in pool.read(keys)


def test_a_stand_in_serves_what_it_was_given_exactly_and_in_order(lab):
    pool = Pool(lab)
    with pool.outage(0):
        key, other = pool.fill(2)
    pool.lose(0)
    pool.writer.expect(f"add {key} 5 0 1\r\n1\r\nincr {key} 1\r\nget {other} {key}\r\nappend {key} 0 0 1\r\n0\r\n"
                       f"mg {key} v f k\r\nadd {key} 0 0 1\r\n9\r\nset {key} 0 0 1\r\n3\r\ngat 0 {key}\r\n",
                       f"STORED\r\n2\r\nVALUE {key} 5 1\r\n2\r\nEND\r\nSTORED\r\nVA 2 f5 k{key}\r\n20\r\nNOT_STORED\r\n"
                       f"STORED\r\nVALUE {key} 0 1\r\n3\r\nEND\r\n")
    token = pool.reader.ask(f"mg {key} c").split()[1][1:].decode()
    pool.reader.expect(f"gets {key}\r\n", f"VALUE {key} 0 1 {token}\r\n3\r\nEND\r\n")


def test_a_lock_over_a_leftover_has_one_winner(lab):
    pool = Pool(lab)
    with pool.outage(0):
        keys = pool.fill(100)
    pool.lose(0)
    clients = [lab.connect(pool.proxy) for _ in range(8)]
    for client in clients:
        client.send("".join(f"add {key} 0 0 1\r\n1\r\n" for key in keys))
    assert [sum(client.line() == b"STORED\r\n" for client in clients) for _ in keys] == [1] * len(keys)


def test_overlapping_outages_in_every_order(lab):
    pool = Pool(lab, count=4)
    keys, values = [f"k{i}" for i in range(200)], (b"%d" % n for n in itertools.count(100))
    value = next(values)
    for order in itertools.permutations(range(3)):
        for change, number in [(pool.lose, n) for n in range(3)] + [(pool.regain, n) for n in order]:
            change(number)
            assert pool.read(keys) <= {value}
            pool.store(keys, value := next(values))
            assert pool.hits(keys) == len(keys)


def test_a_stand_in_keeps_its_items_when_another_backend_flaps(lab):
    pool = Pool(lab, count=4)
    pool.lose(0)
    keys = pool.fill(100)
    steady = [key for key in keys if key not in pool.on_server(1, keys)]
    for _ in range(3):
        with pool.outage(1):
            assert pool.hits(steady) == len(steady)


def test_a_stand_in_that_restarts_under_its_floor_serves_new_items(lab):
    pool = Pool(lab, count=2, health={"interval": "30ms", "failures": 30})
    pool.fill(3000, owner="b1")
    pool.lose(0)
    pool.servers[1].kill()
    pool.servers[1].start()
    key = pool.proxy.keys_of("b0", 1)[0]
    wait_until(lambda: pool.writer.set(key, NEW) == b"STORED\r\n")
    wait_until(lambda: pool.reader.get(key) == NEW, "the floor to be read anew")


def test_a_backend_that_restarts_empty(lab):
    pool = Pool(lab)
    keys = pool.fill(50)
    with pool.outage(0):
        pool.store(keys, NEW)
        pool.servers[0].kill()
        pool.servers[0].start()
    pool.store(keys, b"300")
    assert pool.hits(keys) == 50
    pool.lose(0)
    assert pool.hits(keys) == 0


def test_a_new_proxy_serves_the_warm_cache_but_no_leftovers(lab):
    pool = Pool(lab)
    with pool.outage(0):
        keys = pool.fill(50)
    pool.store(keys, NEW)
    second = lab.proxy(pool.relays)
    client = lab.connect(second)
    assert client.get_all(keys) == dict.fromkeys(keys, NEW)
    pool.relays[0].cut()
    second.wait_for("b0", "down")
    assert client.get_all(keys) == {}


@pytest.mark.parametrize("through_an_outage", [False, True])
def test_a_write_that_timed_out_and_runs_late(lab, through_an_outage):
    pool = Pool(lab, timeout="300ms")
    key, untouched = pool.fill(2)
    pool.relays[0].holds = lambda data: b"late" in data
    assert pool.writer.set(key, "late") == b"SERVER_ERROR backend timeout\r\n"
    if through_an_outage:
        pool.servers[0].freeze()
        pool.proxy.wait_for("b0", "down")
        pool.servers[0].thaw()
        pool.proxy.wait_for("b0", "up")
    assert pool.writer.set(key, NEW) == b"STORED\r\n"
    assert pool.reader.ask(f"incr {key} 1") == b"SERVER_ERROR an earlier write is unconfirmed\r\n"
    assert pool.reader.get(untouched) == OLD

    stores = pool.servers[0].stat("cmd_set")
    pool.relays[0].release()
    wait_until(lambda: pool.reader.get(key) is None and pool.servers[0].stat("cmd_set") > stores, "the late write")
    wait_until(lambda: pool.reader.get(key) is None and pool.proxy.backends()["b0"]["journal_keys"] == 0)
    assert pool.on_server(0, [key]) == {}
    pool.store([key], b"300")
    assert pool.reader.get(key) == b"300"


def test_a_write_that_failed_with_no_ejection_takes_effect(lab):
    pool = Pool(lab, health={"interval": "1h", "failures": 100})
    failed, silent, untouched = pool.fill(3)
    pool.relays[0].cut()
    assert pool.writer.ask(f"delete {silent} noreply\r\ndelete {failed}").startswith(b"SERVER_ERROR")
    pool.relays[0].mend()
    pool.reader.expect(f"incr {failed} 1\r\n", "NOT_FOUND\r\n")
    assert pool.reader.get_all([failed, silent, untouched]) == {untouched: OLD}
    pool.writer.expect(f"set {silent} 0 0 1\r\n3\r\nmg {silent} v\r\n", "STORED\r\nVA 1\r\n3\r\n")


def test_a_missed_flush_is_replayed(lab):
    pool = Pool(lab)
    keys = pool.fill(20)
    with pool.outage(0):
        assert pool.writer.ask("flush_all") == b"OK\r\n"
    assert pool.hits(keys) == 0
    assert pool.servers[0].stat("cmd_flush") == 1


def test_a_missed_flush_with_a_delay_is_due_at_its_own_time(lab):
    pool = Pool(lab)
    keys = pool.fill(20)
    sent = []
    pool.relays[0].holds = lambda data: sent.append(data)
    with pool.outage(0):
        assert pool.writer.ask("flush_all 1000") == b"OK\r\n"
        then = pool.proxy.stats()["uptime_seconds"]
        wait_until(lambda: pool.proxy.stats()["uptime_seconds"] >= then + 2)
    assert pool.hits(keys) == 20
    assert 980 < int(b"".join(sent).split(b"flush_all ")[1].split()[0]) < 1000


def test_an_overflowed_journal_is_safe_without_a_flush(lab):
    pool = Pool(lab, limits={"journal": "4KiB"})
    keys = pool.fill(500)
    with pool.outage(0):
        pool.store(keys, NEW)
    assert pool.proxy.backends()["b0"]["journal_overflows"] == 1
    assert pool.hits(keys) == 0
    assert pool.reader.ask(f"incr {keys[0]} 1") == b"NOT_FOUND\r\n"
    pool.store(keys, b"300")
    assert pool.hits(keys) == 500
    assert pool.servers[0].stat("cmd_flush") == 0


def test_with_cas_turned_off_moved_keys_always_miss(lab):
    pool = Pool(lab, options=["-C"])
    with pool.outage(0):
        keys = pool.fill(20)
    pool.store(keys, NEW)
    assert pool.hits(keys) == 20
    pool.lose(0)
    assert pool.hits(keys) == 0


def test_a_backend_shows_as_recovering_until_it_is_caught_up(lab):
    pool = Pool(lab)
    keys = pool.fill(20)
    pool.lose(0)
    pool.store(keys, NEW)
    pool.relays[0].holds = lambda data: b"delete" in data
    pool.relays[0].mend()
    pool.proxy.wait_for("b0", "recovering")
    assert pool.proxy.backends()["b0"]["share"] == 0
    assert pool.read(keys) == {NEW}
    pool.relays[0].release()
    pool.proxy.wait_for("b0", "up")
    wait_until(lambda: "is recovering: it answers probes, and missed writes to 20 keys" in pool.proxy.log())


def test_recovery_ends_under_steady_writes_and_nothing_is_stale(lab):
    pool = Pool(lab)
    stop = threading.Event()

    def work(number):
        keys, hits = [f"w{number}:{i}" for i in range(200)], 0
        with pool.proxy.connect() as writer, pool.proxy.connect() as reader:
            for value in (b"%d" % n for n in range(20_000) if not stop.is_set()):
                writer.send(b"".join(b"set %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value) for key in keys))
                for _ in keys:
                    writer.line()
                found = reader.get_all(keys)
                assert set(found.values()) <= {value}
                hits += len(found)
        return hits

    pool.relays[0].delay = 0.005
    with ThreadPoolExecutor(3) as threads:
        results = threads.map(work, range(3))
        try:
            for number in [0, 1, 0, 2, 0]:
                with pool.outage(number):
                    wait_until(lambda: pool.proxy.backends()[f"b{number}"]["journal_keys"] > 100)
        finally:
            stop.set()
        assert min(results) > 0
