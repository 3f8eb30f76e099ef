"""Who may use the admin port, and what a peer can make it hold."""

import http.client
import json
import signal
import socket
from contextlib import suppress

import pytest
from harness.load import Load
from harness.servers import free_port, named
from harness.wire import PATIENCE, Connection, wait_until

SENSITIVE = [("/hotkeys", "GET"), ("/reload", "POST"), ("/pools/default/backends/b0/undrain", "POST")]
OPEN = [(path, "GET") for path in ["/", "/stats", "/metrics", "/healthz", "/readyz", "/locate?key=k"]]


def statuses(proxy, routes, **headers):
    return {proxy.http(path, method, headers)[0] for path, method in routes}


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_is_refused(proxy, origin):
    assert statuses(proxy, SENSITIVE + OPEN, Origin=origin) == {403}
    assert statuses(proxy, SENSITIVE + OPEN, Origin=f"http://127.0.0.1:{proxy.admin_port}") == {200}


def test_a_rebound_name_gets_figures_but_no_keys_and_no_changes(proxy):
    assert statuses(proxy, SENSITIVE, Host="other.test:80", Origin="http://other.test:80") == {403}
    assert statuses(proxy, OPEN, Host="ketamux.service.test:80") == {200}
    assert statuses(proxy, SENSITIVE, Host="LocalHost:1") == statuses(proxy, SENSITIVE, Host="[::1]:1") == {200}


@pytest.mark.parametrize("source", ["file", "environment"])
def test_a_token_guards_changes_and_keys(lab, source):
    (lab.folder / "token").write_text("\ufeffsesame\r\n")
    settings = {"file": {"admin_token_file": str(lab.folder / "token")},
                "environment": {"wrapper": ["env", "KETAMUX_ADMIN_TOKEN=sesame"]}}[source]
    proxy = lab.proxy([lab.memcached()], **settings)
    for wrong in ["", "Bearer", "Bearer sesam", "Bearer sesamE", "Bearer sesame1", "Basic  sesame"]:
        assert statuses(proxy, SENSITIVE, Authorization=wrong) == {401}
    assert statuses(proxy, SENSITIVE, Authorization="Bearer sesame", Host="any.test") == statuses(proxy, OPEN) == {200}
    assert "sesame" not in proxy.log() + proxy.http("/stats")[1]


def test_off_loopback_there_are_no_changes_and_no_keys_without_a_token(lab):
    server = lab.memcached()
    proxy = lab.proxy([server])
    proxy.close()
    # It binds to loopback, but is not written as such.
    proxy.file.write_text(proxy.file.read_text().replace(f"127.0.0.1:{proxy.admin_port}", f"0x7f.1:{proxy.admin_port}"))
    proxy.start()
    assert (statuses(proxy, SENSITIVE), statuses(proxy, OPEN)) == ({403}, {200})


@pytest.mark.parametrize("request_", ["get key\r\n", "GET /" + "x" * 100_000,
                                      "GET / HTTP/1.1\r\n" + "A: b\r\n" * 20_000,
                                      "POST /reload HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n",
                                      "POST /reload HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"],
                         ids=["memcached", "line", "headers", "body", "chunk"])
def test_a_huge_or_malformed_request_is_refused_at_once(proxy, request_):
    with Connection(proxy.admin_port) as stray, suppress(ConnectionError):
        stray.socket.settimeout(5)
        stray.send(request_)
        assert stray.line().startswith(b"HTTP/1.1 4")
    assert proxy.http("/healthz")[0] == 200


def test_the_longest_token_fits_a_request(lab):
    token = "x" * (16 << 10)
    proxy = lab.proxy(lab.servers(1), admin_token_file=lab.file("token", token))
    assert proxy.http("/audit", headers={"Authorization": f"Bearer {token}"})[0] == 200


def test_slow_peers_hold_little_and_delay_nothing(lab):
    proxy = lab.proxy(lab.servers(2), read_errors="error")
    with Load(proxy, clients=1):
        before = proxy.descriptors()
        for _ in range(200):
            lab.keep(Connection(proxy.admin_port)).send("GET /stats HTTP/1.1\r\nHost")
        lab.keep(Connection(proxy.admin_port)).send("GET /metrics HTTP/1.1\r\n\r\n" * 1000)
        for _ in range(3):  # the oldest are closed a turn after the newest are accepted
            assert proxy.http("/readyz")[0] == 200
        assert proxy.descriptors() < before + 40
    assert not any(backend["ejections"] for backend in proxy.backends().values())


def test_an_idle_connection_is_closed_and_one_that_reads_slowly_gets_its_whole_reply(lab):
    port = free_port()
    proxy = lab.proxy([f"127.0.1.{i}:{port}" for i in range(1, 101)], health={}, ring={"distribution": "rendezvous"})
    with socket.socket() as slow:
        slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        slow.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 500)  # or the proxy's kernel takes the whole reply
        slow.settimeout(PATIENCE)
        slow.connect(("127.0.0.1", proxy.admin_port))
        slow.sendall(b"GET /stats HTTP/1.1\r\nHost: localhost\r\n\r\n")
        reply = http.client.HTTPResponse(slow)
        reply.begin()
        with Connection(proxy.admin_port) as idle:
            idle.send("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert idle.stream.read().startswith(b"HTTP/1.1 200")
        assert len(json.load(reply)["pools"]["default"]["backends"]) == 100


def test_a_descriptor_that_an_admin_client_had_is_polled_for_its_next_user(lab):
    """Were it not, the new backend's probe would be read only when the timeout ran out."""
    servers = lab.servers(2)
    proxy = lab.proxy(servers[:1], timeout="60s")
    wait_until(lambda: servers[0].stat("curr_connections") == 2, "the probe's connection, beside this question's")
    descriptors = proxy.descriptors()
    proxy.http("/stats", headers={"Connection": "close"})
    wait_until(lambda: proxy.descriptors() == descriptors)
    proxy.file.write_text(json.dumps(proxy.config | {"backends": named(servers)}))
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: f"b1 ({servers[1].address}) is up" in proxy.log())
