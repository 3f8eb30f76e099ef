"""The backends' own figures, on the admin port and summed in `stats`."""

import json
import subprocess

import pytest
from harness.servers import named
from harness.wire import PATIENCE, wait_until

# Without one of these, memcached_exporter reports the server as down; it reads the rest if they are there.
EXPORTER_NEEDS = ["cmd_set", "cas_misses", "cas_hits", "cas_badval"]
TOOL = "/usr/share/memcached/scripts/memcached-tool"


def test_they_are_shown_for_each_backend_and_summed(lab):
    servers = lab.servers(2, "-m", "64")
    proxy = lab.proxy(servers, pools={"again": {"backends": named(servers[:1])}},
                      routes=[{"prefix": "x", "pool": "again"}])
    client = lab.connect(proxy)
    client.set_all({f"key:{i}": "1" for i in range(100)})
    client.ask("incr key:1 1")
    wait_until(lambda: client.stats()["incr_hits"] != "0" and 100 <= int(client.stats()["curr_items"]) < 110)
    stats = client.stats()
    assert int(stats["limit_maxbytes"]) == 128 << 20 and (stats["cmd_set"], stats["curr_connections"]) == ("100", "1")
    assert all(stats[name].isdigit() for name in EXPORTER_NEEDS)
    for backend in proxy.backends().values():
        figures = backend["server"]
        assert figures["limit_maxbytes"] == 64 << 20 and figures["bytes"] > 0 and figures["curr_connections"] >= 2
    assert 'ketamux_backend_server_evictions_total{pool="default",backend="b0"} 0' in proxy.http("/metrics")[1]

    servers[1].kill()
    proxy.wait_for("b1", "down")
    assert int(client.stats()["limit_maxbytes"]) == 64 << 20
    assert abs(proxy.backends()["b1"]["last_error_time"] - proxy.stats()["time"]) < PATIENCE


@pytest.mark.parametrize("mode, words", [("dump", ""), ("keys", ""), ("stats", "curr_items"), ("display", "Item_Size"),
                                         ("settings", "maxconns"), ("sizes", "disabled")])
def test_memcached_tool_ends(proxy, mode, words):
    tool = subprocess.run(["perl", TOOL, f"127.0.0.1:{proxy.port}", mode], capture_output=True, text=True,
                          timeout=PATIENCE)
    assert tool.returncode == 0 and words in tool.stdout


def test_php_reads_them(proxy, client):
    wait_until(lambda: client.stats()["limit_maxbytes"] == str(3 * 512 << 20))
    script = f"$m = new Memcached(); $m->addServer('127.0.0.1', {proxy.port}); echo json_encode($m->getStats());"
    stats, = json.loads(subprocess.check_output(["php", "-r", script], timeout=PATIENCE)).values()
    assert stats["limit_maxbytes"] == 3 * 512 << 20 and {"evictions", "curr_items", "bytes"} <= set(stats)


def test_each_warm_up_counts_its_own_copies_and_one_that_is_cut_short_leaves_items(lab):
    proxy = lab.proxy(lab.servers(3), warm_up="1h", move_rate="off")
    client, keys = lab.connect(proxy), [proxy.keys_of(name, 5) for name in ("b0", "b1")]
    client.set_all(dict.fromkeys(keys[0] + keys[1], "1"))
    proxy.drain("b0")
    client.get_all(keys[0])
    assert (proxy.pool()["warm_up_copies"], proxy.backends()["b0"]["safe_to_stop"]) == (5, 0)
    proxy.reload(warm_up="0s")
    assert [each["safe_to_stop"] for each in proxy.backends().values()] == [0, 0, 0]
    proxy.reload(warm_up="1h")
    proxy.drain("b1")
    client.get_all(keys[1][:2])
    assert proxy.pool()["warm_up_copies"] == 2
