"""The admin port."""

import itertools
import json
import random
import re
import subprocess
import time
from collections import Counter
from urllib.parse import quote

import pytest
from harness.servers import named
from harness.wire import wait_until


def metrics(proxy):
    text = proxy.http("/metrics")[1]
    check = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
    return {name: float(value) for name, value in re.findall(r"^ketamux_(.*) (\S+)$", text, re.MULTILINE)}


def document(proxy, path):
    return json.loads(proxy.http(path)[1])


def test_stats_count_each_backends_requests(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, threads=2)
    keys = proxy.keys_of("b0", 5)
    lab.connect(proxy).set_all({keys[0]: "x", keys[1]: "x"})
    client = lab.connect(proxy)
    client.get_all(keys)
    client.ask(f"incr {keys[0]} 1")
    first, second = proxy.backends().values()
    expected = {"address": servers[0].address, "state": "up", "requests": 8, "hits": 2, "misses": 3, "errors": 1,
                "ejections": 0, "last_error": None}
    assert {name: first[name] for name in expected} == expected
    assert second["requests"] == 0
    assert (proxy.stats()["clients"], proxy.stats()["gets"]) == (2, 5)


def test_routes_and_methods(proxy):
    assert proxy.http("/healthz") == (200, "ok\n")
    assert proxy.http("/readyz?verbose") == (200, "ready\n")
    assert proxy.http("/readyz", "HEAD") == (200, "")
    assert proxy.http("/nothing")[0] == 404
    assert proxy.http("/stats", "POST")[0] == 405


def test_metrics_pass_promtool_and_agree_with_the_stats(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, on_failure="fail")
    client, (key,), (lost,) = lab.connect(proxy), proxy.keys_of("b0", 1), proxy.keys_of("b1", 1)
    servers[1].kill()
    proxy.wait_for("b1", "down")
    client.set(key, "x"), client.get(key), client.ask(f"mg {key}"), client.set(lost, "x"), client.ask("bogus")
    b0, b1 = 'pool="default",backend="b0"', 'pool="default",backend="b1"'
    expected = {'commands_total{command="set"}': 2, 'commands_total{command="invalid"}': 1, "get_hits_total": 2,
                "clients": 1, f"backend_hits_total{{{b0}}}": 2, f"backend_latency_seconds_count{{{b0}}}": 3,
                f'backend_latency_seconds_bucket{{{b0},le="+Inf"}}': 3, f"backend_queue_depth{{{b0}}}": 0,
                f'backend_failures_total{{{b1},cause="backend_down"}}': 1, f'backend_state{{{b1},state="down"}}': 1,
                f"backend_ejections_total{{{b1}}}": 1, f"backend_share{{{b0}}}": proxy.backends()["b0"]["share"]}
    found = metrics(proxy)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert proxy.stats()["commands"]["set"] == 2 and proxy.backends()["b1"]["failures"]["backend_down"] == 1


def test_queue_depth_and_latency_show_a_slow_backend(lab):
    (relay,) = lab.relays(1)
    proxy = lab.proxy([relay])
    client = lab.connect(proxy)
    relay.delay, relay.holds = 0.04, lambda data: b"get a" in data
    client.send("get a b c\r\n")
    wait_until(lambda: proxy.backends()["b0"]["queue_depth"] == 3)
    relay.release()
    client.values()
    counts, bounds = proxy.backends()["b0"]["latency"]["counts"], proxy.stats()["latency_bounds_seconds"]
    assert sum(counts) == 3 and not any(count for count, bound in zip(counts, bounds) if bound < 0.04)


def test_hot_keys_of_a_zipf_load(lab):
    proxy = lab.proxy(lab.servers(3), threads=2)
    clients, ranks = [lab.connect(proxy), lab.connect(proxy)], range(1, 100_001)
    asked = random.Random(1).choices([f"z{rank}" for rank in ranks], [rank ** -1.2 for rank in ranks], k=600_000)
    # The proxy samples about 1,000 requests a second, however many come. With 5,000, chance is far within the margin.
    end = time.monotonic() + 5
    for batch, start in enumerate(itertools.cycle(range(0, len(asked), 1000))):
        if time.monotonic() > end:
            break
        clients[batch % 2].get_all(asked[start:start + 1000])
    hot, truth = document(proxy, "/hotkeys")["keys"], Counter(asked)
    rates = {entry["key"]: entry["rate"] for entry in hot}
    assert list(rates)[:2] == ["z1", "z2"] and {"z3", "z4", "z5"} <= rates.keys()
    assert rates["z2"] / rates["z1"] == pytest.approx(truth["z2"] / truth["z1"], rel=0.35)
    assert hot[0]["backend"] == document(proxy, "/locate?key=z1")["backend"]


def test_locate_follows_the_live_ring(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers)
    (key,) = proxy.keys_of("b0", 1)
    place = {"key": key, "pool": "default", "backend": "b0", "address": servers[0].address, "home": "b0"}
    assert place.items() <= document(proxy, f"/locate?key={key}").items()
    servers[0].kill()
    proxy.wait_for("b0", "down")
    assert document(proxy, f"/locate?key={key}")["backend"] == "b1"
    assert proxy.http("/locate")[0] == proxy.http("/locate?key=" + "k" * 251)[0] == 400


def test_any_bytes_stay_text(lab):
    servers, name = lab.servers(2), 'a"b\\c/{d} é%<i>'
    proxy = lab.proxy(servers)
    proxy.reload(backends=[{"name": name, "address": servers[0].address}, *named([None, servers[1]])])
    lab.connect(proxy).get('\xff"\x1b<')
    assert document(proxy, "/hotkeys")["keys"][0]["key"] == '\\xff"\\x1b<'
    assert document(proxy, "/locate?key=a%00%0Ab")["key"] == "a\0\nb"
    proxy.drain(quote(name, safe=""))
    assert proxy.backends()[name]["state"] == "drained"
    assert metrics(proxy)[r'backend_share{pool="default",backend="a\"b\\c/{d} é%<i>"}'] == 0
    assert proxy.log().isascii()
