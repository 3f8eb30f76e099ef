"""No older value is read after a write, whichever backends fail and return. Real memcached, behind relays."""

import base64
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.dialect import TOO_OLD
from harness.modes import PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.pool import NEW, OLD, QUICK_PROBES, Pool
from harness.wire import wait_until

WRITES = ["set {} 0 0 1\r\n2", "set {} 0 0 1 noreply\r\n2", "add {} 0 0 1\r\n2", "replace {} 0 0 1\r\n2", "delete {}",
          "append {} 0 0 1\r\n2", "prepend {} 0 0 1\r\n2", "cas {} 0 0 1 1\r\n2", "incr {} 1", "decr {} 1 noreply",
          "touch {} -1", "gat -1 {}", "ms {} 1 q\r\n2", "md {} q", "md {} I", "ma {}", "mg {} T-1", "mg {} N0"]
HARMLESS = ["add {} 0 0 1\r\n2", "incr {} 1", "decr {} 1 noreply", "ma {}", "mg {} N0"]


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
    # With no stand-in they all fail, and some of them harmlessly.
    kept = {key for write, key in zip(WRITES, changed) if write in HARMLESS and settings == {"on_failure": "fail"}}
    assert set(pool.on_server(0, changed)) == kept
    assert pool.hits(changed) == len(kept)
    assert pool.hits(untouched) == 50
    assert OLD not in pool.read(others)
    assert pool.servers[0].stat("cmd_flush") == 0


@only_in(REPLICAS, WARM_UP)
def test_a_returning_backend_undoes_no_write_that_another_place_took(lab, mode):
    pool = Pool(lab, mode=mode)
    keys = pool.fill(len(WRITES) + 50)
    changed, untouched = keys[:len(WRITES)], keys[len(WRITES):]
    with pool.outage(0):
        pool.writer.send("".join(write.format(key) + "\r\n" for write, key in zip(WRITES, changed)) + "mn\r\n")
        list(iter(pool.writer.line, b"MN\r\n"))
        latest = pool.reader.get_all(changed)
    assert latest[changed[0]] == b"2"
    assert pool.reader.get_all(changed).items() <= latest.items()
    assert pool.hits(untouched) == 50


def test_a_base64_key_is_journaled_too(lab, version):
    pool = Pool(lab, count=1)
    key = base64.b64encode(b"a b\r\n\0" if version >= (1, 6, 10) else b"text").decode()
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


def test_in_a_second_outage_every_command_finds_the_leftovers_absent(lab, mode, version):
    pool = Pool(lab, mode=mode)
    with pool.outage(0):
        keys = pool.fill(len(ON_ABSENT))
    pool.delete(keys)
    pool.lose(0)
    for (command, reply), key in zip(ON_ABSENT, keys):
        if version < (1, 6, 10) and command.startswith("ms") and " I" in command:
            reply = TOO_OLD
        pool.reader.expect(command.format(key) + "\r\nmn\r\n", reply + "\r\nMN\r\n")
    assert OLD not in pool.read(keys)


def test_a_stand_in_serves_what_it_was_given_exactly_and_in_order(lab, mode):
    pool = Pool(lab, mode=mode)
    with pool.outage(0):
        key, other = pool.fill(2)
    pool.delete([key, other])
    pool.lose(0)
    pool.writer.expect(f"add {key} 5 0 1\r\n1\r\nincr {key} 1\r\nget {other} {key}\r\nappend {key} 0 0 1\r\n0\r\n"
                       f"mg {key} v f k\r\nadd {key} 0 0 1\r\n9\r\nset {key} 0 0 1\r\n3\r\ngat 0 {key}\r\n",
                       f"STORED\r\n2\r\nVALUE {key} 5 1\r\n2\r\nEND\r\nSTORED\r\nVA 2 f5 k{key}\r\n20\r\nNOT_STORED\r\n"
                       f"STORED\r\nVALUE {key} 0 1\r\n3\r\nEND\r\n")
    token = pool.reader.ask(f"mg {key} c").split()[1][1:].decode()
    pool.reader.expect(f"gets {key}\r\n", f"VALUE {key} 0 1 {token}\r\n3\r\nEND\r\n")


def test_a_lock_over_a_leftover_has_one_winner(lab, mode):
    pool = Pool(lab, mode=mode)
    with pool.outage(0):
        keys = pool.fill(100)
    pool.delete(keys)
    pool.lose(0)
    assert pool.winners([lab.connect(pool.proxy) for _ in range(8)], keys) == [1] * len(keys)


def test_overlapping_outages_in_every_order(lab, mode):
    pool = Pool(lab, count=4, mode=mode, health=QUICK_PROBES | {"successes": 1})
    keys, values = [f"k{i}" for i in range(100)], (b"%d" % n for n in itertools.count(100))
    value = next(values)
    for order in itertools.permutations(range(3)):
        for change, number in [(pool.lose, n) for n in range(3)] + [(pool.regain, n) for n in order]:
            change(number)
            assert pool.read(keys) <= {value}
            pool.store(keys, value := next(values))
            assert pool.hits(keys) == len(keys)


@only_in(PLAIN, THREADS, REPLICAS)
def test_a_stand_in_keeps_its_items_when_another_backend_flaps(lab, mode):
    pool = Pool(lab, count=4, mode=mode, health=QUICK_PROBES)
    pool.lose(0)
    keys = pool.fill(100)
    steady = sorted(set(keys) - set(pool.on_server(1, keys)))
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


def test_a_backend_that_restarts_empty(lab, mode):
    pool = Pool(lab, mode=mode)
    keys = pool.fill(50)
    with pool.outage(0):
        pool.store(keys, NEW)
        pool.servers[0].kill()
        pool.servers[0].start()
    pool.store(keys, b"300")
    assert pool.hits(keys) == 50
    pool.lose(0)
    assert pool.read(keys) <= ({b"300"} if mode.spreads_keys else set())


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


@only_in(REPLICAS, WARM_UP)
def test_a_write_that_runs_late_at_one_place_does_not_undo_a_later_one(lab, mode):
    pool = Pool(lab, mode=mode, timeout="300ms")
    key, = pool.fill(1)
    pool.relays[0].holds = lambda data: b"late" in data
    assert pool.writer.set(key, "late") in [b"STORED\r\n", b"SERVER_ERROR backend timeout\r\n"]
    assert pool.relays[0].held.is_set()
    pool.store([key], NEW)
    pool.relays[0].release()

    def is_settled():
        assert pool.read([key]) <= {NEW}
        return pool.proxy.backends()["b0"]["journal_keys"] == 0

    wait_until(is_settled)
    assert b"late" not in pool.on_server(0, [key]).values()
    assert pool.read([key]) <= {NEW}


@only_in(PLAIN, THREADS)
@pytest.mark.parametrize("through_an_outage", [False, True])
def test_a_write_that_timed_out_and_runs_late(lab, mode, through_an_outage):
    pool = Pool(lab, mode=mode, timeout="300ms")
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


def test_a_late_delete_from_the_journal_does_not_remove_a_newer_write(lab):
    pool = Pool(lab, count=1, health={"interval": "30ms", "failures": 100000})
    key, = pool.fill(1)
    relay = pool.relays[0]
    relay.cut()
    assert pool.writer.ask(f"delete {key}").startswith(b"SERVER_ERROR")
    relay.holds = lambda data: b"delete" in data and not relay.held.is_set()
    relay.mend()
    wait_until(relay.held.is_set, "the journal's delete")
    pool.writer.send(f"add {key} 0 0 3\r\n200\r\n")
    wait_until(lambda: pool.proxy.stats()["key_waits"] == 1)
    relay.release()
    assert pool.writer.line() == b"STORED\r\n"
    assert pool.reader.set(key, "300", "add") == b"NOT_STORED\r\n"


def test_a_missed_flush_is_replayed(lab, mode):
    pool = Pool(lab, mode=mode)
    keys = pool.fill(20)
    with pool.outage(0):
        assert pool.writer.ask("flush_all") == b"OK\r\n"
    assert pool.hits(keys) == 0
    assert pool.servers[0].stat("cmd_flush") == 1


def test_a_flush_that_was_refused_costs_a_returning_backend_nothing(lab):
    pool = Pool(lab, options=["-F"])
    keys = pool.fill(20)
    with pool.outage(0):
        assert pool.writer.ask("flush_all") == b"CLIENT_ERROR flush_all not allowed\r\n"
    assert pool.hits(keys) == 20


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


def test_an_overflowed_journal_is_safe_without_a_flush(lab, mode):
    pool = Pool(lab, mode=mode, limits={"journal": "4KiB"})
    keys = pool.fill(500)
    with pool.outage(0):
        pool.store(keys, NEW)
    assert pool.proxy.backends()["b0"]["journal_overflows"] >= 1
    assert pool.reader.ask(f"incr {keys[0]} 1") in [b"NOT_FOUND\r\n"] + [b"201\r\n"] * mode.spreads_keys
    assert pool.read(keys[1:]) <= ({NEW} if mode.spreads_keys else set())
    pool.store(keys, b"300")
    assert pool.hits(keys) == 500
    assert pool.servers[0].stat("cmd_flush") == 0


def test_a_backend_shows_as_recovering_until_it_is_caught_up(lab, mode):
    pool = Pool(lab, mode=mode)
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


def test_recovery_ends_under_steady_writes_and_nothing_is_stale(lab, mode):
    pool = Pool(lab, mode=mode, health=QUICK_PROBES)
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
