"""Keys are listed and purged through the proxy."""

import base64
import json
from urllib.parse import unquote

import pytest
from harness.items import dump, fill, found, wait_until_moved
from harness.pool import Pool
from harness.servers import free_port, named
from harness.wire import Connection, wait_until


def keys_in(listing):
    rows, end = listing
    assert end == b"END\r\n"
    return sorted(unquote(row["key"]) for row in rows)


def test_each_key_is_listed_once_and_none_of_the_proxys_own(lab, mode):
    proxy = mode.start(lab, lab.servers(3)).wait_until_probed()
    client = lab.connect(proxy)
    items = fill(client, 1000)
    wait_until_moved(proxy)
    for how in ("all", "hash"):
        assert keys_in(dump(client, f"lru_crawler metadump {how}")) == sorted(items)
    client.send("lru_crawler mgdump all\r\nmn\r\n")
    assert sorted(iter(client.line, b"EN\r\n")) == sorted(b"mg %s\r\n" % key.encode() for key in items)
    assert client.line() == b"MN\r\n"


def test_a_line_is_memcacheds_with_a_token_that_works(lab):
    proxy = lab.proxy(lab.servers(3), replicas=2).wait_until_probed()
    client, odd = lab.connect(proxy), base64.b64encode(b"a \r\n").decode()
    client.expect("set a%b 0 1000 1\r\n1\r\n", "STORED\r\n")
    (row,), _ = dump(client)
    assert row["key"] == "a%25b" and row.keys() >= {"exp", "la", "cas", "fetch", "cls", "size"}
    client.expect(f"cas a%b 0 0 1 {row['cas']}\r\n2\r\ndelete a%b\r\n", "STORED\r\nDELETED\r\n")
    if client.ask(f"ms {odd} 1 b\r\n1") == b"HD\r\n":  # as from memcached 1.6.10
        client.expect("lru_crawler mgdump hash\r\n", f"mg {odd} b\r\nEN\r\n")


def test_what_the_promise_hides_is_not_listed(lab):
    pool = Pool(lab, move_rate="off")
    stale, kept = (keys := pool.fill(40))[:20], keys[20:]
    with pool.outage(0):
        pool.delete(stale)
    assert keys_in(dump(pool.reader)) == sorted(kept)
    strays = pool.proxy.keys_of("b1", 5, "stray")
    lab.connect(pool.servers[2]).set_all(dict.fromkeys(strays, "1"))
    assert keys_in(dump(pool.reader)) == sorted(kept)


def test_a_listener_lists_only_its_own_keys(lab):
    servers, port = lab.servers(2), free_port()
    proxy = lab.proxy(servers[:1], pools={"own": {"backends": named(servers[1:]), "listen": f"127.0.0.1:{port}"},
                                          "routed": {"backends": named(servers[:1])}},
                      routes=[{"prefix": "routed:", "pool": "routed"}]).wait_until_probed()
    main, own = lab.connect(proxy), lab.keep(Connection(port))
    items, others = fill(main, 50) | fill(main, 50, "routed"), fill(own, 50, "own")
    assert keys_in(dump(main)) == sorted(items) and keys_in(dump(own)) == sorted(others)


@pytest.mark.parametrize("is_down, cause", [(False, "metadump not allowed"), (True, "it is down")])
def test_a_server_that_cannot_be_listed_makes_it_an_error(lab, command, is_down, cause):
    servers = [lab.memcached(), lab.memcached("-X")]
    proxy = lab.proxy(servers)
    client = lab.connect(proxy)
    fill(client, 50)
    if is_down:
        servers[1].kill()
        proxy.wait_for("b1", "down")
        wait_until_moved(proxy)
    _, end = dump(client)
    assert end.startswith(b"SERVER_ERROR cannot list the keys of backend b1") and cause in end.decode()
    assert client.read() == b""  # so that a script that waits for END does not hang
    for words in (["keys"], ["purge", "--prefix", "idle", "--yes"]):
        result = command(proxy, *words)
        assert result.returncode == 1 and cause in result.stderr


def test_a_slow_reader_costs_little_memory_and_holds_up_nobody(lab, sanitized):
    (server,) = lab.servers(1)
    direct, count = lab.connect(server), 100_000
    direct.expect("".join(f"set {i:0250} 0 0 0 noreply\r\n\r\n" for i in range(count)) + "mn\r\n", "MN\r\n")
    proxy = lab.proxy([server]).wait_until_probed()
    before, slow = proxy.status("VmHWM"), lab.connect(proxy)
    slow.send("lru_crawler metadump all\r\n")
    assert slow.line().startswith(b"key=")
    assert len(dump(direct, "lru_crawler metadump hash")[0]) >= count and lab.connect(proxy).get("a") is None
    assert sum(1 for _ in iter(slow.line, b"END\r\n")) == count - 1
    assert sanitized or proxy.status("VmHWM") - before < 8 << 20  # of 32 MB that were listed


def test_a_client_that_leaves_ends_its_listing(lab):
    proxy = lab.proxy(lab.servers(2)).wait_until_probed()
    items = fill(lab.connect(proxy), 3000)
    for _ in range(10):
        with proxy.connect() as client:
            client.ask("lru_crawler metadump all")
            client.reset()
    client = lab.connect(proxy)
    assert keys_in(wait_until(lambda: (listing := dump(client))[1] == b"END\r\n" and listing)) == sorted(items)


def test_keys_gives_sizes_and_lifetimes(lab, command):
    proxy = lab.proxy(lab.servers(2)).wait_until_probed()
    client = lab.connect(proxy)
    items = fill(client, 100)
    client.expect(b"set brief:\x1b 0 1000 500\r\n" + b"x" * 500 + b"\r\n", "STORED\r\n")
    assert len(command(proxy, "keys").stdout.splitlines()) == len(items) + 1
    (row,) = map(json.loads, command(proxy, "keys", "--prefix", "brief", "--json").stdout.splitlines())
    assert 500 < row["size"] < 600 and 990 < row["ttl"] <= 1001
    assert "\x1b" not in command(proxy, "keys", "--prefix", "brief").stdout
    assert "no pool is named" in command(proxy, "keys", "--pool", "none").stderr


def test_a_purge_deletes_every_copy_of_its_keys_and_no_others(lab, mode, command):
    servers = lab.servers(3)
    proxy = mode.start(lab, servers).wait_until_probed()
    client = lab.connect(proxy)
    doomed, kept = fill(client, 500, "user:1"), fill(client, 500, "user:2")
    wait_until_moved(proxy)
    assert found(client, doomed) == doomed
    purge = ["purge", "--prefix", "user:1"]
    assert "'user:1': 500;" in command(proxy, *purge).stdout and found(client, doomed) == doomed
    assert command(proxy, *purge, "--yes").stdout == "keys deleted: 500\n"
    assert found(client, doomed | kept) == kept
    assert not any(found(lab.connect(server), doomed) for server in servers)


def test_a_purge_is_refused_with_no_prefix_or_where_a_flush_is(lab, command):
    proxy = lab.proxy(lab.servers(1)).wait_until_probed()
    client = lab.connect(proxy)
    items = fill(client, 10)
    assert "needs a prefix" in command(proxy, "purge", "--prefix", "", "--yes").stderr
    assert [proxy.http(path, "POST")[0] for path in ("/purge", "/purge?prefix=")] == [400, 400]
    assert proxy.http("/purge?prefix=idle")[0] == 405
    proxy.reload(allow_flush_all=False)
    assert "allow_flush_all" in command(proxy, "purge", "--prefix", "idle", "--yes").stderr
    assert found(client, items) == items


def test_a_purge_of_one_pool_leaves_the_keys_of_another_on_the_same_server(lab, command):
    servers = lab.servers(1)
    proxy = lab.proxy(servers, pools={"o": {"backends": [servers[0].address]}}, routes=[{"prefix": "u:o", "pool": "o"}])
    client = lab.connect(proxy)
    doomed, kept = fill(client, 10, "u:d"), fill(client, 10, "u:o")
    assert command(proxy, "purge", "--prefix", "u", "--pool", "default", "--yes").stdout == "keys deleted: 10\n"
    assert found(client, doomed | kept) == kept


def test_a_source_that_is_out_makes_a_list_an_error(lab):
    pool = Pool(lab, warm_up="1h", move_rate="off")
    pool.fill(10)
    pool.proxy.drain("b0")
    pool.relays[0].cut()
    wait_until(lambda: b"it is down" in dump(lab.connect(pool.proxy))[1], "the outage")
