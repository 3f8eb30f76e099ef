"""TLS towards clients and on the admin port."""

import os
import random
import re
import shutil
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness.certificates import Authority
from harness.memory import assert_within_limit
from harness.wire import PATIENCE, Connection, wait_until

VERSION = b"VERSION 1.6.18-ketamux\r\n"


class ManualClient:
    """The test moves its ciphertext, and so sees the records."""

    def __init__(self, proxy):
        self.plain, self.received, self.unsent = Connection(proxy.port), ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = proxy.tls.wrap_bio(self.received, self.unsent, server_hostname="127.0.0.1")

    def step(self):
        """True once the handshake is over."""
        with suppress(ssl.SSLWantReadError):
            self.tls.do_handshake()
        self.plain.send(self.unsent.read())
        return self.tls.version() is not None

    def shake_hands(self):
        while not self.step():
            self.read_record()
        self.read_record()  # the session's ticket
        return self

    def read_record(self):
        header = self.plain.read(5)
        self.received.write(header + self.plain.read(int.from_bytes(header[3:], "big")))
        with suppress(ssl.SSLWantReadError):
            return self.tls.read(1 << 16) if self.tls.version() else None

    def encrypt(self, text):
        self.tls.write(text)
        return self.unsent.read()

    def close(self):
        self.plain.close()


@pytest.fixture(scope="module")
def proxy(module_lab):
    """With TLS to real memcached as well."""
    servers = module_lab.servers(2, *module_lab.authority.memcached_options())
    return module_lab.secure_proxy(servers, threads=2, backend_tls={"ca": module_lab.authority.file})


def serial_of(client):
    return int(client.socket.getpeercert()["serialNumber"], 16)


def test_values_of_every_size_pass_whole_and_in_order(client):
    choices = random.Random(1)
    sizes = [0, 1, 16383, 16384, 16385, 1_000_000, *(choices.randrange(1 << choices.randrange(19)) for _ in range(80))]
    items = {f"size:{i}": choices.randbytes(size) for i, size in enumerate(sizes)}
    sets = b"".join(b"set %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value) for key, value in items.items())
    client.expect(sets, "STORED\r\n" * len(items))
    assert client.get_all(items) == items


def test_memcached_gets_no_record_that_makes_it_hang(proxy, client):
    """Up to 1.6.38 it overlooks a command in the same record as the end of a long value, or of a split line."""
    for size in [*range(8100, 8200, 10), *range(16300, 16400, 10), 40000]:
        client.expect(f"set a 0 0 {size}\r\n{'x' * size}\r\ndelete a\r\n" * 2, "STORED\r\nDELETED\r\n" * 2)
    assert client.get_all(f"absent:{i:0200}" for i in range(1000)) == {}
    assert proxy.stats()["failed_requests"] == 0


def test_a_batch_of_replies_is_one_record_and_records_may_come_in_pieces(lab, proxy):
    client = lab.keep(ManualClient(proxy)).shake_hands()
    client.plain.send(client.encrypt(b"version\r\n" * 100))
    assert client.read_record() == VERSION * 100
    for byte in client.encrypt(b"vers") + client.encrypt(b"ion\r\n"):
        client.plain.send(bytes([byte]))
    assert client.read_record() == VERSION


def test_commands_before_a_goodbye_are_answered(lab, proxy):
    client = lab.keep(ManualClient(proxy)).shake_hands()
    request = client.encrypt(b"set bye 0 0 1\r\nx\r\n")
    with suppress(ssl.SSLWantReadError):
        client.tls.unwrap()
    client.plain.send(request + client.unsent.read())
    assert client.read_record() == b"STORED\r\n"


def test_a_damaged_record_runs_nothing_and_harms_nobody_else(lab, proxy, client):
    forger = lab.keep(ManualClient(proxy)).shake_hands()
    record = forger.encrypt(b"set forged 0 0 1\r\nx\r\n")
    forger.plain.send(record[:-1] + bytes([record[-1] ^ 1]))
    forger.plain.read()
    assert client.get("forged") is None


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_session_is_resumed_by_any_thread(lab, proxy, authority, newest):
    context, before = authority.client_context(), proxy.stats()["tls_resumptions"]
    context.maximum_version = newest
    first = lab.keep(Connection(proxy.port, context))
    assert first.ask("version") == VERSION
    for _ in range(2):
        again = lab.keep(Connection(proxy.port, context, first.socket.session))
        assert again.ask("version") == VERSION and again.socket.session_reused
    assert proxy.stats()["tls_resumptions"] == before + 2


def test_each_failed_handshake_is_logged_with_its_cause(lab, authority, tmp_path_factory):
    proxy = lab.secure_proxy(lab.servers(1), tls=authority.local | {"client_ca": authority.file})
    assert lab.keep(Connection(proxy.port)).ask("get k") == b"SERVER_ERROR this port expects TLS\r\n"
    for pair in (None, Authority(tmp_path_factory.mktemp("other")).local, authority.issue(days=-1)):
        with suppress(OSError), Connection(proxy.port, authority.client_context(pair)) as refused:
            assert refused.ask("version") == b""
    old = ["openssl", "s_client", "-connect", f"127.0.0.1:{proxy.port}", "-tls1_1", "-cipher", "ALL:@SECLEVEL=0"]
    assert subprocess.run(old, input=b"", capture_output=True, timeout=PATIENCE).returncode != 0
    for cause in ["plain text", "showed no certificate", "unknown authority", "has expired", "too old"]:
        wait_until(lambda: cause in proxy.log(), cause)
    assert lab.keep(Connection(proxy.port, authority.client_context(authority.issue()))).ask("version") == VERSION
    assert (proxy.stats()["tls_failures"], proxy.stats()["tls_handshakes"]) == (5, 1)


def test_a_reload_takes_up_a_new_certificate_and_closes_no_connection(lab, authority):
    pair = {name: shutil.copy(file, lab.folder) for name, file in authority.local.items()}
    server = lab.memcached(*authority.memcached_options())
    proxy = lab.secure_proxy([server], tls=pair, admin_tls=True, backend_tls=pair | {"ca": authority.file})
    old = lab.connect(proxy)
    old.set_all({"k": "x"})
    assert 9 < proxy.stats()["certificate_seconds_left"] / 86400 <= 10
    renewed = authority.issue(days=90)
    shutil.copy(renewed["cert"], pair["cert"])
    status, refusal = proxy.http("/reload", "POST")
    assert status == 400 and "does not match" in refusal and serial_of(lab.connect(proxy)) == serial_of(old)
    shutil.copy(renewed["key"], pair["key"])
    proxy.reload()
    assert old.get("k") == b"x" and proxy.backends()["b0"]["connections"] == 1
    browser = lab.keep(Connection(proxy.admin_port, proxy.tls))
    assert serial_of(lab.connect(proxy)) == serial_of(browser) > serial_of(old)
    assert 89 < proxy.stats()["certificate_seconds_left"] / 86400 <= 90
    assert "ketamux_certificate_seconds_left " in proxy.http("/metrics")[1]


def test_plain_text_on_the_admin_port_is_named(lab):
    proxy = lab.secure_proxy(lab.servers(1), admin_tls=True)
    with suppress(OSError), Connection(proxy.admin_port) as plain:
        assert b"200" not in plain.ask("GET /healthz HTTP/1.0\r\n")
    wait_until(lambda: "admin port: it sent plain text" in proxy.log())
    assert proxy.http("/readyz") == (200, "ready\n")


def test_check_names_what_is_wrong_with_a_certificate(lab, authority, run):
    good, other = authority.local, authority.issue()
    for pair, cause in [(good | {"key": other["key"]}, "the key does not match the certificate"),
                        (authority.issue(days=-1), "the certificate expired on"),
                        (good | {"cert": good["key"]}, "holds no certificate"),
                        (good | {"key": "absent"}, "tls.key 'absent': cannot read the file"),
                        (good, "expires in (9|10) days")]:  # 10 in the second in which it was issued
        checked = run("check", "-c", lab.file("k.yml", f"backends: [a]\nadmin_tls: true\ntls: {pair}\n"))
        assert re.search(cause, checked.stdout + checked.stderr) and checked.returncode == (pair is not good)


def test_a_storm_of_handshakes_leaves_the_workers_thread_to_established_clients(lab):
    proxy = lab.secure_proxy(lab.servers(1))
    client, stopping = lab.connect(proxy), threading.Event()

    def thread_seconds():
        tasks = f"/proc/{proxy.process.pid}/task"
        return {task: int(open(f"{tasks}/{task}/schedstat").read().split()[0]) for task in os.listdir(tasks)}

    def storm():
        while not stopping.is_set():
            proxy.connect().close()

    before = thread_seconds()
    for _ in range(2000):
        client.ask("version")
    quiet = thread_seconds()
    worker = max(quiet, key=lambda task: quiet[task] - before[task])
    with ThreadPoolExecutor(8) as threads:
        try:
            storms = [threads.submit(storm) for _ in range(8)]
            while proxy.stats()["tls_handshakes"] < 300 and not any(each.done() for each in storms):
                client.set_all({"k": "x"})
        finally:
            stopping.set()
    spent = {task: seconds - quiet[task] for task, seconds in thread_seconds().items()}
    del spent[str(proxy.process.pid)]  # the control thread, which has answered the questions for the figures
    assert max(spent, key=spent.get) != worker and proxy.stats()["tls_failures"] == 0


def test_handshakes_that_stall_stay_within_the_memory_and_make_way(lab, sanitized):
    limit = 32 << 20
    proxy = lab.secure_proxy(lab.servers(1), limits={"memory": limit})
    for _ in range(100):
        lab.keep(ManualClient(proxy)).step()
    assert lab.connect(proxy).ask("version") == VERSION
    assert "it was slow while others waited" in proxy.log() and proxy.stats()["buffered_bytes"] < limit / 6
    assert_within_limit(proxy, limit, sanitized)


@pytest.mark.parametrize("before, first_piece", [(b"", 1), (b"", 16000), (b"version\r\n", 20)])
def test_clients_that_each_send_part_of_a_record_stay_within_the_memory(lab, sanitized, before, first_piece):
    limit = 8 << 20
    proxy = lab.secure_proxy(lab.servers(1), limits={"memory": limit})
    crowd = [lab.keep(ManualClient(proxy)).shake_hands() for _ in range(300)]
    wait_until(lambda: proxy.stats()["tls_handshakes"] == len(crowd))
    streams = [(client.encrypt(before) if before else b"") + client.encrypt(b"x" * 16000)[:-1] for client in crowd]
    for piece in slice(first_piece), slice(first_piece, None):
        proxy.freeze()  # so that it finds all of them ready at once
        for client, stream in zip(crowd, streams):
            with suppress(ConnectionError):  # it may have been closed already
                client.plain.send(stream[piece])
        proxy.thaw()
        assert_within_limit(proxy, limit, sanitized)

    def has_closed_some():
        assert_within_limit(proxy, limit, sanitized)
        return proxy.stats()["stalled_clients"] > 0

    wait_until(has_closed_some)
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"


def test_a_client_that_never_ends_its_handshake_or_login_is_closed(lab):
    proxy = lab.secure_proxy(lab.servers(1), with_login=True)
    silent, stalled = lab.keep(Connection(proxy.port)), lab.keep(ManualClient(proxy))
    stalled.step()
    nameless, admitted = lab.keep(Connection(proxy.port, proxy.tls)), lab.connect(proxy)
    assert silent.read() == b"" and stalled.plain.read() and nameless.read() == b""
    assert admitted.ask("version") == VERSION and proxy.stats()["tls_failures"] == 2


def test_a_takeover_closes_tls_clients_between_two_commands_and_refuses_nobody(lab):
    relay, = lab.relays(1)
    proxy = lab.secure_proxy([relay])
    busy, idle = lab.connect(proxy), lab.connect(proxy)
    relay.holds = lambda data: b"slow" in data
    busy.send("set k 0 0 4\r\nslow\r\n")
    wait_until(relay.held.is_set)
    with proxy.taking_over():
        relay.release()
    assert (busy.read(), idle.read()) == (b"STORED\r\n", b"")
    assert lab.connect(proxy).get("k") == b"slow"


def test_a_takeover_waits_only_a_while_for_a_tls_client_in_the_middle_of_a_command(lab):
    proxy = lab.secure_proxy(lab.servers(1))
    prompt, stuck = lab.connect(proxy), lab.connect(proxy)
    for client in prompt, stuck:
        client.expect("mn\r\nset k 0 0 2\r\na", "MN\r\n")
    with proxy.taking_over():
        prompt.send("b\r\n")
    assert (prompt.read(), stuck.read()) == (b"STORED\r\n", b"")
    assert proxy.log().count("it held up a takeover") == 1


def test_a_balancers_check_is_no_failure(lab, proxy):
    before = proxy.stats()["tls_failures"]
    socket.create_connection(("127.0.0.1", proxy.port)).close()
    wait_until(lambda: proxy.stats()["clients"] == 0)
    assert proxy.stats()["tls_failures"] == before
