"""Clients that misbehave are slowed, refused or closed, within the limits, while others go on."""

import os
import resource
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache

import pytest
from harness.memory import MB, assert_within_limit
from harness.modes import PLAIN, REPLICAS, THREADS, TLS, WARM_UP, first_in_every_mode, only_in
from harness.wire import PATIENCE, Connection, wait_until

LIMIT = 64 << 20
VALUE = os.urandom(MB)
BIG_KEYS = [f"big:{i}" for i in range(200)]


@pytest.fixture(scope="module")
def servers(module_lab):
    return module_lab.servers(3)


@pytest.fixture(scope="module")
def stocked(module_lab):
    """Gives servers that hold the big keys where a mode first looks for them. Tests share them, to save the time."""
    @cache
    def start(mode):
        started = module_lab.servers(3)
        # It probes only once, so that the proxy under test does not find that it has company.
        proxy = module_lab.proxy([], backends=mode.first_backends(started), replicas=mode.replicas,
                                 health={"interval": "24h"})
        return started, module_lab.connect(proxy)

    def stock(mode):
        started, client = start(mode if mode.spreads_keys else PLAIN)
        client.set_all({key: VALUE for key in BIG_KEYS if client.ask(f"mg {key} s") == b"EN\r\n"})
        return started

    return stock


@pytest.fixture
def limited(lab, mode, stocked, sanitized):
    proxy = mode.start(lab, stocked(mode), limits={"memory": LIMIT}, read_errors="error")
    yield proxy
    assert_within_limit(proxy, LIMIT, sanitized)


def assert_others_go_on(proxy):
    with proxy.connect() as client:
        client.set_all({f"small:{i}": "x" for i in range(20)})
        assert len(client.get_all(f"small:{i}" for i in range(20))) == 20
        assert client.get("big:0") == VALUE
        assert client.set("big:1", VALUE) == b"STORED\r\n"


def send_until_blocked(client, data, times):
    client.socket.settimeout(0.5)
    with suppress(OSError):
        for _ in range(times):
            client.send(data)


def wait_for_release(proxy):
    wait_until(lambda: proxy.stats()["clients"] == 0 and proxy.stats()["buffered_bytes"] < 2 * MB, "memory to be freed")


@pytest.mark.parametrize("request_", ["get {}\r\n", "mg {} v\r\n", "gat 0 {}\r\n", " {}"])
def test_a_client_that_asks_for_gigabytes_and_never_reads(limited, request_, sanitized):
    at_start = limited.status("VmRSS")
    with limited.connect() as greedy:
        requests = "".join(request_.format(key) for key in BIG_KEYS * 25)
        greedy.send(f"get{requests}\r\n" if request_ == " {}" else requests)
        wait_until(lambda: limited.stats()["refetches"] > 0)
        assert_others_go_on(limited)
        assert limited.stats()["stalled_clients"] == 0
    wait_for_release(limited)
    if not sanitized:
        wait_until(lambda: limited.status("VmRSS") < at_start + 10 * MB, "memory to be given back")


@only_in(THREADS, REPLICAS, WARM_UP, TLS)
def test_a_crowd_that_never_reads_is_closed_when_others_need_the_memory(lab, limited):
    for _ in range(100):
        client = lab.connect(limited)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.send("get " + " ".join(BIG_KEYS[:20]) + "\r\n")
    wait_until(lambda: limited.stats()["stalled_clients"] > 0)
    assert_others_go_on(limited)
    assert limited.log().count("made no progress") <= 2


@only_in(PLAIN, REPLICAS)
def test_a_client_in_mid_command_is_not_closed_for_what_waits_at_a_backend(lab, mode):
    servers = lab.servers(2)
    proxy = mode.start(lab, servers, limits={"memory": "16MiB"}, timeout="1h")
    for server in servers:
        server.freeze()
    patient = lab.connect(proxy)
    patient.send(f"set a 0 0 800000\r\n{'x' * 800000}\r\nm")
    wait_until(lambda: proxy.stats()["sets"] == 1)
    for _ in range(5):
        lab.connect(proxy).send(f"set held 0 0 {5 * MB}\r\nx")
    wait_until(lambda: proxy.stats()["stalled_clients"] >= 3)  # the last two fit, and so may stay
    for server in servers:
        server.thaw()
    patient.expect("n\r\n", "STORED\r\nMN\r\n")


def test_a_reader_that_stops_just_short_of_a_values_end_is_seen_to_hold_all_of_it(lab):
    """A Unix socket's buffer has a fixed size, so the test knows how much of the value stays in the proxy."""
    path, size = str(lab.folder / "s"), 4 * MB
    proxy = lab.proxy([lab.memcached("-I", "8m")], limits={"memory": LIMIT})
    proxy.reload(listen=[proxy.config["listen"], path])
    client = lab.connect(proxy)
    client.set_all({"huge": "x" * size})
    with socket.socket(socket.AF_UNIX) as sample:
        buffered = sample.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
    for _ in range(12):
        reader = lab.keep(Connection(path))
        reader.send("get huge\r\n")
        reader.read(size - buffered - 200_000)
    assert client.set("huge", "y" * size) == b"STORED\r\n"
    assert proxy.stats()["stalled_clients"] > 0


@only_in(THREADS, REPLICAS, TLS)
def test_uploads_that_never_end_are_closed_when_others_need_the_memory(lab, limited):
    for _ in range(3):
        lab.connect(limited).send(f"set held 0 0 {15 * MB}\r\nx")
    wait_until(lambda: limited.stats()["buffered_bytes"] > 44 * MB)
    assert lab.connect(limited).set("wanted", "x" * 16 * MB) == b"SERVER_ERROR object too large for cache\r\n"
    assert limited.stats()["stalled_clients"] > 0


@first_in_every_mode("size, clients", (MB, 100), (100, 4))
def test_a_flood_of_sets_towards_a_stalled_backend(lab, mode, sanitized, size, clients):
    stalled, *healthy = lab.servers(3)
    proxy = mode.start(lab, [stalled, *healthy], limits={"memory": LIMIT}, timeout="1h")
    elsewhere = [key for key in proxy.keys_of("b2", 80) if "b0" not in proxy.locate(key)["copies"]][:20]
    assert elsewhere
    flood = f"set {proxy.keys_of('b0', 1)[0]} 0 0 {size} noreply\r\n{'x' * size}\r\n".encode() * (MB // size)
    stalled.freeze()
    with ExitStack() as stack, ThreadPoolExecutor(clients) as threads:
        flooders = [stack.enter_context(proxy.connect()) for _ in range(clients)]
        list(threads.map(lambda flooder: send_until_blocked(flooder, flood, 300), flooders))
        with proxy.connect() as client:
            client.set_all(dict.fromkeys(elsewhere, "x" * 5000))
        assert_within_limit(proxy, LIMIT, sanitized)
    stalled.thaw()
    wait_for_release(proxy)


def read_big(client, keys):
    for key in keys:
        assert client.line() == f"VALUE {key} 0 {MB}\r\n".encode()
        assert client.read(MB + 2) == VALUE + b"\r\n"
    assert client.line() == b"END\r\n"


@first_in_every_mode("verb, clients, keys", ("get", 50, 12), ("get", 2, 200), ("gat 0", 2, 200))
def test_honest_large_work_completes(limited, verb, clients, keys):
    def fetch(_):
        with limited.connect() as client:
            client.send(f"{verb} {' '.join(BIG_KEYS[:keys])}\r\n")
            read_big(client, BIG_KEYS[:keys])

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(fetch, range(clients)))


@only_in(THREADS, REPLICAS, WARM_UP)
def test_long_lines_that_do_not_fit_together_take_turns(limited):
    def fetch(_):
        with limited.connect() as client:
            client.socket.settimeout(3 * PATIENCE)  # the last one waits for all others
            assert client.get_all(["k" * 250] * 8000) == {}

    with ThreadPoolExecutor(50) as threads:
        list(threads.map(fetch, range(50)))


@first_in_every_mode("verb, then, reply", ("get", "delete {}\r\n", b"DELETED\r\n"), ("gat -1", "", b""),
                     ("get", "gat -1 {} \r\n", None))
def test_large_values_that_are_removed_right_after_are_all_read_first(lab, limited, verb, then, reply):
    client, keys = lab.connect(limited), [f"doomed:{i}" for i in range(100)]
    client.set_all(dict.fromkeys(keys, VALUE))
    client = lab.connect(limited)
    client.send(f"{verb} {' '.join(keys)}\r\n" + "".join(then.format(key) for key in keys))
    wait_until(lambda: not then or limited.stats()["refetches"] > 0)
    read_big(client, keys)
    for key in keys:
        read_big(client, [key]) if reply is None else client.expect("", reply)
    assert client.get_all(keys) == {}


def test_values_are_not_fetched_over_and_over_for_a_client_that_does_not_read(lab):
    slow, quick = lab.relays(1) + lab.servers(1)
    proxy = lab.proxy([slow, quick], limits={"memory": LIMIT})
    keys = proxy.keys_of("b0", 20) + proxy.keys_of("b1", 80)
    lab.connect(proxy).set_all(dict.fromkeys(keys, VALUE))
    slow.holds = lambda data: data.startswith(b"get")
    client = lab.connect(proxy)
    client.send(f"get {' '.join(keys)}\r\n")
    wait_until(lambda: proxy.backends()["b1"]["replies"] == 160)
    slow.release()
    wait_until(lambda: proxy.backends()["b0"]["replies"] >= 40)
    time.sleep(0.5)  # the span in which it must rest
    assert proxy.backends()["b0"]["replies"] < 60
    read_big(client, keys)


@only_in(THREADS)
def test_a_retrieval_line_over_the_limit(limited):
    with limited.connect() as client:
        client.send("get ")
        send_until_blocked(client, "key " * (1 << 18), 100)
        assert client.line() == b"CLIENT_ERROR line too long\r\n"
    assert limited.stats()["refused_lines"] == 1


def test_the_client_limit(lab, servers):
    proxy = lab.proxy(servers, threads=2, limits={"clients": 3})
    clients = [lab.connect(proxy) for _ in range(3)]
    assert [client.ask("mn") for client in clients] == [b"MN\r\n"] * 3
    for _ in range(50):
        assert lab.connect(proxy).read() == b"ERROR Too many open connections\r\n"
    wait_until(lambda: "limits.clients is reached" in proxy.log())
    assert (proxy.stats()["refused_clients"], proxy.log().count("limits.clients is reached")) == (50, 1)
    clients[0].close()
    wait_until(lambda: proxy.stats()["clients"] == 2)
    assert lab.connect(proxy).ask("mn") == b"MN\r\n"


def test_clients_cannot_take_the_last_descriptors(lab, servers):
    proxy = lab.proxy(servers, wrapper=["prlimit", "--nofile=40:80"])
    assert "the limit on open files is 80" in proxy.log()
    first = lab.connect(proxy)
    with ExitStack() as crowd:
        last = [crowd.enter_context(proxy.connect()) for _ in range(100)][-1]
        assert last.read() == b"ERROR Too many open connections\r\n"
        first.set_all({f"k{i}": "x" for i in range(30)})
        assert proxy.http("/readyz")[0] == 200
    wait_until(lambda: proxy.stats()["clients"] == 1)
    assert lab.connect(proxy).ask("mn") == b"MN\r\n"


def test_with_no_descriptor_at_all_it_neither_spins_nor_blames_a_backend(lab, servers):
    proxy = lab.proxy(servers, health={"interval": "30ms", "failures": 1})
    client = lab.connect(proxy)
    known, unknown = proxy.keys_of("b0", 1)[0], proxy.keys_of("b1", 1)[0]
    client.set(known, "x")
    usual = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    waiting = lab.connect(proxy)
    lab.keep(socket.create_connection(("127.0.0.1", proxy.admin_port)))
    assert client.set(unknown, "x") == b"SERVER_ERROR proxy is out of file descriptors\r\n"
    assert client.get(known) == b"x"
    before = proxy.cpu_seconds()
    time.sleep(0.5)  # the span in which it must rest
    assert proxy.cpu_seconds() - before < 0.25
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, usual)
    assert waiting.set(unknown, "x") == b"STORED\r\n"
    assert [backend["ejections"] for backend in proxy.backends().values()] == [0, 0, 0]


@only_in(THREADS, REPLICAS, WARM_UP)
def test_clients_that_vanish_leak_nothing(limited):
    limited.wait_until_probed()
    for _ in range(2):
        with limited.connect() as client:
            client.get_all(f"none:{i}" for i in range(50))
    wait_for_release(limited)
    descriptors, log_lines = limited.descriptors(), len(limited.log().splitlines())
    endings = ["", "ge", "set k 0 0 50000\r\nhalf", "get big:0 big:1\r\n", "bogus\r\n" * 100, "get " + "k " * 9000]
    for i in range(2400):
        with limited.connect() as client:
            client.send(endings[i % 6])
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", i % 7 % 2, 0))
    wait_for_release(limited)
    wait_until(lambda: limited.descriptors() <= descriptors, "descriptors to be closed")
    assert len(limited.log().splitlines()) < log_lines + 4
