"""Real, unchanged clients and tools."""

import subprocess

import pylibmc
import pytest
from pymemcache.client.base import Client


@pytest.mark.parametrize("protocol", ["-a", "-b"])
@pytest.mark.parametrize("replicas", [1, 2])
def test_memccapable(lab, protocol, replicas):
    proxy = lab.proxy(lab.servers(3), replicas=replicas)
    run = subprocess.run(["memccapable", protocol, "-h", "127.0.0.1", "-p", str(proxy.port)],
                         capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout.count("[pass]")) == (0, 27), run.stdout + run.stderr


def test_memcstat_and_memcping(proxy):
    servers = f"--servers=127.0.0.1:{proxy.port}"
    subprocess.run(["memcping", servers], check=True, timeout=20)
    assert f"pid: {proxy.process.pid}" in subprocess.check_output(["memcstat", servers], text=True, timeout=20)


def test_pymemcache(proxy):
    client = Client(("127.0.0.1", proxy.port), timeout=20)
    items = {f"py:{i}": bytes([i]) * i for i in range(200)}
    client.set_many(items)
    assert client.get_many([*items, "absent"]) == items
    client.set("counter", "10")
    assert (client.incr("counter", 5), client.decr("counter", 1), client.incr("absent", 1)) == (15, 14, None)
    _, token = client.gets("counter")
    assert [client.cas("counter", "a", token), client.cas("counter", "b", token)] == [True, False]
    assert client.add("counter", "c", noreply=False) is False
    client.append("counter", "z")
    assert client.touch("counter", 100, noreply=False)
    assert client.get("counter") == b"az"
    client.delete("counter")
    assert client.get("counter") is None
    assert client.version() == b"1.6.18-ketamux"
    assert client.stats()[b"pid"] == proxy.process.pid
    client.flush_all()
    assert client.get_many(items) == {}
    client.quit()


def test_pylibmc(proxy):
    client = pylibmc.Client([f"127.0.0.1:{proxy.port}"], behaviors={"cas": True})
    items = {f"lib:{i}": {"number": i, "text": "é" * i} for i in range(200)}
    assert client.set_multi(items) == []
    assert client.get_multi([*items, "absent"]) == items
    client.set("counter", 10)
    assert client.incr("counter", 5) == 15
    _, token = client.gets("counter")
    assert [client.cas("counter", 1, token), client.cas("counter", 2, token)] == [True, False]
    assert [client.delete("counter"), client.delete("counter")] == [True, False]
    assert client.get_stats()[0][1]["pid"] == str(proxy.process.pid).encode()
    client.flush_all()
    assert client.get_multi(list(items)) == {}
    client.disconnect_all()
