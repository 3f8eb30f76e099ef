"""Backends by name, against dnsmasq on loopback."""

import signal
import subprocess

import pytest
from harness.load import Load
from harness.servers import Process, accepts, free_port
from harness.wire import wait_until


class NameServer(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.hosts, self.log = folder / "hosts", folder / "dnsmasq.log"
        self.hosts.touch()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                ["/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
                 "--local=/#/",
                 "--log-queries", "--bind-interfaces", "--listen-address=127.0.0.1", f"--port={self.port}",
                 f"--addn-hosts={self.hosts}"], stderr=log)
        wait_until(lambda: accepts(self.port) and self.count(str(self.hosts)), "dnsmasq to start")

    def count(self, text):
        return self.log.read_text().count(text)

    def point(self, **names):
        self.hosts.write_text("".join(f"{host} {name}.test\n" for name, host in names.items()))
        reads = self.count(f"read {self.hosts}")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.count(f"read {self.hosts}") > reads)

    def settings(self, refresh="30ms"):
        return {"servers": f"127.0.0.1:{self.port}", "refresh": refresh}

    close = Process.kill


@pytest.fixture
def dns(lab):
    return lab.keep(NameServer(lab.folder))


@pytest.fixture
def exit_during_lookup(lab, monkeypatch):
    """libevent cannot free a lookup that is unanswered at exit. A sanitizer still reports any other leak."""
    suppressions = lab.folder / "leaks"
    suppressions.write_text("leak:^evdns_getaddrinfo$\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={suppressions}")


def test_the_proxy_follows_a_name_and_no_key_changes_owner(lab, dns):
    first, other = lab.servers(2)
    second = lab.memcached(host="127.0.0.2", port=first.port)
    dns.point(cache="127.0.0.1")
    proxy = lab.proxy([f"cache.test:{first.port}", other], dns=dns.settings(), read_errors="error")
    client, keys = lab.connect(proxy), proxy.keys_of("b0", 20)
    client.set_all(dict.fromkeys(keys, "old"))
    with Load(proxy):
        dns.point(cache="127.0.0.2")
        wait_until(lambda: f"has moved to {second.address}" in proxy.log())
        client.set_all(dict.fromkeys(keys, "new"))
        assert len(lab.connect(second).get_all(keys)) == 20
        dns.point(cache="127.0.0.1")
        wait_until(lambda: f"has moved to {first.address}" in proxy.log())
    assert b"old" not in client.get_all(keys).values()
    assert lab.connect(other).get_all(keys) == {}


def test_a_name_that_comes_back_by_way_of_a_slow_server_brings_no_old_value(lab, dns):
    first = lab.memcached()
    second, slow = (lab.memcached(host=f"127.0.0.{number}", port=first.port) for number in (2, 3))
    dns.point(cache=first.host)
    proxy = lab.proxy([f"cache.test:{first.port}"], dns=dns.settings(), health={"interval": "1s"})
    client, keys = lab.connect(proxy), [f"k{i}" for i in range(50)]
    client.set_all(dict.fromkeys(keys, "old"))
    dns.point(cache=second.host)
    wait_until(lambda: f"has moved to {second.address}" in proxy.log())
    client.set_all(dict.fromkeys(keys, "new"))

    slow.freeze()
    for server in (slow, first):
        answer = f" is {server.host}"
        dns.point(cache=server.host)
        goal = dns.count(answer) + 4
        wait_until(lambda: dns.count(answer) >= goal, "the answer to be taken")
    slow.thaw()
    direct = lab.connect(first)
    wait_until(lambda: client.set("where", "x") and direct.get("where"), "the name to lead to the first server")
    assert b"old" not in client.get_all(keys).values()


def test_a_name_is_looked_up_again_after_a_failure(lab, dns):
    first = lab.memcached()
    second = lab.memcached(host="127.0.0.2", port=first.port)
    dns.point(cache="127.0.0.1")
    proxy = lab.proxy([f"cache.test:{first.port}"], dns=dns.settings(refresh="1h"))
    client = lab.connect(proxy)
    client.set_all({"k": "x"})
    dns.point(cache="127.0.0.2")
    first.kill()
    wait_until(lambda: client.set("k", "y") == b"STORED\r\n")
    assert lab.connect(second).get("k") == b"y"


def test_a_name_that_does_not_resolve_is_a_backend_that_is_down(lab, dns):
    late, other = lab.servers(2)
    proxy = lab.proxy([f"late.test:{late.port}", other], dns=dns.settings())
    proxy.wait_for("b0", "down")
    assert "not resolved" in proxy.backends()["b0"]["last_error"]
    lab.connect(proxy).set_all(dict.fromkeys(proxy.keys_of("b0", 5), "x"))
    dns.point(late="127.0.0.1")
    proxy.wait_for("b0", "up")


def test_a_resolver_that_forgets_freezes_or_dies_disturbs_nothing(lab, dns, exit_during_lookup):
    server = lab.memcached()
    dns.point(cache="127.0.0.1")
    proxy = lab.proxy([f"cache.test:{server.port}"], dns=dns.settings(), read_errors="error")
    with Load(proxy) as load:
        dns.point()
        wait_until(lambda: dns.count("NXDOMAIN") > 6)
        for trouble in [dns.freeze, dns.kill]:
            trouble()
            load.go_on(100)
            proxy.reload()
    assert (proxy.backends()["b0"]["ejections"], sum(load.misses)) == (0, 0)


def test_a_silent_resolver_does_not_keep_the_proxy_from_starting(lab, dns, exit_during_lookup):
    dns.freeze()
    proxy = lab.proxy(["cache.test", lab.memcached()], dns=dns.settings(), timeout="200ms")
    proxy.wait_for("b0", "down")
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
