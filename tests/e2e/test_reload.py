"""Changing the config of a running proxy, and draining backends."""

import json
import re
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.load import Load
from harness.pool import NEW, OLD, Pool
from harness.servers import accepts, free_port, named
from harness.wire import Connection, wait_until


def test_every_kind_of_change_under_load_fails_no_request(lab):
    a, b, c, d = lab.servers(4)
    proxy = lab.proxy([a, b], threads=2, read_errors="error")
    with Load(proxy) as load:
        for change in [{"backends": named([a, b, c])}, {"backends": named([None, b, c])}, {"timeout": "7s"},
                       {"backends": named([d, b, c])}, {"backends": named([c, b, d])}, {"limits": {"memory": "64MiB"}},
                       {"backends": [entry | {"weight": i + 1} for i, entry in enumerate(named([c, b, d]))]},
                       {"ring": {"distribution": "rendezvous"}}, {"health": {"interval": "50ms"}}]:
            proxy.reload(**change)
            load.go_on()
        for action in ["drain", "undrain"]:
            proxy.drain("b1", action)
            load.go_on()
    stats = proxy.stats()
    assert (stats["reloads"], stats["failed_requests"], stats["connections"]) == (9, 0, 4)


def test_hup_reloads_and_the_log_says_what_moved(lab):
    servers = lab.servers(4)
    proxy = lab.proxy(servers[:3])
    proxy.file.write_text(json.dumps(proxy.config | {"backends": named(servers), "timeout": "2s"}))
    proxy.process.send_signal(signal.SIGHUP)
    line = wait_until(lambda: re.search(r"reloaded: (.*); about ([\d.]+)% of the keys moved", proxy.log()))
    assert line[1] == "timeout from 5s to 2s, added backend b3"
    assert float(line[2]) == pytest.approx(25, abs=2)
    assert proxy.backends()["b3"]["state"] == "up"


def test_the_log_names_the_keys_that_move_though_no_ring_changes(lab):
    *servers, other = lab.servers(3)
    port, spare = (f"127.0.0.1:{free_port()}" for _ in range(2))
    proxy = lab.proxy(servers, pools={"other": {"backends": [other.address], "listen": [port, spare]}})
    for change, moves in [
            ({"timeout": "2s"}, "no ring moved a key"),
            ({"routes": [{"prefix": "a:", "pool": "other"}]}, "keys under 'a:' move from pool default to pool other"),
            ({"backends": [each | {"drained": each["name"] == "b1"} for each in named(servers)]},
             "keys move away from backend b1"),
            ({"listen": port, "pools": {"other": {"backends": [other.address], "listen": spare}}},
             f"keys sent to {port} move from pool other to the routes")]:
        proxy.reload(**change)
        line = next(each["text"] for each in proxy.stats()["events"] if each["text"].startswith("reloaded"))
        assert line.endswith("; " + moves)


def test_unchanged_backends_keep_their_connections_health_and_counters(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:2])
    client, keys = lab.connect(proxy), proxy.keys_of("b0", 20)
    client.get_all(keys)
    servers[1].kill()
    proxy.wait_for("b1", "down")
    proxy.reload(backends=named(servers))
    client.get_all(proxy.keys_of("b0", 20))
    first, second, _ = proxy.backends().values()
    assert (first["requests"], first["connections"]) == (40, 1)
    assert (second["state"], second["ejections"]) == ("down", 1)


def test_a_removed_backend_finishes_what_it_owes_and_is_then_let_go(lab):
    fake, server = lab.fake(), lab.memcached()
    proxy = lab.proxy([fake], warm_up="0s", timeout="1h")
    client = lab.connect(proxy)
    client.send("incr k 1\r\n")
    backend = fake.accept()
    assert backend.line() == b"incr k 1\r\n"
    with ThreadPoolExecutor(1) as admin:
        reload = admin.submit(proxy.reload, backends=named([None, server]))
        wait_until(lambda: "b0" not in proxy.backends())
        backend.send("7\r\n")
        assert client.line() == b"7\r\n"
        assert backend.line() == b""
        reload.result()


def test_a_reload_that_is_queued_behind_another_is_acknowledged_once_it_is_in_effect(lab):
    first, slow, last = lab.relays(3)
    proxy = lab.proxy([first], threads=2, warm_up="0s")
    clients = [lab.connect(proxy) for _ in range(2)]
    slow.holds = last.holds = lambda data: True
    with ThreadPoolExecutor(2) as admins:
        earlier = admins.submit(proxy.reload, backends=named([None, slow]))
        wait_until(slow.held.is_set)
        later = admins.submit(proxy.reload, backends=named([None, None, last]), limits={"value_size": 100})
        slow.release()
        wait_until(last.held.is_set)
        assert not later.done()
        last.release()
        later.result()
        assert list(proxy.backends()) == ["b2"]
        for number, client in enumerate(clients):
            assert client.set(f"k{number}", "x" * 101) == b"SERVER_ERROR object too large for cache\r\n"
            client.set_all({f"k{number}": "x"})
        earlier.result()
    assert len(lab.connect(last.server).get_all(["k0", "k1"])) == 2


def test_new_limits_and_timeouts_apply_to_open_connections(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], timeout="1h", health={"failures": 1000})
    client = lab.connect(proxy)
    assert client.set("k", "x" * 2000) == b"STORED\r\n"
    proxy.reload(limits={"value_size": 1000, "clients": 1}, timeout="50ms")
    assert client.set("k", "x" * 2000) == b"SERVER_ERROR object too large for cache\r\n"
    assert lab.connect(proxy).line() == b"ERROR Too many open connections\r\n"
    server.freeze()
    assert client.set("k", "x") == b"SERVER_ERROR backend timeout\r\n"


def test_listeners_come_and_go_and_their_clients_stay(lab):
    proxy = lab.proxy([lab.memcached()])
    client, path, admin = lab.connect(proxy), lab.folder / "s", free_port()
    proxy.reload(listen=str(path), socket_mode="0640", admin=f"127.0.0.1:{admin}")
    old_admin, proxy.admin_port = proxy.admin_port, admin
    wait_until(lambda: not accepts(proxy.port) and not accepts(old_admin))
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert client.set("k", "x") == b"STORED\r\n"
    assert lab.keep(Connection(str(path))).get("k") == b"x"
    proxy.reload(listen=f"127.0.0.1:{proxy.port}")
    wait_until(lambda: not path.exists())


def test_a_bad_file_changes_nothing_and_is_shown_everywhere(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers)
    good = f"listen: 127.0.0.1:{proxy.port}\nadmin: 127.0.0.1:{proxy.admin_port}\nbackends:\n"
    good += "".join(f"- {server.address}\n" for server in servers)
    proxy.file.write_text(good)
    assert proxy.http("/reload", "POST")[0] == 200
    holder = lab.keep(socket.create_server(("127.0.0.1", 0)))
    with Load(proxy, clients=1) as load:
        for text, cause in [("", "'backends' is missing"), (good[:-3], "half-saved"), (good + "- [", "not valid YAML"),
                            (good + "timout: 1s\n", ":6:1: unknown key 'timout'"),
                            (good + "threads: 2\n", "changing 'threads' from 1 to 2 needs a restart"),
                            (good + "admin_token_file: /absent\n", "admin_token_file '/absent'"),
                            (good.replace(str(proxy.port), str(holder.getsockname()[1])), "already in use")]:
            proxy.file.write_text(text)
            status, body = proxy.http("/reload", "POST")
            assert status == 400 and cause in body
            assert wait_until(lambda: cause in proxy.log()) and cause in proxy.stats()["reload_error"]
            assert "ketamux_last_reload_failed 1" in proxy.http("/metrics")[1]
            assert list(proxy.backends()) == [server.address for server in servers]
    assert load.misses == [0]
    proxy.file.write_text(good.rstrip())
    assert proxy.http("/reload", "POST")[0] == 200
    assert (proxy.stats()["reload_error"], proxy.stats()["reload_failures"]) == (None, 7)


def test_a_drained_backend_gets_no_requests_and_returns_with_what_did_not_change(lab):
    pool = Pool(lab, count=2)
    keys = pool.fill(20)
    pool.proxy.drain("b0")
    pool.proxy.reload(timeout="4s")
    drained = pool.proxy.backends()["b0"]
    assert (drained["state"], drained["share"], drained["ejections"]) == ("drained", 0, 0)
    assert pool.proxy.http("/pools/default/backends/b1/drain", "POST")[0] == 409
    assert pool.proxy.http("/pools/default/backends/b7/drain", "POST")[0] == 404
    pool.store(keys[:10], NEW)
    assert pool.proxy.backends()["b0"]["requests"] == drained["requests"]
    pool.proxy.drain("b0", "undrain")
    assert OLD not in pool.read(keys[:10])
    assert pool.hits(keys[10:]) == 10


@pytest.mark.parametrize("how", ["lose", "remove", "drain"])
def test_the_earlier_owners_copies_do_not_come_back(lab, how):
    pool = Pool(lab, count=2)
    keys = [f"k{i}" for i in range(200)]
    pool.store(keys, OLD)
    pool.relays += lab.relays(1)
    pool.proxy.reload(backends=named(pool.relays))
    pool.store(keys, NEW)
    {"lose": lambda: pool.lose(2), "remove": lambda: pool.proxy.reload(backends=named(pool.relays[:2])),
     "drain": lambda: pool.proxy.drain("b2")}[how]()
    assert pool.read(keys) == {NEW}
    assert pool.hits(keys) > 100


@pytest.mark.parametrize("detour", [lambda a, b, c: named([None, b, c]), lambda a, b, c: named([b, a, c]),
                                    lambda a, b, c: [named([a])[0] | {"weight": 9}, *named([None, b, c])]],
                         ids=["removed", "swapped", "reweighted"])
def test_a_change_that_is_undone_brings_no_old_value_back(lab, detour):
    pool = Pool(lab)
    keys = [f"k{i}" for i in range(200)]
    pool.store(keys, OLD)
    pool.proxy.reload(backends=detour(*pool.relays))
    pool.store(keys, NEW)
    pool.proxy.reload(backends=named(pool.relays))
    assert pool.read(keys) == {NEW}


@pytest.mark.parametrize("is_drained", [False, True])
def test_a_server_that_is_added_again_waits_for_the_writes_of_its_old_connection(lab, is_drained):
    pool = Pool(lab, timeout="300ms")
    relay, (key,) = pool.relays[0], pool.proxy.keys_of("b0", 1)
    relay.holds = lambda data: data.startswith(f"set {key} ".encode())
    assert pool.writer.set(key, OLD) == b"SERVER_ERROR backend timeout\r\n"
    pool.proxy.reload(backends=named([None, *pool.relays[1:]]))
    pool.store([key], NEW)
    pool.proxy.reload(backends=named(pool.relays))
    if is_drained:
        pool.proxy.drain("b0")
    relay.wait_for_probes(5)
    relay.release()
    wait_until(lambda: pool.on_server(0, [key]), "the late write to land")
    if is_drained:
        pool.proxy.drain("b0", "undrain")
    pool.proxy.wait_for("b0", "up")
    assert OLD not in pool.read([key])
