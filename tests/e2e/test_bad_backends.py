"""Whatever a backend does, each request is answered once, and never with another's bytes."""

import socket

import pytest
from harness.wire import wait_until

NEVER_EJECT = {"interval": "30ms", "failures": 1000}
BAD, LOST = "SERVER_ERROR bad reply from backend\r\n", "SERVER_ERROR backend connection lost\r\n"


@pytest.mark.parametrize("request_, misdeed, error", [
    ("get a", "garbage\r\n", BAD),
    ("get a", "x" * 5000, BAD),
    ("get a", "STORED\r\n", BAD),
    ("get a", "ERROR Too many open connections\r\n", BAD),
    ("get a", "VALUE other 0 6\r\nsecret\r\nEND\r\n", BAD),
    ("get a", "VALUE a 0 2\r\nlonger\r\nEND\r\n", BAD),
    ("get a", "VALUE a 0 -1\r\n", BAD),
    ("mg a v", "VA 6 O99\r\nsecret\r\n", BAD),
    ("incr a 1", "VALUE a 0 1\r\n1\r\nEND\r\n", BAD),
    ("get a", "VALUE a 0 100000\r\nhalf", LOST),
    ("get a", "VAL", LOST),
    ("get a", None, LOST),
    ("get a", "VALUE a 0 100\r\nhalf", "SERVER_ERROR backend timeout\r\n"),
], ids=lambda value: repr(value)[:30])
def test_a_misdeed_fails_the_requests_on_that_connection_and_no_more(lab, request_, misdeed, error):
    fake = lab.fake()
    proxy = lab.proxy([fake], health=NEVER_EJECT, read_errors="error", timeout="1s" if "timeout" in error else "60s")
    first, second = lab.connect(proxy), lab.connect(proxy)
    first.send(request_ + "\r\nmn\r\n")
    backend = fake.accept()
    backend.line()
    second.send("get b\r\nmn\r\n")
    backend.line()
    if misdeed is None:
        backend.reset()
    else:
        backend.send(misdeed)
        if error == LOST:
            backend.close()
    first.expect("", error + "MN\r\n")
    second.expect("", error + "MN\r\n")

    second.send("get b\r\n")
    backend = fake.accept()
    backend.send("VALUE b 0 1\r\nx\r\nEND\r\n")
    assert second.finish() == b"VALUE b 0 1\r\nx\r\nEND\r\n"
    assert first.finish() == b""


@pytest.mark.parametrize("extra", ["VALUE a 0 5\r\nstale\r\nEND\r\n", None], ids=["a reply unasked", "an idle close"])
def test_an_idle_connection_that_goes_wrong_is_replaced(lab, extra):
    fake = lab.fake()
    proxy = lab.proxy([fake], read_errors="error")
    client = lab.connect(proxy)
    client.send("incr a 1\r\n")
    backend = fake.accept()
    backend.line()
    backend.send("1\r\n")
    assert client.line() == b"1\r\n"
    backend.send(extra) if extra else backend.socket.shutdown(socket.SHUT_WR)
    assert backend.line() == b""
    client.send("get a\r\n")
    fake.accept().send("END\r\n")
    assert client.finish() == b"END\r\n"
    assert proxy.backends()["b0"]["errors"] == 0


def test_a_set_that_is_refused_before_it_is_all_sent(lab):
    fake, size = lab.fake(), 15 << 20
    proxy = lab.proxy([fake])
    first, second = lab.connect(proxy), lab.connect(proxy)
    first.send(f"set a 0 0 {size}\r\n{'x' * size}\r\n")
    backend = fake.accept()
    backend.line()
    backend.send("SERVER_ERROR object too large for cache\r\n")
    assert first.line() == b"SERVER_ERROR object too large for cache\r\n"
    second.send(f"set b 0 0 50000\r\n{'y' * 50000}\r\n")  # large, so that it takes the same connection
    assert backend.read(size + 2) + backend.line() == b"x" * size + b"\r\nset b 0 0 50000\r\n"
    backend.read(50002)
    backend.send("STORED\r\n")
    assert second.line() == b"STORED\r\n"


def test_a_server_at_its_connection_limit(lab):
    server = lab.memcached("-c", "40", "-t", "1")
    first = lab.connect(server)
    wait_until(lambda: first.stats()["curr_connections"] == "1")
    crowd = [lab.connect(server) for _ in range(40)]
    proxy = lab.proxy([server])
    proxy.wait_for("b0", "down")
    assert lab.connect(proxy).set("k", "x").startswith(b"SERVER_ERROR")
    for connection in crowd:
        connection.close()
    proxy.wait_for("b0", "up")


def test_a_multiget_waits_out_a_frozen_backend_once_and_keeps_the_other_hits(lab):
    fake = lab.fake()
    proxy = lab.proxy([lab.memcached(), fake], health=NEVER_EJECT, timeout="2s")
    healthy, frozen = dict.fromkeys(proxy.keys_of("b0", 3000), b"x"), proxy.keys_of("b1", 3000)
    client = lab.connect(proxy)
    client.set_all(healthy)
    assert client.get_all(key for pair in zip(healthy, frozen) for key in pair) == healthy
    assert fake.connections.qsize() == 1


def test_a_frozen_backend_does_not_hold_up_other_clients(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, timeout="1h")
    stuck, free = lab.connect(proxy), lab.connect(proxy)
    servers[0].freeze()
    stuck.send(f"get {proxy.keys_of('b0', 1)[0]}\r\n")
    wait_until(lambda: proxy.backends()["b0"]["requests"] == 1)
    free.set_all(dict.fromkeys(proxy.keys_of("b1", 100), "x"))
    servers[0].thaw()
    assert stuck.line() == b"END\r\n"


def test_a_backend_that_steadily_serves_a_long_queue_is_not_blamed(lab):
    relay, = lab.relays(1)
    proxy = lab.proxy([relay], timeout="500ms", read_errors="error", health={"failures": 1})
    client = lab.connect(proxy)
    client.set("k", "x" * 1000)
    relay.delay, relay.piece = 0.02, 1000
    client.send("get" + " k" * 75 + "\r\n")
    assert client.values() == ([("k", b"x" * 1000)] * 75, b"END\r\n")
    assert proxy.backends()["b0"]["last_error"] is None


def test_a_pause_of_the_proxy_is_not_blamed_on_the_backend(lab):
    fake, clock = lab.fake(), lab.proxy([lab.memcached()])
    proxy = lab.proxy([fake], timeout="500ms", health={"failures": 1, "interval": "30ms"})
    client = lab.connect(proxy)
    client.send("incr a 1\r\n")
    backend = fake.accept()
    backend.line()
    proxy.freeze()
    then = clock.stats()["uptime_seconds"]
    wait_until(lambda: clock.stats()["uptime_seconds"] >= then + 2)
    proxy.thaw()
    assert lab.connect(proxy).ask("mn") == b"MN\r\n"
    backend.send("1\r\n")
    assert client.line() == b"1\r\n"
    assert proxy.backends()["b0"]["last_error"] is None


def test_a_crash_resets_the_connections_so_that_the_kernel_delivers_no_write_later(lab):
    backend = lab.fake()
    proxy = lab.proxy([backend], health=NEVER_EJECT)
    lab.connect(proxy).send("incr a 1\r\n")
    connection = backend.accept()
    assert connection.line() == b"incr a 1\r\n"
    proxy.kill()
    with pytest.raises(ConnectionResetError):
        connection.socket.recv(1)
    proxy.start()
