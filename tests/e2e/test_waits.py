"""Requests that wait for their key, or behind another client's: each wait ends, and is counted."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.modes import REPLICAS, WARM_UP, only_in
from harness.pool import OLD, Pool
from harness.servers import free_port
from harness.wire import wait_until


@only_in(REPLICAS, WARM_UP)
@pytest.mark.parametrize("clients, depth", [(50, 8), (1, 400)])
def test_increments_of_a_hot_counter_share_their_round_trips(lab, mode, clients, depth):
    pool = Pool(lab, count=2, mode=mode)
    key, = pool.fill(1)
    connections, pieces = [lab.connect(pool.proxy) for _ in range(clients)], []
    for relay in pool.relays:
        relay.delay = 0.002
        relay.holds = lambda data: key.encode() in data and pieces.append(data)
    for connection in connections:
        connection.send(f"incr {key} 1\r\n" * depth)
    counts = [[int(connection.line()) for _ in range(depth)] for connection in connections]
    assert all(each == sorted(each) for each in counts)
    assert sorted(sum(counts, [])) == list(range(101, 501))
    assert len(pieces) < 400
    assert [pool.on_server(number, [key]) for number in range(2)] == [{key: b"500"}] * 2


@only_in(REPLICAS, WARM_UP)
def test_the_waiting_writes_of_clients_that_left_are_dropped(lab, mode):
    pool = Pool(lab, count=2, mode=mode)
    key, = pool.fill(1)
    for relay in pool.relays:
        relay.holds = lambda data: key.encode() in data
    pool.writer.send(f"incr {key} 1\r\n")
    wait_until(lambda: any(relay.held.is_set() for relay in pool.relays))
    leavers = [lab.connect(pool.proxy) for _ in range(50)]
    for leaver in leavers:
        leaver.send(f"incr {key} 1\r\n")
    wait_until(lambda: pool.proxy.stats()["commands"]["incr"] == 51)
    for leaver in leavers:
        leaver.reset()
    wait_until(lambda: pool.proxy.stats()["clients"] == 2, "their places to be free")
    for relay in pool.relays:
        relay.release()
    assert pool.writer.line() == b"101\r\n"
    assert [client.ask(f"incr {key} 1") for client in (pool.writer, pool.reader)] == [b"102\r\n", b"103\r\n"]
    assert pool.proxy.stats()["dropped_requests"] == 50


@only_in(REPLICAS, WARM_UP)
def test_a_write_waits_only_so_long_for_its_key(lab, mode):
    """The one ahead of it gets its reply slowly but steadily, so that no timeout ends it."""
    pool = Pool(lab, count=2, mode=mode, threads=1, timeout="300ms")
    key, = pool.fill(1, OLD * 300_000)
    asked = []
    for relay in pool.relays:
        relay.delay, relay.piece = 0.02, 500
        relay.holds = lambda data: key.encode() in data and asked.append(data)
    pool.reader.send(f"gat 0 {key}\r\n")
    wait_until(lambda: asked)
    assert pool.writer.set(key, "x", "append") == b"SERVER_ERROR key is busy\r\n"
    for relay in pool.relays:
        relay.delay, relay.piece = 0, 1 << 16
    assert pool.reader.values() == ([(key, OLD * 300_000)], b"END\r\n")
    assert pool.proxy.stats()["expired_waits"] == 1
    assert pool.proxy.stats()["key_waits"] >= 1


def test_only_the_writes_of_keys_that_move_wait_for_a_hand_over(lab):
    pool = Pool(lab, count=2, warm_up="1h", timeout="1h")
    (slow, moving), (other,) = pool.fill(2), pool.fill(1, owner="b1")
    pool.relays[0].holds = lambda data: b"late" in data
    pool.writer.send(f"set {slow} 0 0 4\r\nlate\r\n")
    wait_until(pool.relays[0].held.is_set)
    waiter = lab.connect(pool.proxy)
    with ThreadPoolExecutor(1) as thread:
        drain = thread.submit(pool.proxy.drain, "b0")
        pool.proxy.wait_for("b0", "drained")
        waiter.send(f"set {moving} 0 0 1\r\nx\r\n")
        wait_until(lambda: pool.proxy.stats()["hand_over_waits"] > 0)
        assert pool.reader.set(other, "x") == b"STORED\r\n"
        pool.relays[0].release()
        drain.result()
    assert waiter.line() == b"STORED\r\n"
    assert pool.writer.line() == b"STORED\r\n"


def test_a_long_get_whose_keys_all_fail_at_once_leaves_turns_for_other_clients(lab):
    proxy = lab.proxy([f"127.0.0.1:{free_port()}"], threads=1)
    proxy.wait_for("b0", "down")
    greedy, other, keys = lab.connect(proxy), lab.connect(proxy), 1_000_000
    seen = set()
    with ThreadPoolExecutor(1) as thread:
        reply = thread.submit(greedy.ask, "get" + " k" * keys)
        while not reply.done():
            seen.add(int(other.stats()["cmd_get"]))
    assert reply.result() == b"END\r\n"
    assert seen - {0, keys}, "the one thread served nobody else between the first key and the last"
