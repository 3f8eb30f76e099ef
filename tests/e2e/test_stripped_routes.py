"""A route with `strip`: backends get the key without its prefix, and the client gets it back as it wrote it."""

import base64
import random
import re
from urllib.parse import unquote

import pytest

from harness import binary
from harness.modes import PLAIN, REPLICAS, WARM_UP, only_in

PREFIX = "/*/app/"
ROUTE = {"prefix": PREFIX, "pool": "default", "strip": True}


@pytest.fixture(scope="module")
def proxy(module_lab):
    servers = module_lab.servers(2)
    started = module_lab.proxy(servers, threads=2, routes=[ROUTE]).wait_until_probed()
    started.servers = servers
    return started


def encoded(key):
    return base64.b64encode(key.encode()).decode()


SCRIPT = [
    "get {k}", "gets {k}", "mg {k} k v Oa", "mg {b} b k v", "me {k}", "delete {k}", "md {k} k", "incr {k} 1",
    "set {k} 5 0 2\r\n10", "add {k} 0 0 1\r\nx", "get {k}", "get {k} {k}:absent {k}", "gat 100 {k}", "touch {k} 100",
    "incr {k} 5", "decr {k} 2", "mg {k} s k f v Oa", "mg {b} b v", "ma {k} k v", "append {k} 0 0 1\r\n0",
    "ms {k} 3 k T0\r\nabc", "mg {k} q k", "ms {b} 3 b k\r\ndef", "mg {b} k b v", "cas {k} 0 0 1 1\r\nx",
    "md {b} b k", "get {k}",
    "set {k} 0 0 40000\r\n" + "v" * 40000, "get {k}", "delete {k} noreply", "get {k}"]


def test_the_replies_are_those_that_memcached_gives_for_the_whole_key(lab, client, version):
    key = PREFIX + "k"
    script = [line for line in SCRIPT if version >= (1, 6, 18) or not line.startswith("m")]
    stream = "".join(line.format(k=key, b=encoded(key)) + "\r\n" for line in script)
    direct = lab.connect(lab.memcached())
    for each in (client, direct):
        each.send(stream)
    assert client.finish() == direct.finish()


def test_binary_replies_are_those_that_memcached_gives_for_the_whole_key(lab, client, version):
    stream = binary.random_packets(random.Random(1), PREFIX.encode() + b"binary", 600, version) + binary.packet("quit")
    direct = lab.connect(lab.memcached())
    replies = []
    for each in (client, direct):
        each.send(stream)
        replies.append([reply._replace(cas=0) for reply in iter(lambda: binary.read_reply(each), None)])
    assert replies[0] == replies[1] and any(reply.key.startswith(PREFIX.encode()) for reply in replies[0])


def test_both_names_are_one_item(proxy, client):
    client.set_all({PREFIX + "one": "1", "two": "2"})
    assert client.get_all(["one", PREFIX + "two", PREFIX + "one"]) == {"one": b"1", PREFIX + "two": b"2",
                                                                       PREFIX + "one": b"1"}
    token = re.fullmatch(rb"VALUE /\*/app/one 0 1 (\d+)\r\n", client.ask(f"gets {PREFIX}one"))[1].decode()
    client.read(len("1\r\nEND\r\n"))
    assert client.ask(f"cas one 0 0 1 {token}\r\n3") == b"STORED\r\n"
    assert client.ask(f"me {PREFIX}one").startswith(b"ME /*/app/one exp=")
    assert proxy.locate(PREFIX + "one")["backend"] == proxy.locate("one")["backend"]
    for server in proxy.servers:
        with server.connect() as direct:
            assert direct.get(PREFIX + "one") is None


def test_odd_keys_leave_the_connection_in_step(client):
    client.expect(f"set {PREFIX}noreply 0 0 1\r\nx\r\ndelete {PREFIX}noreply\r\nget {PREFIX}\r\n"
                  f"set {PREFIX} 0 0 1\r\nx\r\nset {PREFIX}ketamux:board 0 0 1\r\nx\r\nmn\r\n",
                  "STORED\r\nDELETED\r\nEND\r\nSERVER_ERROR no pool for this key\r\n"
                  "SERVER_ERROR key is one of the proxy's own\r\nMN\r\n")


@only_in(PLAIN, REPLICAS, WARM_UP)
def test_a_clients_commands_keep_their_order_under_both_names(lab, mode):
    near = {"prefixes": [""], "ttl": "1h"}
    client = lab.connect(mode.start(lab, lab.servers(3), routes=[ROUTE], near_cache=near).wait_until_probed())
    client.set("n", "0")
    client.expect(f"incr {PREFIX}n 1\r\nget n\r\n" * 200,
                  "".join(f"{i}\r\nVALUE n 0 {len(str(i))}\r\n{i}\r\nEND\r\n" for i in range(1, 201)))


def test_a_route_can_strip_a_part_of_its_prefix_and_lists_keys_with_it(lab):
    other = lab.memcached()
    proxy = lab.proxy(lab.servers(1), pools={"sessions": {"backends": [other.address]}},
                      routes=[{"prefix": "/east/app/s:", "pool": "sessions", "strip": "/east/app/"}])
    client = lab.connect(proxy.wait_until_probed())
    client.set_all({"/east/app/s:1": "a", "s:1": "b"})
    assert lab.connect(other).get("s:1") == b"a"
    client.send("lru_crawler metadump all\r\n")
    listed = [unquote(line.split()[0][4:].decode()) for line in iter(client.line, b"END\r\n")]
    assert sorted(listed) == ["/east/app/s:1", "s:1"]


def test_a_new_route_costs_no_item_and_one_that_returns_brings_no_old_value(lab):
    proxy = lab.proxy(lab.servers(1), pools={"other": {"backends": [lab.memcached().address]}})
    client = lab.connect(proxy.wait_until_probed())
    client.set("k", "old")
    proxy.reload(routes=[ROUTE])
    assert client.get(PREFIX + "k") == b"old"
    proxy.reload(routes=[ROUTE | {"pool": "other"}])
    client.set(PREFIX + "k", "new")
    proxy.reload(routes=[ROUTE])
    assert client.get(PREFIX + "k") is None


@pytest.mark.parametrize("text, cause", [
    ("routes: [{prefix: /a/, pool: default, strip: /b/}]", "'/b/' is not true, false or the start"),
    ("routes: [{prefix: /a/, pool: default, also: [default]}]", "'default' is the pool that gets these writes"),
    ("routes: [{prefix: /a/, pool: default, also: [wset]}]", "did you mean 'west'"),
    ("invalidate: [west, West]", "duplicate pool 'west'"),
    ("invalidate: twin", "a:11211 is in both pools"),
    ("leases: {wait: 1s}", "list the 'prefixes'"),
    ("leases: {prefixes: [a], wait: 2h}", "is not between 0"),
])
def test_a_mistake_is_named(run, lab, text, cause):
    file = lab.file("bad.yml", "backends: [a]\npools: {west: {backends: [w]}, twin: {backends: [a]}}\n" + text)
    result = run("check", "-c", file)
    assert result.returncode != 0 and cause in result.stderr
