"""`access`: which pools, prefixes and commands each user has, and how many clients and keys a second."""

import base64
import time

import pytest

from harness import binary
from harness.wire import Connection, wait_until

DENIED = b"CLIENT_ERROR access denied"
USERS = "".join(f"{name}:secret\n" for name in ["shop", "blog", "reader", "writer", "admin", "stranger"])
ACCESS = {
    "shop": {"pools": ["default"], "prefixes": ["shop:", "s:", "k"], "allow": ["read", "write", "list", "flush"]},
    "blog": {"pools": ["sessions"], "allow": ["read", "write", "flush", "list"]},
    "reader": {"allow": "read"}, "writer": {"allow": ["Write"]}, "admin": {}}


def start(lab, access=ACCESS, **settings):
    pools = {"sessions": {"backends": [lab.memcached().address]}, "west": {"backends": [lab.memcached().address]}}
    routes = [{"prefix": "s:", "pool": "sessions"}, {"prefix": "/east/", "pool": "default", "strip": True},
              {"prefix": "/*/", "pool": "default", "strip": True, "also": ["west"]}]
    return lab.proxy(lab.servers(2), asks={"auth": True}, users_file=lab.file("users", USERS), access=access,
                     **{"threads": 2, "pools": pools, "routes": routes} | settings).wait_until_probed()


def log_in(lab, proxy, user):
    client = lab.keep(Connection(proxy.port))
    assert client.log_in(f"{user} secret") == b"STORED\r\n"
    return client


def log_in_binary(lab, proxy, user):
    client = lab.keep(Connection(proxy.port))
    assert binary.ask(client, binary.packet("sasl_auth", b"PLAIN", b"\0%s\0secret" % user.encode())).status == 0
    return client


@pytest.fixture(scope="module", params=["with routes", "with none"])
def proxy(module_lab, request):
    """With no routes, keys are checked in a quicker way."""
    return start(module_lab, **{} if request.param == "with routes" else {"routes": []})


WAYS_TO_NAME_A_KEY = [
    "get {k}", "gets {k}", "get shop:1 {k}", "get {k} shop:1", "gat 1 shop:1 {k}", "gats 1 {k}", "touch {k} 1",
    "delete {k}", "incr {k} 1", "decr {k} 1", "mg {k} v", "mg {b} b v", "mg {k} v q", "me {k}", "me {b} b", "md {k}",
    "md {b} b", "ma {k}", "ms {k} 9\r\nflush_all", "ms {b} 9 b\r\nflush_all", "cas {k} 0 0 9 1\r\nflush_all",
    *(verb + " {k} 0 0 9\r\nflush_all" for verb in ["set", "add", "replace", "append", "prepend"]),
    "set {k} 0 0 20000000\r\n" + "v" * 20000000]


def test_no_way_to_name_a_key_reaches_another_tenants(lab, proxy):
    admin, shop = log_in(lab, proxy, "admin"), log_in(lab, proxy, "shop")
    admin.set_all({"blog:1": "7", "s:1": "7", "shop:1": "7"})
    keys = ["blog:1", "ketamux:board"] + ["/east/blog:1", "s:1"] * bool(proxy.config.get("routes"))
    before = proxy.stats()["users"]["shop"]["refusals"]
    for key in keys:
        for line in WAYS_TO_NAME_A_KEY[:None if key == "blog:1" else -1]:
            assert shop.ask(line.format(k=key, b=base64.b64encode(key.encode()).decode())).startswith(DENIED), line[:40]
        shop.expect(f"set {key} 0 0 1 noreply\r\nx\r\nmn\r\n", "MN\r\n")
    assert proxy.stats()["users"]["shop"]["refusals"] - before == len(keys) * len(WAYS_TO_NAME_A_KEY) + 1
    assert admin.get_all(["blog:1", "s:1", "shop:1"]) == {"blog:1": b"7", "s:1": b"7", "shop:1": b"7"}
    assert admin.ask("mg shop:1 t") == b"HD t-1\r\n" and shop.get("shop:1") == b"7"


def test_a_binary_client_is_refused_alike_and_stays_in_step(lab, proxy):
    shop = log_in_binary(lab, proxy, "shop")
    for request in [binary.packet("getkq", b"blog:2"), binary.store("setq", b"blog:2", b"x"), binary.packet("flush"),
                    binary.count("incr", b"blog:2", expiry=0), binary.packet("delete", b"blog: 2"),
                    binary.packet("touch", b"blog:2", extras=bytes(4))]:
        reply = binary.ask(shop, request)
        assert (reply.status, reply.opcode) == (0x20, request[1]) and reply.value.startswith(b"access denied")
    assert binary.ask(shop, binary.store("set", b"shop:2", b"x")).status == 0


@pytest.mark.parametrize("user, allowed", [
    ("reader", {"mg k", "get k", "stats settings"}), ("writer", {"md k", "touch k 1", "stats settings"}),
    ("admin", {"mg k", "get k", "md k", "touch k 1", "gat 1 k", "mg k v T1", "stats settings"}), ("stranger", set())])
def test_each_kind_of_command_needs_its_right(lab, proxy, user, allowed):
    lines = ["mg k", "get k", "md k", "touch k 1", "gat 1 k", "mg k v T1", "flush_all", "stats reset",
             "lru_crawler metadump all", "lru_crawler mgdump all", "stats settings"]
    client = log_in(lab, proxy, user)
    assert client.ask("version").startswith(b"VERSION")
    assert {line for line in lines if not client.ask(line).startswith(DENIED)} == allowed


def test_a_flush_and_a_list_take_only_the_users_keys(lab):
    proxy = start(lab)
    admin, shop, blog = (log_in(lab, proxy, user) for user in ["admin", "shop", "blog"])
    admin.set_all({"shop:1": "x", "other": "x", "s:1": "x"})
    for client, own in [(shop, b"mg shop:1\r\n"), (blog, b"mg s:1\r\n")]:
        client.expect("lru_crawler mgdump all\r\n", own + b"EN\r\n")
    assert b"other users' keys" in shop.ask("flush_all") and blog.ask("flush_all") == b"OK\r\n"
    assert set(admin.get_all(["shop:1", "other", "s:1"])) == {"shop:1", "other"}
    assert shop.set("/east/shop:1", "x") == b"STORED\r\n" and shop.get("/*/shop:1") == b"x"
    assert b"not one of this user's pools" in shop.set("/*/shop:1", "x")


def test_a_user_is_the_name_in_a_certificate(lab):
    authority = lab.authority
    proxy = lab.proxy(lab.servers(1), asks={"tls": True}, tls=authority.local | {"client_ca": authority.file},
                      access={"shop": {"prefixes": "shop:"}, "spiffe://example.org/blog": {"prefixes": "blog:"}})
    for pair, own in [(authority.issue(subject="/CN=shop"), ["shop:1"]), (authority.issue(subject="/CN=eve"), []),
                      (authority.issue("URI:spiffe://example.org/blog"), ["blog:1"])]:
        context, session = authority.client_context(pair), None
        for _ in range(2):
            with Connection(proxy.port, context, session) as client:
                assert [key for key in ["shop:1", "blog:1"] if client.set(key, "x") == b"STORED\r\n"] == own
                assert client.socket.session_reused == (session is not None)
                session = client.socket.session
    assert proxy.stats()["users"]["eve"]["refusals"] == 4


@pytest.mark.parametrize("how", ["reload", "take_over"])
def test_a_change_applies_to_open_connections(lab, how):
    proxy = lab.proxy(lab.servers(1), asks={"auth": True}, users_file=lab.file("users", USERS))
    shop = log_in(lab, proxy, "shop")
    for access, allowed in [({"shop": {"prefixes": "a"}}, ["a"]), ({"shop": {"prefixes": "b"}}, ["b"]), (None, [])]:
        getattr(proxy, how)(access=access)
        assert [key for key in "ab" if shop.set(key, "x") == b"STORED\r\n"] == allowed


def test_a_user_has_only_so_many_clients(lab):
    proxy = start(lab, {"shop": {"clients": 3}, "blog": {}})
    clients = [log_in(lab, proxy, "shop") for _ in range(3)]
    wait_until(lambda: proxy.stats()["users"]["shop"]["clients"] == 3)
    assert log_in(lab, proxy, "shop").read() == b"ERROR Too many open connections\r\n"
    assert log_in(lab, proxy, "blog").get("k") is None
    clients.pop().close()
    wait_until(lambda: proxy.stats()["users"]["shop"]["clients"] == 2)
    assert log_in(lab, proxy, "shop").get("k") is None
    proxy.reload(access={"shop": {"clients": 1}})
    wait_until(lambda: [proxy.stats()["users"]["shop"][name] for name in ("clients", "refused_clients")] == [1, 3])


def test_a_user_that_is_too_fast_is_slowed_and_nothing_fails(lab):
    proxy = start(lab, {"shop": {"rate": 4000}, "blog": {}})
    clients = [log_in(lab, proxy, "shop") for _ in range(4)]
    began = time.monotonic()
    for client in clients:
        client.send("get a\r\n" * 200 + "get " + "b " * 200 + "\r\n" + "mg c\r\n" * 100)
    for client in clients:
        client.expect("", "END\r\n" * 201 + "EN\r\n" * 100)
    assert time.monotonic() - began > (2000 - 400 - 16) / 4000
    wait_until(lambda: proxy.stats()["users"]["shop"]["bytes_written"] >= 4 * 1405)  # they are counted once sent
    figures = proxy.stats()["users"]["shop"]
    assert figures["requests"] == 2000 and figures["rate_waits"] > 0
    assert (figures["bytes_read"], figures["bytes_written"]) == (4 * 2406, 4 * 1405)
    assert 'ketamux_user_requests_total{user="shop"} 2000' in proxy.http("/metrics")[1]


@pytest.mark.parametrize("how", ["reload", "take_over"])
def test_a_client_that_waits_for_its_rate_holds_up_nobody(lab, how):
    proxy = start(lab, {"shop": {"rate": 1}, "blog": {}}, threads=1)
    shop = log_in(lab, proxy, "shop")
    shop.send("get " + "k " * 1000 + "\r\n" + "mn\r\n" * 1000)
    wait_until(lambda: proxy.stats()["users"]["shop"]["rate_waits"])
    assert log_in(lab, proxy, "blog").get("k") is None
    getattr(proxy, how)(access={"shop": {}})
    shop.expect("", "END\r\n" + "MN\r\n" * 1000)


@pytest.mark.parametrize("text, cause", [
    ("access: {shop: {}}", "nothing uses it"), ("{secured}access: {shop: {pools: []}}", "name a pool"),
    ("{secured}access: {shop: {prefixes: []}}", "give a prefix"), ("{secured}access: {shop: {rate: 0}}", "from 1 to"),
    ("{secured}access: {shop: {allow: [delete]}}", "expected read, write, flush, list"),
    ("{secured}access: {'shop:secret': {}}", "passwords belong in users_file")])
def test_a_mistake_is_named(run, lab, text, cause):
    secured = f"listen: {{address: 127.0.0.1, auth: true}}\nusers_file: {lab.file('users', USERS)}\n"
    result = run("check", "-c", lab.file("bad.yml", "backends: [a]\n" + text.replace("{secured}", secured)))
    assert result.returncode == 1 and cause in result.stderr and "secret" not in result.stderr


def test_the_rest_of_a_multi_get_obeys_a_reload(lab):
    proxy = start(lab, {"shop": {"pools": ["default"], "rate": 1}, "admin": {}}, routes=[])
    shop, admin = log_in(lab, proxy, "shop"), log_in(lab, proxy, "admin")
    shop.send("get " + "k " * 200 + "s:1 k\r\n")
    wait_until(lambda: proxy.stats()["users"]["shop"]["rate_waits"])
    proxy.reload(routes=[{"prefix": "s:", "pool": "sessions"}])
    assert admin.set("s:1", "secret") == b"STORED\r\n"
    proxy.reload(access={"shop": {"pools": ["default"]}, "admin": {}})
    assert shop.line().startswith(DENIED) and shop.ask("mn") == b"MN\r\n"


def test_a_new_rate_waives_the_debt_at_the_old(lab):
    proxy = start(lab, {"shop": {"rate": 1}})
    for _ in range(80):
        log_in(lab, proxy, "shop").send("get k\r\n" * 2)
    proxy.reload(access={"shop": {"rate": 100000}})
    assert log_in(lab, proxy, "shop").get("k") is None


def test_a_reader_wins_no_lease_and_a_writer_reads_no_counter(lab):
    proxy = start(lab, leases={"prefixes": ["page:"], "wait": "60s"})
    assert log_in(lab, proxy, "reader").get("page:1") is None and proxy.stats()["leases"] == 0
    writer = log_in(lab, proxy, "writer")
    assert writer.set("n", "7") == b"STORED\r\n"
    assert all(writer.ask(line).startswith(DENIED) for line in ["incr n 0", "decr n 0", "ma n D0 v"])
