"""One client computes a missing key, the others wait for it, and a fill that a write has overtaken is dropped."""

import pytest

from harness import binary
from harness.modes import FLEET, PEER, PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.wire import wait_until

KEY = "page:1"
PATIENT = {"prefixes": ["page:"], "wait": "60s"}
in_each_mode = only_in(PLAIN, THREADS, REPLICAS, WARM_UP, PEER, FLEET)


def start(lab, mode=THREADS, servers=None, **leases):
    return mode.start(lab, servers or lab.servers(3), leases=PATIENT | leases).wait_until_probed()


def wait_for_waiters(proxies, count):
    wait_until(lambda: sum(each.stats()["lease_waits"] for each in proxies) == count, "the readers to wait")


@in_each_mode
def test_one_of_a_herd_gets_the_miss_and_the_others_its_value(lab, mode):
    first = start(lab, mode)
    proxies = [first, first.peer or first]
    winner, *others = (lab.connect(proxies[i % 2]) for i in range(13))
    assert winner.get(KEY) is None
    for text, meta, many, packets in zip(*[iter(others)] * 4):
        text.send(f"gets {KEY}\r\n")
        meta.send(f"mg {KEY} v Oa\r\n")
        many.send(f"get other {KEY}\r\n")
        packets.send(binary.packet("getk", KEY.encode()))
    wait_for_waiters(set(proxies), 12)
    assert winner.set(KEY, "html") == b"STORED\r\n"
    for text, meta, many, packets in zip(*[iter(others)] * 4):
        assert text.values() == many.values() == ([(KEY, b"html")], b"END\r\n")
        assert meta.line() + meta.line() == b"VA 4 Oa\r\nhtml\r\n"
        assert binary.read_reply(packets).value == b"html"
    assert sum(each.stats()["lease_hits"] for each in set(proxies)) == 12


@only_in(THREADS, REPLICAS, PEER)
def test_of_readers_that_miss_together_exactly_one_wins(lab, mode):
    first = start(lab, mode)
    proxies = [first, first.peer or first]
    clients = [lab.connect(proxies[i % 2]) for i in range(20)]
    for client in clients:
        client.send(f"get {KEY}\r\n")
    wait_for_waiters(set(proxies), 19)
    assert sum(each.stats()["leases"] for each in set(proxies)) == 1
    lab.connect(first).set(KEY, "from elsewhere")
    assert sorted(len(client.values()[0]) for client in clients) == [0] + [1] * 19


@in_each_mode
def test_a_fill_is_dropped_if_its_key_was_written_since_the_miss(lab, mode):
    proxy = start(lab, mode, wait="0s")
    filler, writer = lab.connect(proxy), lab.connect(proxy.peer or proxy)
    cases = [("delete {}", b"NOT_FOUND\r\n", None), ("set {} 0 0 3\r\nnew", b"STORED\r\n", b"new"),
             ("add {} 0 0 3\r\nnew", b"STORED\r\n", b"new"), ("md {}", b"NF\r\n", None), ("flush_all", b"OK\r\n", None)]
    for number, (write, reply, left) in enumerate(cases):
        key = f"page:{number}"
        assert filler.get(key) is None
        assert writer.ask(write.format(key)) == reply
        assert filler.set(key, "old") == b"STORED\r\n"
        assert writer.get(key) == left
        assert filler.set(key, "next") == b"STORED\r\n" and writer.get(key) == b"next"
    assert proxy.stats()["dropped_fills"] == len(cases)


def test_a_fill_is_dropped_though_another_lease_has_begun(lab):
    proxy = start(lab)
    slow, writer, quick = (lab.connect(proxy) for _ in range(3))
    assert slow.get(KEY) is None
    writer.ask(f"delete {KEY}")
    assert quick.get(KEY) is None
    slow.expect(f"ms {KEY} 3 k Oa\r\nold\r\n", f"HD k{KEY} Oa\r\n")
    assert quick.set(KEY, "new") == b"STORED\r\n" and writer.get(KEY) == b"new"


@only_in(PLAIN, REPLICAS)
def test_a_binary_fill_keeps_its_flags_and_gets_a_token_that_works(lab, mode):
    client = lab.connect(start(lab, mode))
    key = KEY.encode()
    assert binary.ask(client, binary.packet("get", key)).status == 1
    token = binary.ask(client, binary.store("set", key, b"v" * 100000, flags=7)).cas
    assert binary.ask(client, binary.packet("get", key))[3:] == (token, b"\0\0\0\7", b"", b"v" * 100000)
    assert binary.ask(client, binary.store("set", key, b"next", cas=token)).status == 0


@only_in(PLAIN, REPLICAS, PEER)
def test_no_command_takes_a_lease_for_an_item(lab, mode):
    proxy = start(lab, mode)
    reader, other = lab.connect(proxy), lab.connect(proxy)
    for number, (line, reply) in enumerate([
            ("replace {} 0 0 1\r\nx", "NOT_STORED"), ("append {} 0 0 1\r\nx", "NOT_STORED"), ("incr {} 1", "NOT_FOUND"),
            ("touch {} 0", "NOT_FOUND"), ("gat 0 {}", "END"), ("cas {} 0 0 1 5\r\nx", "NOT_FOUND"), ("mg {} s", "EN"),
            ("me {}", "EN"), ("ma {}", "NF"), ("lru_crawler metadump all", "END")]):
        assert reader.get(f"page:{number}") is None
        assert other.ask(line.format(f"page:{number}")) == reply.encode() + b"\r\n", line


def test_leases_that_a_reload_has_left_behind_are_no_items_either(lab):
    proxy = start(lab)
    client = lab.connect(proxy)
    assert client.get_all(["page:1", "page:2"]) == {}
    proxy.reload(leases=None)
    client.expect("touch page:1 0\r\nadd page:2 0 0 1\r\nx\r\n", "NOT_FOUND\r\nSTORED\r\n")


def test_when_the_winner_never_fills_the_others_miss_and_may_fill(lab):
    proxy = start(lab, wait="50ms")
    winner, second, third = (lab.connect(proxy) for _ in range(3))
    assert winner.get(KEY) is second.get(KEY) is third.get(KEY) is None
    assert proxy.stats()["lease_timeouts"] >= 1
    second.set(KEY, "second")
    third.set(KEY, "third")
    assert winner.get(KEY) == b"second"


def test_an_overdue_lease_goes_to_another_reader_and_a_slow_fill_still_counts(lab):
    proxy = start(lab, wait="10ms")
    slow = lab.connect(proxy)
    assert slow.get(KEY) is None
    reader = lab.connect(proxy)
    wait_until(lambda: reader.get(KEY) is None and proxy.stats()["leases"] == 2, "a second winner")
    slow.set(KEY, "slow")
    assert reader.get(KEY) == b"slow"


def test_a_client_never_waits_for_itself_nor_two_for_each_other(lab):
    proxy = start(lab)
    one, other = lab.connect(proxy), lab.connect(proxy)
    assert one.get_all([KEY, KEY]) == {} and one.get(KEY) is None
    assert other.get_all([KEY, "page:2"]) == {}
    one.expect("get page:3\r\nset page:3 0 0 1\r\nx\r\nget page:3\r\n",
               "END\r\nSTORED\r\nVALUE page:3 0 1\r\nx\r\nEND\r\n")


def test_other_keys_get_no_lease(lab):
    servers = lab.servers(1)
    proxy = start(lab, servers=servers)
    assert lab.connect(proxy).get("user:1") is lab.connect(proxy).get("user:1") is None
    assert lab.connect(servers[0]).get("user:1") is None


def test_waiters_are_bounded(lab):
    proxy = start(lab, PLAIN)
    assert lab.connect(proxy).get(KEY) is None
    readers = [lab.connect(proxy) for _ in range(200)]
    for reader in readers:
        reader.send("get " + f"{KEY} " * 25 + "\r\n")
    wait_until(lambda: proxy.stats()["gets"] == 5001 and proxy.stats()["lease_timeouts"] > 0)
    wait_until(lambda: 0 < proxy.stats()["lease_waiters"] <= 4096)
    for reader in readers:
        reader.reset()
    lab.connect(proxy).set(KEY, "x")
    wait_until(lambda: proxy.stats()["lease_waiters"] == 0)


@pytest.mark.parametrize("event", ["takeover", "no more leases", "its server fails", "another route"])
def test_no_waiter_is_left_hanging(lab, event):
    relay = lab.relay(lab.memcached())
    proxy = start(lab, servers=[relay])
    waiter = lab.connect(proxy)
    assert lab.connect(proxy).get(KEY) is None
    waiter.send(f"get {KEY}\r\n")
    wait_for_waiters([proxy], 1)
    {"takeover": proxy.take_over, "no more leases": lambda: proxy.reload(leases=None), "its server fails": relay.cut,
     "another route": lambda: proxy.reload(pools={"pages": {"backends": [lab.memcached().address]}},
                                           routes=[{"prefix": "page:", "pool": "pages"}])}[event]()
    assert waiter.line() == b"END\r\n" and waiter.ask("mn") == b"MN\r\n"


def test_a_dropped_fill_goes_to_no_far_pool(lab):
    far = lab.memcached()
    proxy = lab.proxy(lab.servers(1), leases=PATIENT, pools={"west": {"backends": [far.address]}},
                      routes=[{"prefix": "page:", "pool": "default", "also": ["west"]}]).wait_until_probed()
    filler, writer = lab.connect(proxy), lab.connect(proxy)
    assert filler.get(KEY) is None
    writer.set(KEY, "new")
    filler.set(KEY, "old")
    wait_until(lambda: proxy.pool("west")["backlog_keys"] == 0)
    assert lab.connect(far).get(KEY) == b"new"
