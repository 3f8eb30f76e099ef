"""What the wire cases and the differential test cannot show: sizes, CAS, and the proxy's own answers."""

import base64
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.dialect import TOO_OLD
from harness.wire import wait_until

TOO_LARGE = b"SERVER_ERROR object too large for cache\r\n"


def test_keys_are_where_locate_says(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers)
    placed = [dict.fromkeys(proxy.keys_of(f"b{i}", 30), b"x") for i in range(3)]
    everything = placed[0] | placed[1] | placed[2]
    lab.connect(proxy).set_all(everything)
    assert [lab.connect(server).get_all(everything) for server in servers] == placed


def test_values_of_every_size(lab):
    client = lab.connect(lab.proxy(lab.servers(2, "-I", "32m")))
    generator = random.Random(1)
    sizes = [0, 1, 16 << 20] + [(1 << bits) + delta for bits in range(6, 22) for delta in (-34, -2, 0, 1)]
    for size in sizes:
        value = generator.randbytes(size)
        assert client.set(f"size:{size}", value) == b"STORED\r\n"
        client.send(f"get size:{size} size:0 size:{size}\r\nmg size:{size} v\r\n")
        assert client.values() == ([(f"size:{size}", value), ("size:0", b""), (f"size:{size}", value)], b"END\r\n")
        assert client.line() + client.read(size + 2) == b"VA %d\r\n%s\r\n" % (size, value)


@pytest.mark.parametrize("verb", ["get", "gets", "gat 0", "gats 0"])
def test_a_long_multiget_keeps_order_and_duplicates(client, verb):
    stored = {f"long:{i}": b"%d" % i for i in range(0, 300, 2)}
    client.set_all(stored)
    keys = random.Random(2).choices([f"long:{i}" for i in range(300)], k=100_000 if verb == "get" else 5000)
    client.send(f"{verb} {' '.join(keys)}\r\n")
    assert client.values() == ([(key, stored[key]) for key in keys if key in stored], b"END\r\n")


def test_a_long_key_spoils_only_its_own_multiget(client):
    client.expect(f"set a 0 0 1\r\nx\r\nget a {'k' * 251} a\r\nget a\r\n",
                  "STORED\r\nCLIENT_ERROR bad command line format\r\nVALUE a 0 1\r\nx\r\nEND\r\n")


def test_cas_tokens_work_in_both_protocols(client, version):
    client.set("token", "a")
    token = client.ask("gets token").split()[4].decode()
    assert client.read(8) == b"a\r\nEND\r\n"
    assert client.ask("mg token Oo c s") == f"HD Oo c{token} s1\r\n".encode()
    assert re.fullmatch(rb"ME token exp=-1 la=\d+ cas=%s .*\r\n" % token.encode(), client.ask("me token"))
    client.expect(f"cas token 0 0 1 {token}\r\nb\r\n" * 2, "STORED\r\nEXISTS\r\n")
    token = client.ask("ms token 1 c\r\nc" if version >= (1, 6, 10) else "mg token c").split()[1][1:].decode()
    client.expect(f"ms token 1 C{token}\r\nd\r\n" * 2, "HD\r\nEX\r\n")


def test_a_key_with_line_breaks_cannot_split_a_reply(client, version):
    """memcached echoes such a key raw when N made the item."""
    raw = "a\r\nVA 4\r\nevil\r\nEN"
    key = base64.b64encode(raw.encode()).decode()
    if version < (1, 6, 10):
        client.expect(f"me {key} b\r\nmd {key} k b\r\n", f"EN\r\n{TOO_OLD}\r\n")
        return
    client.expect(f"mg {key} b k N0 s\r\nmn\r\n", f"HD k{key} b s0 W\r\nMN\r\n")
    client.expect(f"me {key} b\r\n", f"ME {raw} exp=-1")
    assert b" cas=" in client.line()
    client.expect(f"md {key} k b\r\nmn\r\n", f"HD k{key} b\r\nMN\r\n")


@pytest.mark.parametrize("request_", ["delete nul\0b", "get nul\0b", "mg nul\0b v", "set nul\0b 0 0 10\r\ndelete nul"])
def test_a_nul_in_a_line_is_refused(client, request_):
    client.set("nul", "kept")
    assert client.ask(request_) == b"CLIENT_ERROR bad command line format\r\n"
    assert client.get("nul") == b"kept"


@pytest.mark.parametrize("limit", ["1000", "16MiB"], ids=["refused by the proxy", "refused by the backend"])
def test_an_oversized_value(lab, version, limit):
    client = lab.connect(lab.proxy(lab.servers(2), limits={"value_size": limit}))
    size = 3 << 20
    for line, reply, left in [(f"set k 0 0 {size}", TOO_LARGE, None), (f"set k 0 0 {size} noreply", b"", None),
                              (f"ms k {size} q MA", TOO_LARGE, None), (f"ms aw== {size} b", TOO_LARGE, None),
                              (f"add k 0 0 {size}", TOO_LARGE, b"old"), (f"append k 0 0 {size}", TOO_LARGE, b"old"),
                              (f"replace k 0 0 {size} noreply", b"", b"old"),
                              (f"cas k 0 0 {size} 1", TOO_LARGE, b"old")]:
        if version < (1, 6, 10) and line.endswith("MA"):  # which goes as `append`
            continue
        client.set("k", "old")
        client.expect(f"{line}\r\n{'x' * size}\r\nmn\r\n", reply + b"MN\r\n")
        assert client.get("k") == left, line


def test_the_value_limit_is_exact(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], limits={"value_size": 1000}, read_errors="error")
    client = lab.connect(proxy)
    assert client.set("k", "x" * 1001) == TOO_LARGE
    assert client.set("k", "x" * 1000) == b"STORED\r\n"
    lab.connect(server).set("direct", "x" * 1001)
    client.send("get direct k\r\n")
    assert client.values() == ([("k", b"x" * 1000)], b"SERVER_ERROR value is over limits.value_size\r\n")
    assert proxy.stats()["refused_values"] == 1


def test_a_half_close_gets_all_of_its_replies(client):
    client.set("half", "x" * 100_000)
    client.send("get half\r\n" * 300)
    assert client.finish() == (b"VALUE half 0 100000\r\n" + b"x" * 100_000 + b"\r\nEND\r\n") * 300


def test_noreply_writes_outlive_their_connection(proxy, client):
    with proxy.connect() as writer:
        writer.send("".join(f"set gone:{i} 0 0 1 noreply\r\nx\r\n" for i in range(5000)))
    wait_until(lambda: len(client.get_all(f"gone:{i}" for i in range(5000))) == 5000)


def test_every_client_gets_its_own_replies(proxy):
    def work(number):
        with proxy.connect() as client:
            for step in range(100):
                key, value = f"own:{number}", f"{number:02}:{step:02}"
                client.expect(f"set {key} 0 0 5\r\n{value}\r\nget none {key}\r\nmg {key} v O1\r\n",
                              f"STORED\r\nVALUE {key} 0 5\r\n{value}\r\nEND\r\nVA 5 O1\r\n{value}\r\n")

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(work, range(32)))


def test_neighbouring_gets_leave_as_one_line(lab):
    fake = lab.fake()
    client = lab.connect(lab.proxy([fake]))
    client.send("get a\r\nget b a\r\ngets c\r\ndelete  d noreply\r\nget e\r\n")
    backend = fake.accept()
    assert [backend.line() for _ in range(4)] == [b"get a b\r\n", b"gets c\r\n", b"delete d\r\n", b"get e\r\n"]
    backend.send("VALUE b 0 1\r\nx\r\nEND\r\nEND\r\nDELETED\r\nEND\r\n")
    assert client.finish() == b"END\r\nVALUE b 0 1\r\nx\r\nEND\r\nEND\r\nEND\r\n"


def test_flags_of_newer_servers_are_passed_on(lab):
    fake = lab.fake()
    client = lab.connect(lab.proxy([fake]))
    client.send("ms k 1 Oo E+77 s q\r\nx\r\nmd k x\r\n")
    backend = fake.accept()
    assert [backend.line() for _ in range(2)] == [b"ms k 1 E77 s O0001\r\n", b"x\r\n"]
    backend.send("NS s1 O0001\r\n")
    assert backend.line() == b"md k x O0002\r\n"
    backend.send("HD O0002\r\n")
    assert client.finish() == b"NS Oo s1\r\nHD\r\n"


def test_a_ready_reply_does_not_wait_for_a_stalled_backend(lab):
    stalled = lab.fake()
    proxy = lab.proxy([lab.memcached(), stalled], timeout="1h")
    client = lab.connect(proxy)
    client.expect(f"get {proxy.keys_of('b0', 1)[0]}\r\nmg {proxy.keys_of('b1', 1)[0]}\r\n", "END\r\n")
    stalled.accept().send("EN\r\n")
    assert client.line() == b"EN\r\n"


def test_flush_all_reaches_every_backend(lab):
    servers = lab.servers(3)
    client = lab.connect(lab.proxy(servers))
    items = {f"k{i}": b"x" for i in range(50)}
    for command, reply in [("flush_all", "OK\r\n"), ("flush_all 0 noreply", "")]:
        client.set_all(items)
        client.expect(f"{command}\r\nget {' '.join(items)}\r\n", reply + "END\r\n")
    client.set_all(items)
    assert client.ask("flush_all 1000") == b"OK\r\n"
    assert client.get_all(items) == items
    assert [server.stat("cmd_flush") for server in servers] == [3, 3, 3]


def test_flush_all_can_be_refused_by_the_proxy_or_a_backend(lab):
    server = lab.memcached()
    assert lab.connect(lab.proxy([server], allow_flush_all=False)).ask("flush_all") == \
        b"CLIENT_ERROR flush_all not allowed\r\n"
    assert server.stat("cmd_flush") == 0
    lab.connect(lab.proxy([lab.memcached("-F"), server])).expect("flush_all\r\nmn\r\n",
                                                                 "CLIENT_ERROR flush_all not allowed\r\nMN\r\n")


def test_stats_count_the_commands_before_them(lab):
    proxy = lab.proxy(lab.servers(2))
    client = lab.connect(proxy)
    client.send("set a 0 0 1 noreply\r\nx\r\nmg a q\r\nmg b q\r\nmg c q\r\nstats\r\n")
    assert client.line() == b"HD\r\n"
    stats = dict(line.decode().split()[1:] for line in iter(client.line, b"END\r\n"))
    expected = {"pid": str(proxy.process.pid), "cmd_set": "1", "cmd_get": "3", "get_hits": "1", "get_misses": "2",
                "curr_connections": "1", "version": "1.6.18-ketamux"}
    assert {name: stats[name] for name in expected} == expected
    assert client.ask("stats reset") == b"RESET\r\n"
    assert client.stats()["cmd_get"] == "0"
    assert proxy.stats()["gets"] == 3


@pytest.mark.parametrize("topic", ["settings", "items", "slabs", "sizes", "conns", "cachedump 1 0", "detail dump"])
def test_stats_topics_are_well_formed(client, topic):
    client.send(f"stats {topic}\r\nmn\r\n")
    assert re.fullmatch(rb"(STAT \S+ \S+\r\n)*END\r\nMN\r\n", client.finish())


@pytest.mark.parametrize("command", ["watch", "shutdown", "lru_crawler enable", "cache_memlimit 8", "slabs"])
def test_server_administration_is_not_passed_on(client, command):
    client.expect(f"{command}\r\nmn\r\n", "ERROR\r\nMN\r\n")


def test_an_endless_line_is_refused(client):
    client.send("mn\r\nset " + "k" * 3000)
    assert client.read() == b"MN\r\nCLIENT_ERROR line too long\r\n"
