"""Freshness on servers that renumber their items, or that have no one counter to read."""

from functools import partial

import pytest
from harness import awkward
from harness.modes import REPLICAS, THREADS, only_in
from harness.pool import Pool
from harness.servers import named
from harness.wire import wait_until

OLD, NEW, NEWEST = (letter * 900 for letter in (b"o", b"n", b"z"))
BYSTANDERS = [f"bystander:{i}" for i in range(10)]


def letters(pool, keys):
    """Short enough for the report of a failure."""
    return {key: value[:1] for key, value in pool.reader.get_all(keys).items()}


def move_a_slab_page(lab, server):
    """The first page of these items' size, whose live items memcached copies to other pages."""
    direct = lab.connect(server)
    assert direct.ask("slabs automove 0") == b"OK\r\n"
    direct.set_all(dict.fromkeys(BYSTANDERS, OLD))
    fillers = [b"filler:%d" % i for i in range(4000)]
    direct.send(b"".join(b"set %s 0 0 900 noreply\r\n%s\r\n" % (key, OLD) for key in fillers))
    direct.send(b"".join(b"delete %s noreply\r\n" % key for key in fillers))
    slab, = (name.split(":")[0] for name, pages in direct.stats("slabs").items()
             if name.endswith(":total_pages") and int(pages) > 1)
    assert direct.ask(f"slabs reassign {slab} 0") == b"OK\r\n"
    wait_until(lambda: server.stat("slabs_moved") > 0, "the page to move")
    assert server.stat("slab_reassign_rescues") >= len(BYSTANDERS)


@only_in(THREADS, REPLICAS)
def test_a_slab_move_neither_revives_leftovers_nor_hides_new_writes(lab, mode):
    pool = Pool(lab, count=mode.replicas + 1, mode=mode)
    with pool.outage(0):
        keys = pool.fill(60, OLD)
    pool.delete(keys)
    pool.lose(0)
    before, after, locks = keys[:10], keys[10:20], keys[20:30]
    pool.store(before, NEW)
    for server in pool.servers[1:]:
        move_a_slab_page(lab, server)
    assert letters(pool, keys) == dict.fromkeys(before, b"n")
    pool.store(after, NEW)
    assert pool.winners([pool.writer, pool.reader], locks, NEW) == [1] * len(locks)
    assert letters(pool, keys) == dict.fromkeys(before + after + locks, b"n")


@pytest.mark.parametrize("how", ["a reload that is undone", "an overflowed journal"])
def test_a_slab_move_revives_nothing_at_a_keys_home(lab, how):
    pool = Pool(lab, count=2, limits={"journal": "4KiB"})
    keys = pool.fill(100, OLD)
    if how == "an overflowed journal":
        with pool.outage(0):
            pool.store(keys, NEW)
        assert pool.proxy.backends()["b0"]["journal_overflows"] == 1
    else:
        pool.proxy.reload(backends=named([None, pool.relays[1]]))
        pool.store(keys, NEW)
        pool.proxy.reload(backends=named(pool.relays))
    move_a_slab_page(lab, pool.servers[0])
    assert letters(pool, keys) == {}
    pool.relays[0].wait_for_probes(3)
    pool.store(keys[:10], NEWEST)
    assert letters(pool, keys) == dict.fromkeys(keys[:10], b"z")


def assert_only_new_writes_are_served(lab, pool, keys):
    assert letters(pool, keys) == {}
    written, locks, appended = keys[:20], keys[20:40], keys[40]
    pool.store(written, NEWEST)
    assert pool.winners([lab.connect(pool.proxy) for _ in range(4)], locks, NEWEST) == [1] * len(locks)
    assert pool.writer.set(appended, NEWEST, "append") == b"NOT_STORED\r\n"
    assert letters(pool, keys) == dict.fromkeys(written + locks, b"z")


@pytest.mark.parametrize("start", [awkward.without_cas, awkward.full, partial(awkward.proxy_over_two, ahead=0),
                                   partial(awkward.proxy_over_two, ahead=1)],
                         ids=["CAS off", "full", "a proxy", "a proxy with the other counter ahead"])
def test_a_stand_in_with_no_floor_serves_new_writes_and_no_leftovers(lab, start):
    pool = Pool(lab, servers=[lab.memcached(), start(lab)])
    with pool.outage(0):
        keys = pool.fill(50, OLD)
    pool.store(keys, NEW)
    assert letters(pool, keys) == dict.fromkeys(keys, b"n")
    pool.lose(0)
    assert_only_new_writes_are_served(lab, pool, keys)


def test_a_leftover_that_extstore_brings_back_from_disk_stays_absent(lab):
    stand_in = awkward.with_extstore(lab)
    pool, direct = Pool(lab, servers=[lab.memcached(), stand_in]), lab.connect(stand_in)
    with pool.outage(0):
        keys = pool.fill(50, OLD)
        direct.set_all(dict.fromkeys(BYSTANDERS + [f"filler:{i}" for i in range(200)], OLD))
        wait_until(lambda: stand_in.stat("extstore_objects_written") >= len(keys + BYSTANDERS), "items to go to disk")
    pool.store(keys, NEW)
    pool.lose(0)
    wait_until(lambda: direct.get_all(keys + BYSTANDERS) and stand_in.stat("recache_from_extstore") >= len(BYSTANDERS),
               "items to come back")
    assert_only_new_writes_are_served(lab, pool, keys)
