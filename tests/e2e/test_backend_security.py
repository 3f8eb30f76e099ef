"""TLS and logins towards memcached and etcd."""

import socket
import ssl
import threading
from contextlib import suppress

import pytest
from harness.certificates import Authority
from harness.pool import NEW, Pool
from harness.servers import free_port
from harness.wire import wait_until


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


def cause_of_ejection(proxy):
    proxy.wait_for("b0", "down")
    return proxy.backends()["b0"]["last_error"]


@pytest.mark.parametrize("fault, cause", [
    ("name", "its certificate has the wrong name"),
    ("authority", "its certificate is from an unknown authority"),
    ("system roots", "its certificate is from an unknown authority"),
    ("expiry", "certificate has expired"),
    ("plain server", "it sent plain text, not TLS"),
    ("plain proxy", "if it expects TLS, set backend_tls"),
])
def test_a_backend_that_fails_tls_gets_nothing_and_the_cause_is_named(lab, authority, stranger, fault, cause):
    pair = {"name": lambda: authority.issue("DNS:other.test"), "authority": lambda: stranger.local,
            "expiry": lambda: authority.issue(days=-1)}.get(fault, lambda: None)()
    server = lab.memcached(*([] if fault == "plain server" else authority.memcached_options(pair)))
    tls = {"system roots": True, "plain proxy": False}.get(fault, {"ca": authority.file})
    proxy = lab.proxy([server], backend_tls=tls)
    assert lab.connect(proxy).set("k", "x").startswith(b"SERVER_ERROR")
    assert cause in cause_of_ejection(proxy)


def test_the_systems_roots_and_another_name(lab, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    server = lab.memcached(*authority.memcached_options(authority.issue("DNS:localhost")))
    assert lab.connect(lab.proxy([f"localhost:{server.port}"], backend_tls=True)).set("k", "x") == b"STORED\r\n"
    assert lab.connect(lab.proxy([server], backend_tls={"server_name": "localhost"})).get("k") == b"x"


def test_a_backend_that_asks_for_a_certificate(lab, authority):
    server = lab.memcached(*authority.memcached_options(asks_for_certificate=True))
    proxy = lab.proxy([server], backend_tls={"ca": authority.file})
    proxy.wait_for("b0", "down")
    wait_until(lambda: "it asks for a client certificate" in proxy.backends()["b0"]["last_error"])
    proxy.reload(backend_tls=authority.issue(usage="serverAuth") | {"ca": authority.file})
    wait_until(lambda: "it lacks clientAuth" in proxy.backends()["b0"]["last_error"])
    proxy.reload(backend_tls=authority.issue() | {"ca": authority.file})
    proxy.wait_for("b0", "up")
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"


def test_a_move_to_servers_with_tls_is_warmed_up_from_those_without(lab, authority):
    proxy = lab.proxy(lab.servers(1), move_rate="off")
    client, secured = lab.connect(proxy), lab.memcached(*authority.memcached_options())
    client.set_all({"k": "x"})
    proxy.reload(backends=[secured.address], backend_tls={"ca": authority.file})
    assert client.get("k") == b"x" and proxy.backends()[secured.address]["copied_to"] == 1


def test_sessions_with_a_backend_are_resumed(lab, authority):
    context, port, resumed = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port(), []
    context.load_cert_chain(*authority.local.values())
    listener = lab.keep(socket.create_server(("127.0.0.1", port)))

    def answer_once_each():
        with suppress(OSError):
            while len(resumed) < 3:
                with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                    connection.recv(100)
                    connection.sendall(b"VERSION 1.6.18\r\n")
                    connection.recv(100)
                    resumed.append(connection.session_reused)

    threading.Thread(target=answer_once_each, daemon=True).start()
    lab.proxy([f"127.0.0.1:{port}"], backend_tls={"ca": authority.file}, timeout="1s")
    wait_until(lambda: len(resumed) == 3)
    assert resumed == [False, True, True]


def test_a_batch_of_requests_is_one_record(lab, authority):
    relay, = lab.relays(1, *authority.memcached_options())
    client, pieces = lab.connect(lab.proxy([relay], backend_tls={"ca": authority.file})), []
    client.get("k")
    relay.holds = pieces.append
    client.expect("delete k\r\n" * 100, "NOT_FOUND\r\n" * 100)
    longest = max(pieces, key=len)
    assert int.from_bytes(longest[3:5], "big") == len(longest) - 5 > 1000


@pytest.mark.parametrize("size", [5000, 1_000_000])
def test_a_write_that_reaches_memcached_late_stays_in_doubt_until_it_has_closed(lab, authority, size):
    pool = Pool(lab, options=authority.memcached_options(), timeout="300ms", backend_tls={"ca": authority.file})
    key, = pool.fill(1)
    pool.relays[0].holds = lambda ciphertext: len(ciphertext) > 4000
    assert pool.writer.set(key, "x" * size) == b"SERVER_ERROR backend timeout\r\n"
    pool.relays[0].holds = lambda ciphertext: False
    pool.store([key], NEW)
    pool.servers[0].tls = authority.client_context()
    sets = pool.servers[0].stat("cmd_set")
    pool.relays[0].release()
    if size < 100_000:  # the larger may be cut off in mid-record
        wait_until(lambda: pool.servers[0].stat("cmd_set") > sets, "the late write to land")
    assert pool.read([key]) <= {NEW}
    wait_until(lambda: pool.store([key], NEW) or pool.read([key]) == {NEW}, "the doubt to end")


@pytest.fixture
def guarded(lab):
    server = lab.memcached("-Y", lab.file("memcached-users", "app:secret\n"))
    server.needs_login = True
    return server


def test_the_proxy_logs_in_and_takes_up_a_new_password(lab, guarded):
    file = lab.file("login", "\ufeffapp:outdated\r\n\r\n")
    proxy = lab.proxy([guarded], backend_auth_file=file, threads=2)
    assert "it refuses the user or password" in cause_of_ejection(proxy)
    lab.file("login", "app:secret")
    proxy.reload()
    proxy.wait_for("b0", "up")
    lab.connect(proxy).set_all({"k": "x"})
    assert lab.connect(proxy).get("k") == lab.connect(guarded).get("k") == b"x"
    shown = proxy.log() + proxy.http("/stats")[1] + proxy.http("/metrics")[1]
    assert "outdated" not in shown and "secret" not in shown


@pytest.mark.parametrize("options, has_tls, cause", [
    (["-S"], False, "it demands SASL"), (["-S"], True, "it demands SASL"),
    (["-B", "binary"], False, "it speaks only the binary protocol"),
])
def test_a_backend_that_takes_no_text_is_not_taken_for_silent(lab, authority, monkeypatch, options, has_tls, cause):
    monkeypatch.setenv("SASL_CONF_PATH", str(lab.folder))
    server = lab.memcached(*options, *(authority.memcached_options() if has_tls else []))
    proxy = lab.proxy([server], timeout="400ms", backend_tls=has_tls and {"ca": authority.file})
    assert cause in cause_of_ejection(proxy)
    wait_until(lambda: cause in proxy.log())


def test_no_client_can_log_a_shared_connection_in(lab, guarded):
    lab.connect(guarded).set_all({"k": "private"})
    proxy = lab.proxy([guarded], health={"failures": 100000})
    client = lab.connect(proxy)
    assert client.log_in() == b"SERVER_ERROR cannot log in to backend\r\n"
    assert client.get("k") is None
    assert "set backend_auth_file" in proxy.backends()["b0"]["last_error"]


def test_the_password_is_not_stored_in_a_backend_that_wants_none(lab):
    relay, sent = lab.relay(lab.memcached()), []
    relay.holds = sent.append
    lab.connect(lab.proxy([relay], backend_auth_file=lab.file("login", "app:secret\n"))).set_all({"k": "x"})
    assert b"secret" not in b"".join(sent)


def test_a_fleet_on_an_etcd_with_tls_and_logins(lab, authority, stranger):
    etcd = lab.etcd(authority, "--bcrypt-cost", "4")
    etcd.post("auth/user/add", name="root", password="secret")
    etcd.post("auth/user/grant", user="root", role="root")
    assert "error" not in etcd.post("auth/enable")
    fleet = {"etcd": [f"https://{etcd.address}"], "ca": stranger.file, "auth_file": lab.file("login", "root:mistyped"),
             **authority.issue()}
    proxy = lab.proxy(lab.servers(2), fleet=fleet)
    wait_until(lambda: "unknown authority" in proxy.fleet()["trouble"])
    proxy.edit(fleet=fleet | {"ca": authority.file})
    assert proxy.http("/reload", "POST")[0] == 200
    wait_until(lambda: "refuses the user or password of fleet.auth_file" in proxy.fleet()["trouble"])
    lab.file("login", "root:secret")
    assert proxy.http("/reload", "POST")[0] == 200
    wait_until(lambda: proxy.stats()["fleet_serving"])
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
    token = etcd.post("auth/authenticate", name="root", password="secret")["token"]
    etcd.post("auth/user/changepw", token, name="root", password="secret")  # which ends all tokens of the user
    proxy.drain("b0")
    assert "mistyped" not in proxy.log() and "secret" not in proxy.log()
