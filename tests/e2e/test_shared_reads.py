"""Equal reads that wait together are fetched once."""

import pytest
from harness.binary import packet, read_reply
from harness.modes import PEER, PLAIN, REPLICAS, THREADS, TLS, WARM_UP, only_in
from harness.wire import wait_until


def hit(value, key="k"):
    return f"VALUE {key} 0 {len(value)}\r\n{value}\r\nEND\r\n"


@only_in(PLAIN, THREADS, REPLICAS, WARM_UP, PEER, TLS)
def test_a_pipeline_of_one_key_costs_the_backends_few_reads(lab, mode):
    servers = lab.servers(2)
    client = lab.connect(mode.start(lab, servers))
    client.set_all({"k": "v"})
    client.expect("get k\r\n" * 1000, hit("v") * 1000)
    assert sum(server.stat("cmd_get") for server in servers) < 500


def test_a_write_of_the_key_parts_them_and_one_of_another_does_not(lab):
    fake = lab.fake()
    proxy = lab.proxy([fake])
    client = lab.connect(proxy)
    client.send("get k\r\ndelete other\r\nget k\r\ndelete k\r\nget k\r\ngets k\r\n")
    backend = fake.accept()
    assert [backend.line() for _ in range(5)] == [b"get k\r\n", b"delete other\r\n", b"delete k\r\n", b"get k\r\n",
                                                  b"gets k\r\n"]
    backend.send(hit("v") + "NOT_FOUND\r\nDELETED\r\nEND\r\nEND\r\n")
    assert client.finish().decode() == hit("v") + "NOT_FOUND\r\n" + hit("v") + "DELETED\r\nEND\r\nEND\r\n"
    assert proxy.backends()["b0"]["shared_reads"] == 1


def test_a_read_does_not_join_one_that_is_already_sent(lab):
    """Its value may be older than a write that another thread has confirmed since."""
    relay, = lab.relays(1)
    proxy = lab.proxy([relay])
    early, late = lab.connect(proxy), lab.connect(proxy)
    relay.piece = 8
    early.set_all({"k": "old"})
    relay.holds_reply = lambda data: data.startswith(b"VALUE k")
    early.send("get k\r\n")
    wait_until(relay.held.is_set)
    lab.connect(relay.server).set_all({"k": "new"})
    late.send("get k\r\n")
    wait_until(lambda: proxy.stats()["gets"] == 2)
    relay.release()
    assert (early.values()[0], late.values()[0]) == ([("k", b"old")], [("k", b"new")])


@pytest.mark.parametrize("size", [10, 20_000, 900_000])
def test_each_gets_the_reply_in_its_own_form(proxy, client, size):
    value = "x" * size
    client.set_all({"form": value})
    client.expect("get form form\r\nmg form v O1\r\nmg form v O2\r\nmg form v q\r\n",
                  hit(value, "form")[:-5] + hit(value, "form") +
                  "".join(f"VA {size}{flags}\r\n{value}\r\n" for flags in [" O1", " O2", ""]))
    with proxy.connect() as binary:
        binary.send(packet("get", b"form") * 3)
        assert [read_reply(binary.stream).value for _ in range(3)] == [value.encode()] * 3


def test_only_one_of_them_is_told_to_recache_a_stale_item(lab):
    server = lab.memcached()
    commands = "set k 0 0 1\r\nx\r\nmd k I\r\n" + "mg k v\r\n" * 3
    proxy, direct = lab.proxy([server]), lab.connect(server)
    direct.send(commands)
    expected = direct.finish()
    client = lab.connect(proxy)
    client.send(commands)
    assert client.finish().replace(b"OK", b"HD").split() == expected.replace(b"OK", b"HD").split()
    assert expected.count(b"W") == 1


def test_all_hear_of_a_failure(lab):
    fake = lab.fake()
    client = lab.connect(lab.proxy([fake], read_errors="error"))
    client.send("get k\r\n" * 3)
    backend = fake.accept()
    assert backend.line() == b"get k\r\n"
    backend.close()
    assert client.finish() == b"SERVER_ERROR backend connection lost\r\n" * 3
