"""Several pools, and the routes between them."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.load import Load
from harness.servers import free_port, named
from harness.wire import Connection, wait_until

ROUTES = [{"prefix": "s:", "pool": "sessions"}, {"prefix": "s:kept:", "pool": "default"}]


@pytest.fixture
def servers(lab):
    return lab.servers(2)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def pools(servers, port):
    return {"sessions": {"backends": named(servers[1:]), "listen": f"127.0.0.1:{port}"}}


@pytest.fixture
def routed(lab, servers, pools):
    return lab.proxy(servers[:1], threads=2, pools=pools, routes=ROUTES)


def test_the_longest_prefix_picks_the_pool_and_a_multi_get_stays_in_order(lab, servers, routed, run):
    keys = [f"{prefix}{i}" for i in range(50) for prefix in ("s:", "s", "s:kept:")]
    client = lab.connect(routed)
    client.set_all({key: key for key in keys})
    assert list(client.get_all(keys)) == keys
    assert list(lab.connect(servers[1]).get_all(keys)) == keys[::3]
    assert [routed.locate(key)["pool"] for key in keys[:3]] == ["sessions", "default", "default"]
    assert run("locate", "-c", routed.file, "s:1").stdout.split()[2] == servers[1].address
    assert run("locate", "-c", routed.file, "--pool", "default", "s:1").stdout.split()[2] == servers[0].address
    assert {hot["pool"] for hot in json.loads(routed.http("/hotkeys")[1])["keys"]} <= {"default", "sessions"}
    assert 'ketamux_backend_requests_total{pool="sessions",backend="b0"} 100' in routed.http("/metrics")[1]


def test_a_pools_own_listener_ignores_the_routes_and_flushes_it_alone(lab, routed, port):
    shared, own = lab.connect(routed), lab.keep(Connection(port))
    shared.set_all({"k": "shared", "s:1": "routed"})
    assert own.get_all(["k", "s:1"]) == {"s:1": b"routed"}
    assert own.ask("flush_all") == b"OK\r\n"
    assert shared.get_all(["k", "s:1"]) == {"k": b"shared"}
    own.set("s:1", "again")
    assert shared.ask("flush_all") == b"OK\r\n"
    assert shared.get_all(["k", "s:1"]) == {}


def test_each_pool_has_its_own_health(lab, servers, routed):
    servers[1].kill()
    routed.wait_for("b0", "down", pool="sessions")
    assert routed.http("/readyz") == (503, "no backend is up in pool sessions\n")
    client = lab.connect(routed)
    assert [client.set("k", "v"), client.set("s:1", "v")] == [b"STORED\r\n", b"SERVER_ERROR no backend is up\r\n"]


def test_without_a_default_pool_other_keys_are_refused(lab, pools):
    client = lab.connect(lab.proxy([], pools=pools, routes=ROUTES[:1]))
    assert [client.set("s:1", "v"), client.set("k", "v")] == [b"STORED\r\n", b"SERVER_ERROR no pool for this key\r\n"]
    assert client.get_all(["k", "s:1"]) == {"s:1": b"v"}


def test_routes_that_come_and_go_bring_back_no_old_value(lab, servers, pools):
    proxy = lab.proxy(servers[:1], threads=2)
    client = lab.connect(proxy)
    client.set_all({"k": "kept", "s:1": "first"})
    with Load(proxy, prefix="s"):
        for turn in range(4):
            proxy.reload(pools=pools, routes=ROUTES) if turn % 2 == 0 else proxy.reload(pools={}, routes=[])
            assert client.get_all(["k", "s:1"]) == {"k": b"kept"}
            client.set("s:1", str(turn))


def test_a_pool_that_is_added_with_its_own_port_keeps_what_its_servers_hold(lab, servers, pools, port):
    lab.connect(servers[1]).set("k", "warm")
    lab.proxy(servers[:1]).reload(pools=pools)
    assert lab.keep(Connection(port)).get("k") == b"warm"


def test_a_listener_that_returns_to_a_pool_finds_no_old_value(lab, servers, pools, port):
    pools["other"] = {"backends": named([lab.memcached()])}
    proxy = lab.proxy(servers[:1], pools=pools)
    client = lab.keep(Connection(port))
    for giver, taker in [("sessions", "other"), ("other", "sessions")]:
        client.set("k", giver)
        pools[taker]["listen"] = pools[giver].pop("listen")
        proxy.reload(pools=pools)
        assert client.get("k") is None


def test_diff_names_pools_and_routes_that_change(run, tmp_path):
    (tmp_path / "old.yml").write_text("backends: [a]\npools: {gone: {backends: [b]}}\n")
    (tmp_path / "new.yml").write_text("backends: [a]\npools: {s: {backends: [c]}}\nroutes: [{prefix: 's:', pool: s}]\n")
    assert run("diff", "old.yml", "new.yml").stdout.splitlines() == [
        "pool default: 0.00% of the keys move (exact)", "pool s is added", "pool gone is removed",
        "keys under 's:' move from pool default to pool s"]


def test_the_servers_of_a_removed_pool_are_let_go(lab):
    server = lab.memcached()
    proxy = lab.proxy(lab.servers(1), pools={"sessions": {"backends": named([server])}}, routes=ROUTES[:1])
    lab.connect(proxy).set_all({"s:1": "x"})
    del proxy.config["pools"], proxy.config["routes"]
    proxy.reload()
    direct = lab.connect(server)
    wait_until(lambda: sum(name.endswith(":listen_addr") for name in direct.stats("conns")) == 1, "the others to end")


def test_a_pool_that_is_made_again_waits_for_the_writes_of_the_removed_one(lab):
    relay, = lab.relays(1)
    with_pool = {"pools": {"sessions": {"backends": named([relay])}}, "routes": ROUTES[:1]}
    proxy = lab.proxy(lab.servers(1), timeout="300ms", **with_pool)
    client = lab.connect(proxy)
    relay.holds = lambda data: data.startswith(b"set s:1 ")
    wait_until(lambda: client.set("s:1", "old") == b"SERVER_ERROR backend timeout\r\n" and relay.held.is_set())
    del proxy.config["pools"], proxy.config["routes"]
    proxy.reload()
    client.set_all({"s:1": "new"})
    proxy.reload(**with_pool)
    relay.wait_for_probes(5)
    relay.release()
    direct = lab.connect(relay.server)
    wait_until(lambda: direct.get("s:1"), "the late write to land")
    proxy.wait_for("b0", "up", pool="sessions")
    assert client.get("s:1") != b"old"


def test_writes_that_wait_for_a_hand_over_are_answered_when_their_pool_is_removed(lab):
    relays = lab.relays(3)
    proxy = lab.proxy(lab.servers(1), threads=2, routes=ROUTES[:1], timeout="1h",
                      pools={"sessions": {"backends": named(relays), "warm_up": "1h"}})
    stuck, *writers = [lab.connect(proxy) for _ in range(5)]
    for relay in relays:
        relay.holds = lambda data: b"stuck" in data
    stuck.send("set s:0 0 0 5\r\nstuck\r\n")  # keeps one worker from ending the hand-over
    wait_until(lambda: any(relay.held.is_set() for relay in relays))
    slow = next(f"b{i}" for i, relay in enumerate(relays) if relay.held.is_set())
    with ThreadPoolExecutor(2) as admin:
        drain = admin.submit(proxy.http, f"/pools/sessions/backends/{slow}/drain", "POST")
        proxy.wait_for(slow, "drained", pool="sessions")
        for writer in writers:
            writer.send("set s:0 0 0 1\r\nx\r\n")
        reload = admin.submit(proxy.reload, pools={}, routes=[])
        wait_until(lambda: proxy.stats()["hand_over_waits"] > 0)
        for relay in relays:
            relay.release()
        drain.result()
        reload.result()
    for client in [stuck, *writers]:
        assert client.line() == b"STORED\r\n"


def test_each_socket_has_its_own_mode(lab, tmp_path):
    paths = {"0666": tmp_path / "open.sock", "0600": tmp_path / "closed.sock"}
    pools = {f"p{mode}": {"backends": [lab.memcached().address], "listen": [{"address": str(path), "mode": mode}]}
             for mode, path in paths.items()}
    lab.proxy(lab.servers(1), pools=pools)
    assert [path.stat().st_mode & 0o777 for path in paths.values()] == [0o666, 0o600]
