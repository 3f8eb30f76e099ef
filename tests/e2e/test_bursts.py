"""Many healthy clients at once are all served, and within the limit on memory."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness.memory import MB, assert_within_limit
from harness.modes import PLAIN, REPLICAS, TLS, WARM_UP, only_in
from harness.wire import wait_until

LIMIT = 32 << 20
VALUE = b"v" * MB
KEYS = [f"k{i}" for i in range(1000)]


@pytest.fixture
def proxy(lab, mode):
    return mode.start(lab, lab.servers(3), limits={"memory": LIMIT}, read_errors="error", timeout="15s")


def assert_all_went_well(proxy, sanitized):
    assert_within_limit(proxy, LIMIT, sanitized)
    assert (proxy.stats()["stalled_clients"], proxy.stats()["failed_requests"]) == (0, 0)


@only_in(REPLICAS, WARM_UP)
@pytest.mark.parametrize("crowd, request_, reply", [
    (100, "".join(f"set {{0}}{key} 0 0 1 noreply\r\nx\r\n" for key in KEYS) + "mn\r\n", b"MN\r\n"),
    (350, "get" + "".join(f" {{0}}{key}" for key in KEYS) + "\r\n", b"END\r\n"),
], ids=["sets", "a long get"])
def test_a_burst_of_small_requests(lab, proxy, sanitized, crowd, request_, reply):
    clients = [lab.connect(proxy) for _ in range(crowd // 4 if sanitized else crowd)]
    wait_until(lambda: proxy.stats()["clients"] == len(clients))
    proxy.freeze()  # so that it finds them all at once
    for number, client in enumerate(clients):
        client.send(request_.format(number))
    proxy.thaw()
    replies = {client.line() for client in clients}
    assert_all_went_well(proxy, sanitized)
    assert replies == {reply}
    assert len(clients[0].get_all(f"7{key}" for key in KEYS)) == (len(KEYS) if reply == b"MN\r\n" else 0)


@only_in(PLAIN, REPLICAS, WARM_UP, TLS)
def test_a_burst_of_large_sets_waits_for_memory(lab, mode, proxy, sanitized):
    clients = [lab.connect(proxy) for _ in range(100 if sanitized or mode.spreads_keys else 400)]

    def upload(number):
        return [clients[number].set(f"k{number}", VALUE) for _ in range(2)]

    with ThreadPoolExecutor(len(clients)) as threads:
        replies = set(sum(threads.map(upload, range(len(clients))), []))
    assert replies == {b"STORED\r\n"}
    assert_all_went_well(proxy, sanitized)
    assert proxy.stats()["memory_waits"] > 0


@only_in(PLAIN, REPLICAS)
def test_slow_uploads_keep_nobody_from_large_values(lab, proxy, sanitized):
    client, uploaders = lab.connect(proxy), [lab.connect(proxy) for _ in range(36)]
    client.set_all({"large": VALUE})
    for number, uploader in enumerate(uploaders):
        uploader.send(f"set slow{number} 0 0 {MB}\r\n")
    stopping = threading.Event()

    def trickle():
        while not stopping.wait(0.1):  # 12 KB a second
            for uploader in uploaders:
                with suppress(OSError):
                    uploader.send(b"x" * 1200)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(trickle)
        try:
            wait_until(lambda: proxy.stats()["buffered_bytes"] > LIMIT / 2)
            assert client.get("large") == VALUE
            assert client.set("large", VALUE) == b"STORED\r\n"
            wait_until(lambda: proxy.stats()["stalled_clients"] > 0, "an uploader to be closed")
        finally:
            stopping.set()
    assert_within_limit(proxy, LIMIT, sanitized)


def test_reloads_that_each_replace_a_backend_do_not_add_up(lab, sanitized):
    hosts = [f"127.0.1.{i}" for i in range(1, 109)]
    server = lab.memcached("-l", ",".join(hosts))
    addresses = [f"{host}:{server.port}" for host in hosts]
    proxy = lab.proxy([], backends=addresses[:100], limits={"memory": LIMIT // 2}, health={})
    for first in range(1, 9):
        proxy.reload(backends=addresses[first:first + 100])
    assert list(proxy.backends()) == addresses[8:]
    assert_within_limit(proxy, LIMIT // 2, sanitized)
