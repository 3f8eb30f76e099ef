"""Clients that must log in, beside a memcached that asks the same."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness.binary import ask, packet, read_reply, store
from harness.servers import free_port
from harness.wire import Connection, wait_until


def sasl(token=b"\0app\0secret", mechanism=b"PLAIN"):
    return packet("sasl_auth", mechanism, token, opaque=7)


@pytest.fixture(scope="module")
def server(module_lab):
    return module_lab.memcached()


@pytest.fixture(scope="module")
def proxy(module_lab, server):
    return module_lab.secure_proxy([server], with_tls=False, with_login=True, threads=2)


@pytest.fixture
def visitor(lab, proxy):
    return lab.keep(Connection(proxy.port))


def test_text_logins_are_answered_as_memcached_answers(lab, visitor):
    """One at a time: before the login, memcached answers only the last of a batch."""
    real = lab.connect(lab.memcached("-Y", lab.file("users", "app:secret\n")))
    for message in ["get k", "version", "stats", "flush_all", "mg k v", "set a 0 0 9\r\napp wrong",
                    "get k", "set a 0 0 12\r\nnobody wrong", "set a 0 0 3\r\napp", "set a 0 0 4\r\napp\t",
                    "set a 1 2 10 noreply\r\napp secret", "set data 0 0 10\r\napp secret", "get data"]:
        assert visitor.ask(message) == real.ask(message), message


def test_a_login_may_come_byte_by_byte_and_with_a_large_value_behind_it(lab, proxy, visitor):
    for letter in "set a 0 0 10\r\napp secret\r\n":
        visitor.send(letter)
    assert visitor.line() == b"STORED\r\n"
    eager = lab.keep(Connection(proxy.port))
    eager.expect(f"set a 0 0 10\r\napp secret\r\nset large 0 0 50000\r\n{'x' * 50000}\r\n", "STORED\r\n" * 2)
    assert visitor.get("large") == b"x" * 50000


def test_sasl_plain(visitor):
    assert ask(visitor, packet("version")).value.startswith(b"1.6")
    assert ask(visitor, packet("sasl_list")).value == b"PLAIN"
    for wrong in [sasl(b"\0app\0wrong"), sasl(b"root\0app\0secret"), sasl(b"app"), sasl(b""), sasl(mechanism=b"X")]:
        assert ask(visitor, wrong)[1:3] == (0x20, 7)
    welcome = ask(visitor, sasl() + store("set", b"binary", b"x"))
    assert (welcome.status, welcome.value, read_reply(visitor).status) == (0, b"Authenticated", 0)


@pytest.mark.parametrize("request_", [store("set", b"unseen", b"x"), store("set", b"unseen", b"x" * 100000)[:24],
                                      b"set unseen 0 0 100000\r\n", b"x" * 2048], ids=range(4))
def test_before_its_login_a_client_reaches_nothing_and_cannot_make_the_proxy_hold_much(lab, server, visitor, request_):
    visitor.send(request_)
    answer = visitor.read()
    assert answer.endswith(b"Auth failure.") or answer == b"CLIENT_ERROR unauthenticated\r\n"
    assert lab.connect(server).get("unseen") is None


def test_guesses_are_slow_over_any_number_of_connections_and_lock_out_no_other_user(lab):
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True, threads=2)
    started, guessers = time.monotonic(), [lab.keep(Connection(proxy.port)) for _ in range(20)]
    for guesser in guessers:
        guesser.send("set a 0 0 14\r\nadmin hunter22\r\n" * 50)
    wait_until(lambda: proxy.stats()["failed_logins"] >= 10)
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
    assert proxy.stats()["failed_logins"] <= 6 + 10 * (time.monotonic() - started)
    assert proxy.log().count("wrong user or password") == 1 and "hunter22" not in proxy.log()
    for guesser in guessers:
        guesser.reset()


def test_a_reload_changes_the_users(lab):
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True)
    lab.file("users", "app:next\r\n\r\n# a comment\n#old:password\n  #older:password\nother:a:b#\r\napp:after\r\n")
    proxy.reload()
    lab.file("users", "app:next\nhunter22\n")
    status, refusal = proxy.http("/reload", "POST")
    assert status == 400 and "line 2 is not user:password" in refusal and "hunter22" not in refusal + proxy.log()
    replies = [lab.keep(Connection(proxy.port)).log_in(each)
               for each in ("app next", "app after", "other a:b#", "#old password", "#older password", "old password")]
    assert replies == [b"STORED\r\n"] * 3 + [b"CLIENT_ERROR authentication failure\r\n"] * 3


@pytest.mark.parametrize("change", ["reload", "reload in a fleet", "reload in a fleet whose etcd is down",
                                    "reload that moves the listener", "takeover", "reload after a takeover"])
def test_a_login_that_is_removed_loses_its_connections_and_no_other_does(lab, change):
    etcd = lab.etcd() if "etcd" in change else None
    fleet = {"fleet": lab.fleet_settings(etcd)} if "fleet" in change else {}
    users = "app:secret\napp:old\ngone:secret\nbinary:secret\nchanged:before\n"
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True, threads=2,
                             users_file=lab.file("staff", users), **fleet)
    kept, binary, *revoked = [lab.keep(Connection(proxy.port)) for _ in range(5)]
    for client, login in zip([kept, *revoked], ["app secret", "app old", "gone secret", "changed before"]):
        assert client.log_in(login) == b"STORED\r\n"
    assert ask(binary, sasl(b"\0binary\0secret")).status == 0
    if etcd:
        etcd.kill()
    if "after" in change:
        proxy.take_over()
    lab.file("staff", "app:secret\n#gone:secret\nchanged:after\n")
    if "moves" in change:
        proxy.edit(listen=[{"address": f"127.0.0.1:{free_port()}", "auth": True}])
    proxy.take_over() if change == "takeover" else proxy.reload()
    assert [client.read() for client in [binary, *revoked]] == [b""] * 4
    assert kept.set("k", "x") == b"STORED\r\n"


def test_a_removed_user_cannot_finish_a_write(lab):
    server = lab.memcached()
    proxy = lab.secure_proxy([server], with_login=True)
    client = lab.connect(proxy)
    client.expect("mn\r\nset k 0 0 2\r\nx", "MN\r\n")
    lab.file("users", "other:secret\n")
    proxy.reload()
    with contextlib.suppress(OSError):
        client.send("x\r\n")
        assert client.read() == b""
    wait_until(lambda: proxy.stats()["clients"] == 0)
    assert lab.connect(server).get("k") is None


def test_a_takeover_that_begins_to_ask_for_a_login_asks_the_old_clients_too(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    client.set_all({"k": "x"})
    proxy.take_over(listen=[{"address": proxy.config["listen"], "auth": True}], users_file=lab.file("u", "app:secret"))
    assert client.ask("get k") == b"CLIENT_ERROR unauthenticated\r\n"
    assert client.log_in() == b"STORED\r\n" and client.get("k") == b"x"


def test_visitors_count_towards_the_limit_on_clients(lab):
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True, limits={"clients": 2})
    client, visitor = lab.connect(proxy), lab.keep(Connection(proxy.port))
    assert lab.keep(Connection(proxy.port)).read() == b"ERROR Too many open connections\r\n"
    assert visitor.log_in() == client.set("k", "x") == b"STORED\r\n"


@pytest.mark.parametrize("key", ["ketamux:floor", "ketamux:board"])
def test_no_client_can_write_the_proxys_own_items(client, key):
    refusal = b"SERVER_ERROR key is one of the proxy's own\r\n"
    for command in ["set {} 0 0 1\r\n9", "incr {} 1", "delete {}", "touch {} 1", "ms {} 1\r\n9", "md {}", "ma {} N0"]:
        assert client.ask(command.format(key)) == refusal
    assert client.ask("ms a2V0YW11eDpmbG9vcg== 1 b\r\n9") == refusal
    assert client.set(key + "x", "9") == client.set("ketamux:reserved", "9") == b"STORED\r\n"


@pytest.mark.parametrize("command, with_tls", [
    ([sys.executable, "python_clients.py", "pymemcache"], True),
    ([sys.executable, "python_clients.py", "pylibmc-binary"], False),
    (["php", "client.php", "binary"], False),
    (["ruby", "client.rb"], True),
], ids=["pymemcache", "pylibmc", "PHP", "Dalli"])
def test_a_real_client_in_front_of_memcached_with_tls_and_logins(lab, authority, monkeypatch, command, with_tls):
    login = lab.file("login", "proxy:other\n")
    proxy = lab.secure_proxy(lab.servers(2, "-Y", login, *authority.memcached_options()), with_tls, True,
                             backend_tls={"ca": authority.file}, backend_auth_file=login)
    monkeypatch.setenv("ODD_KEY", "plain")
    if with_tls:
        monkeypatch.setenv("CA_FILE", authority.file)
    for password, works in [("secret", True), ("wrong", False)]:
        monkeypatch.setenv("PASSWORD", password)
        ran = subprocess.run([*command, str(proxy.port)], cwd=Path(__file__).with_name("clients"), input="key\n",
                             capture_output=True, text=True, timeout=60)
        assert (ran.stdout == "ok\n") == works, ran.stdout + ran.stderr
    assert proxy.stats()["logins"] > 0 and proxy.stats()["failed_logins"] > 0
