"""Hot keys, answered from the proxy's own memory."""

import pytest
from harness.binary import packet, read_reply
from harness.modes import PEER, PLAIN, REPLICAS, THREADS, TLS, WARM_UP, only_in
from harness.wire import wait_until

LONG = {"prefixes": ["flags:"], "ttl": "1h"}


def heat(client, key="flags:a", times=8):
    return {client.get(key) for _ in range(times)}


def test_only_hot_keys_with_a_listed_prefix_are_kept(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], near_cache=LONG)
    client = lab.connect(proxy)
    keys = ["flags:a", "flags:cold", "other"]
    client.set_all(dict.fromkeys(keys, "1"))
    assert heat(client) == heat(client, "other") == heat(client, "flags:cold", 2) == {b"1"}
    lab.connect(server).set_all(dict.fromkeys(keys, "2"))
    assert [client.get(key) for key in keys] == [b"1", b"2", b"2"]
    client.send("gets flags:a\r\n")
    assert client.values()[0] == [("flags:a", b"2")]
    assert (proxy.stats()["near_fills"], proxy.stats()["near_hits"]) == (1, 5)


@only_in(PLAIN, THREADS, REPLICAS, WARM_UP, PEER, TLS)
def test_any_write_through_the_proxy_drops_the_key_in_every_thread(lab, mode):
    proxy = mode.start(lab, lab.servers(2), near_cache=LONG)
    writer, *readers = [lab.connect(proxy) for _ in range(3)]
    for command, value in [("set flags:a 0 0 1\r\n2", b"2"), ("incr flags:a 1", b"2"), ("ms flags:a 1\r\n7", b"7"),
                           ("append flags:a 0 0 1\r\n0", b"10"), ("delete flags:a", None), ("md flags:a", None),
                           ("touch flags:a -1", None), ("flush_all", None), ("ma ZmxhZ3M6YQ== b", b"2")]:
        writer.set_all({"flags:a": "1"})
        hits = proxy.stats()["near_hits"]
        assert [heat(reader) for reader in readers] == [{b"1"}] * 2
        assert proxy.stats()["near_hits"] > hits
        assert b"ERROR" not in writer.ask(command)
        assert [reader.get("flags:a") for reader in readers] == [value] * 2, command


def test_a_client_reads_its_own_write_that_is_not_yet_confirmed(lab):
    client = lab.connect(lab.proxy(lab.servers(1), near_cache=LONG))
    client.set_all({"flags:a": "1"})
    heat(client)
    client.expect("set flags:a 0 0 1 noreply\r\n2\r\nget flags:a\r\n", "VALUE flags:a 0 1\r\n2\r\nEND\r\n")


def test_a_value_that_was_on_its_way_during_a_write_is_not_kept(lab):
    relay, = lab.relays(1)
    proxy = lab.proxy([relay], threads=2, near_cache=LONG)
    reader, writer = lab.connect(proxy), lab.connect(proxy)
    relay.piece = 8
    heat(reader)
    writer.set_all({"flags:a": "old"})
    relay.holds_reply = lambda data: data.startswith(b"VALUE fl")
    reader.send("get flags:a\r\n")
    wait_until(relay.held.is_set)
    writer.set_all({"flags:a": "new"})
    relay.release()
    assert reader.values()[0] == [("flags:a", b"old")]
    assert reader.get("flags:a") == b"new"


def test_the_write_of_another_shows_after_the_ttl_and_the_memory_comes_back(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], near_cache={"prefixes": "flags:", "ttl": "200ms"})
    client = lab.connect(proxy)
    client.set_all({"flags:a": "1"})
    wait_until(lambda: heat(client) and proxy.stats()["near_hits"] > 0)
    lab.connect(server).set_all({"flags:a": "2"})
    wait_until(lambda: client.get("flags:a") == b"2")
    wait_until(lambda: proxy.stats()["near_bytes"] == 0)


def test_meta_and_binary_clients_get_their_own_forms(lab):
    proxy = lab.proxy(lab.servers(1), near_cache=LONG)
    text, binary = lab.connect(proxy), lab.connect(proxy)
    text.expect("set flags:a 5 0 1\r\n1\r\n", "STORED\r\n")
    for number in range(8):
        text.expect(f"mg flags:a f v O{number}\r\n", f"VA 1 f5 O{number}\r\n1\r\n")
        text.expect("mg flags:a s v\r\n", "VA 1 s1\r\n1\r\n")
        binary.send(packet("get", b"flags:a"))
        assert read_reply(binary.stream).value == b"1"
    assert proxy.stats()["near_hits"] >= 15


@pytest.mark.parametrize("threads", [1, 2])
def test_it_keeps_to_its_memory(lab, threads):
    proxy = lab.proxy(lab.servers(1), threads=threads, near_cache=LONG | {"memory": "128KiB"})
    clients, items = [lab.connect(proxy) for _ in range(2)], {f"flags:{i}": b"%1000d" % i for i in range(300)}
    clients[0].set_all(items)
    for client in clients * 6:
        assert client.get_all(items) == items
    assert 100 << 10 < proxy.stats()["near_bytes"] <= 128 << 10


def test_a_reload_switches_it_on_and_off(lab):
    server = lab.memcached()
    proxy = lab.proxy([server])
    client, direct = lab.connect(proxy), lab.connect(server)
    client.set_all({"flags:a": "1"})
    proxy.reload(near_cache=LONG)
    heat(client)
    direct.set_all({"flags:a": "2"})
    assert client.get("flags:a") == b"1"
    proxy.reload(near_cache=None)
    assert (client.get("flags:a"), proxy.stats()["near_bytes"]) == (b"2", 0)
