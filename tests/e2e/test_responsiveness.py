"""The control thread goes on while the log, a page of figures or the config file is slow."""

import fcntl
import http.client
import json
import os
import select
import signal
import subprocess
from contextlib import suppress
import time
from pathlib import Path

import pytest
from harness.servers import accepts
from harness.wire import PATIENCE, wait_until

MORE_LINES_THAN_THE_LOG_HOLDS = 2500


def begin(lab, proxy, path, method="GET"):
    """Sends a request, and leaves its response to be read later."""
    connection = lab.keep(http.client.HTTPConnection("127.0.0.1", proxy.admin_port, timeout=PATIENCE))
    connection.request(method, path)
    return connection


def is_answered(connection):
    return bool(select.select([connection.sock], [], [], 0)[0])


def restart_with_the_log_in_a_pipe(proxy):
    proxy.close()
    proxy.process = subprocess.Popen([proxy.binary, "-c", proxy.file], stderr=subprocess.PIPE)
    fcntl.fcntl(proxy.process.stderr, fcntl.F_SETPIPE_SZ, 4096)
    wait_until(lambda: accepts(proxy.port) and proxy.http("/healthz"))


def log_refusals(proxy, count):
    proxy.file.write_text("")
    for _ in range(count):
        assert proxy.http("/reload", "POST")[0] == 400


def test_a_log_that_nobody_reads_stops_nothing(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, limits={"clients": 1})
    restart_with_the_log_in_a_pipe(proxy)
    log_refusals(proxy, MORE_LINES_THAN_THE_LOG_HOLDS)
    assert proxy.stats()["dropped_log_lines"] > 0
    assert "\nketamux_dropped_log_lines_total " in proxy.http("/metrics")[1]
    proxy.reload(timeout="4s")
    servers[1].kill()
    proxy.wait_for("b1", "down")
    client = lab.connect(proxy)
    assert client.set("k", "x") == b"STORED\r\n"
    assert lab.connect(proxy).line() == b"ERROR Too many open connections\r\n"  # which the worker logs
    assert client.get("k") == b"x"
    proxy.close()


def test_lines_that_wait_are_written_before_the_exit(lab):
    proxy = lab.proxy([lab.memcached()])
    restart_with_the_log_in_a_pipe(proxy)
    log_refusals(proxy, 200)
    assert proxy.stats()["dropped_log_lines"] == 0
    proxy.process.terminate()
    log = proxy.process.communicate(timeout=PATIENCE)[1].decode()
    assert log.count("reload refused") == 200 and "asked to stop" in log


@pytest.mark.parametrize("page", ["/metrics", "/stats"])
def test_the_control_thread_does_not_write_large_pages(lab, page):
    proxy = lab.proxy([str(lab.folder / str(i)) for i in range(1000)], health={"interval": "1h"})
    pid = proxy.process.pid

    def control_thread_seconds():
        return int(Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]) / 1e9

    proxy.http(page)
    start, control, total = time.monotonic(), control_thread_seconds(), proxy.cpu_seconds()
    for connection in [begin(lab, proxy, page, "HEAD") for _ in range(20)]:
        assert connection.getresponse().status == 200
    span, control, total = time.monotonic() - start, control_thread_seconds() - control, proxy.cpu_seconds() - total
    # It also tries to read the boards meanwhile, whatever the interval.
    before = control_thread_seconds()
    time.sleep(span)
    for_boards = control_thread_seconds() - before
    assert control - for_boards < (total - for_boards) / 2


def test_a_page_is_never_older_than_its_request(lab):
    proxy = lab.proxy([str(lab.folder / str(i)) for i in range(1000)], health={"interval": "1h"})
    client, requests = lab.connect(proxy), []
    for _ in range(20):
        client.ask("bogus")
        requests.append(begin(lab, proxy, "/stats"))
    requests[10].close()
    for count, connection in enumerate(requests, 1):
        if connection.sock:
            assert json.load(connection.getresponse())["bad_requests"] >= count


def make_the_file_slow(proxy):
    proxy.file.unlink()
    os.mkfifo(proxy.file)


def wait_for_a_read(proxy):
    """Returns the file's writing end. The read ends when that is closed."""
    def writing_end():
        with suppress(OSError):
            return os.fdopen(os.open(proxy.file, os.O_WRONLY | os.O_NONBLOCK), "w")
    return wait_until(writing_end, "the proxy to open its file")


def test_reloads_wait_in_order_for_a_slow_file_and_nothing_else_does(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers)
    make_the_file_slow(proxy)
    first = begin(lab, proxy, "/reload", "POST")
    with wait_for_a_read(proxy) as file:
        later = [begin(lab, proxy, "/reload", "POST") for _ in range(2)]
        servers[1].kill()
        proxy.wait_for("b1", "down")
        assert not is_answered(first)
        json.dump(proxy.config | {"limits": {"memory": "64MiB"}}, file)
    assert first.getresponse().status == 200
    with wait_for_a_read(proxy) as file:
        assert proxy.stats()["memory_limit_bytes"] == 64 << 20
        assert not any(map(is_answered, later))
        json.dump(proxy.config | {"limits": {"memory": "32MiB"}}, file)
    assert [connection.getresponse().status for connection in later] == [200, 200]
    assert (proxy.stats()["memory_limit_bytes"], proxy.stats()["reloads"]) == (32 << 20, 3)


def test_a_file_that_never_arrives_does_not_prevent_the_exit(lab):
    proxy = lab.proxy([lab.memcached()])
    make_the_file_slow(proxy)
    proxy.process.send_signal(signal.SIGHUP)
    with wait_for_a_read(proxy):
        proxy.close()
    assert "asked to stop" in proxy.log()
