"""Who is doing what: taps, prefixes, hot keys, slow requests, clients and the audit."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import closing

import pytest
from harness.modes import PEER, PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.servers import http_connection
from harness.wire import PATIENCE, wait_until


def open_tap(lab, proxy, query=""):
    connection = lab.keep(http_connection(proxy.admin_port))
    connection.request("GET", "/tap?" + query)
    response = connection.getresponse()
    assert response.status == 200
    return lab.keep(response)


def next_line(tap):
    return json.loads(tap.readline())


def address_of(client):
    return "%s:%d" % client.socket.getsockname()


def prefixes(proxy):
    return {each["prefix"]: each for each in proxy.json("/prefixes")["prefixes"]}


@only_in(PLAIN, THREADS, REPLICAS, WARM_UP, PEER)
def test_a_tap_shows_each_request_and_no_value(lab, mode):
    proxy = mode.start(lab, lab.servers(2))
    client, tap = lab.connect(proxy), open_tap(lab, proxy)
    client.set_all({"a\x1b\xff": "secret"})
    client.get_all(["a\x1b\xff"])
    client.ask("mg none v")
    client.ask("incr a\x1b\xff 1")
    lines = [next_line(tap) for _ in range(4)]
    key = r"a\x1b\xff"
    assert [(each["command"], each["key"], each["result"], each["bytes"]) for each in lines] == [
        ("set", key, "stored", 6), ("get", key, "hit", 6), ("mg", "none", "miss", 0), ("incr", key, "error", 0)]
    for each in lines:
        assert each["client"] == address_of(client) and each["backend"] in ("b0", "b1") and 0 < each["seconds"] < 20
    assert "secret" not in json.dumps(lines)


def test_the_filters_of_a_tap_and_its_end(lab):
    relay, = lab.relays(1)
    proxy = lab.proxy([relay])
    one, other = lab.connect(proxy), lab.connect(proxy)
    taps = [open_tap(lab, proxy, query) for query in
            ["prefix=user%3A", "client=" + address_of(other), "client=127.0.0.1&slower_than=300ms"]]
    one.get("first")
    one.get("user:1")
    other.get("theirs")
    relay.delay = 0.3
    one.get("slow")
    assert [next_line(tap)["key"] for tap in taps] == ["user:1", "theirs", "slow"]
    assert proxy.http("/tap?seconds=0.1") == (200, "")
    status, body = proxy.http("/tap?slower_than=soon")
    assert status == 400 and body.startswith("slower_than")


def test_a_tap_that_is_not_read_loses_lines_says_how_many_and_delays_nobody(lab):
    proxy = lab.proxy(lab.servers(1))
    client, tap, count = lab.connect(proxy), open_tap(lab, proxy), 200_000
    for _ in range(count // 1000):
        client.get_all([f"key:{i}" for i in range(1000)])
    shown = lost = 0
    while shown + lost < count:
        line = next_line(tap)
        shown, lost = shown + ("key" in line), lost + line.get("lost", 0)
    assert shown + lost == count and lost > 0


def test_taps_are_few_and_one_that_is_closed_makes_room(lab):
    proxy = lab.proxy(lab.servers(1))
    with closing(socket.create_connection(("127.0.0.1", proxy.admin_port))) as first:
        first.sendall(b"GET /tap HTTP/1.0\r\n\r\n")
        assert b" 200 " in first.recv(100)
        for _ in range(3):
            open_tap(lab, proxy)
        assert proxy.http("/tap")[0] == 503
    wait_until(lambda: proxy.http("/tap?seconds=0")[0] == 200)


def test_the_tap_command(lab, binary):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    command = [binary, "tap", "--admin", f"127.0.0.1:{proxy.admin_port}", "--prefix", "a", "--seconds", "0.3"]

    def output(*flags):
        with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True) as tap:
            wait_until(lambda: client.get_all(["a\x1b[2J", "b"]) or tap.poll() is not None)
            assert tap.wait(PATIENCE) == 0
            return tap.stdout.read().splitlines()

    assert re.search(r"get .* ms .* miss \(absent\) +b0  \"a\\u001b\[2J\"$", output()[0])
    assert {json.loads(line)["key"] for line in output("--json")} == {"a\x1b[2J"}


@only_in(PLAIN, THREADS, REPLICAS)
def test_prefixes_are_found_and_counted(lab, mode):
    proxy = mode.start(lab, lab.servers(2))
    client = lab.connect(proxy)
    client.set_all({f"user:{i}:name": "x" * 10 for i in range(300)} | {"plain": "x"})
    client.get_all([f"user:{i}:name" for i in range(1200)] + ['q"\xff:1'])
    found = prefixes(proxy)
    assert list(found)[0] == "user:" and set(found) == {"user:", "(none)", r'q"\xff:'}
    user = found["user:"]
    assert [user[name] for name in ("requests", "hits", "misses", "bytes", "hit_ratio")] == [1500, 300, 900, 6000, 0.25]
    assert 0 < user["mean_seconds"] and 0 < user["p99_seconds"]
    assert 'ketamux_prefix_hits_total{prefix="user:"} 300' in proxy.http("/metrics")[1]
    proxy.reload(prefixes={"separator": "/"})
    client.get("a/b:c")
    assert list(prefixes(proxy)) == ["a/"]


def test_the_keys_of_django_are_told_apart_by_their_names(lab):
    proxy = lab.proxy(lab.servers(1))
    forms = {":1:user:": ":1:user:{}", ":1:cart_": ":1:cart_{}:items", ":2:user:": ":2:user:{}", ":1:": ":1:name{}",
             ":1:views.": ":1:views.decorators.cache.cache_page..GET.{}", "shop:1:user:": "shop:1:user:{}",
             "shop:2:django.": "shop:2:django.contrib.sessions.cache{}", "shop:": "shop:1:name{}",
             "user:": "user:{}:posts:1"}  # the last has an id where the others have a version
    lab.connect(proxy).get_all([form.format(i) for i in range(20) for form in forms.values()])
    assert {prefix: row["requests"] for prefix, row in prefixes(proxy).items()} == dict.fromkeys(forms, 20)


def test_a_rare_prefix_with_most_bytes_gets_into_a_full_list_and_stays(lab):
    proxy = lab.proxy(lab.servers(1), prefixes={"limit": 5})
    client = lab.connect(proxy)
    client.set_all({f"small{i % 5}:{i}": "x" for i in range(100)})
    client.set_all({"large:1": "x" * 20_000})
    wait_until(lambda: client.get_all([f"busy:{i}" for i in range(50)]) or "busy:" in prefixes(proxy))
    assert prefixes(proxy)["large:"]["bytes"] == 20_000 and len(prefixes(proxy)) == 6


def test_under_heavy_traffic_the_counts_are_close(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    for _ in range(100):
        client.get_all([f"{'ab'[i % 4 == 0]}:{i}" for i in range(1000)])
    found = prefixes(proxy)
    assert 0.9 < (found["a:"]["requests"] + found["b:"]["requests"]) / 100_000 <= 1
    assert 0.1 < found["b:"]["requests"] / 100_000 < 0.4


def test_odd_keys_neither_multiply_prefixes_nor_crowd_out_a_real_one(lab):
    proxy = lab.proxy(lab.servers(1), prefixes={"limit": 20})
    client = lab.connect(proxy)
    client.get_all([f"{i}:odd" for i in range(3000)])
    client.get_all([f"real:{i}" for i in range(200)])
    found = prefixes(proxy)
    assert len(found) == 21 and found["real:"]["requests"] > 100
    assert sum(each["requests"] for each in found.values()) == 3200
    assert proxy.http("/metrics")[1].count("ketamux_prefix_requests_total{") == 21


def test_a_rare_large_key_leads_by_bytes(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    client.set_all({"large": "x" * 900_000, "often": "x"})
    client.get_all(["often", *(f"other:{i}" for i in range(3000))] * 2 + ["often"] * 500)
    assert [proxy.json("/hotkeys" + by)["keys"][0]["key"] for by in ("", "?by=bytes")] == ["often", "large"]
    assert proxy.http("/hotkeys?by=size")[0] == 400


def test_a_slow_request_is_listed_once_with_its_backend(lab):
    relays = lab.relays(2)
    proxy = lab.proxy(relays, slow_request="250ms")
    client, keys = lab.connect(proxy), proxy.keys_of("b1", 30)
    relays[1].delay = 0.25
    client.get_all(keys)
    request, = proxy.json("/slow")["requests"]
    assert (request["key"], request["backend"], request["client"]) == (keys[0], "b1", address_of(client))
    assert request["seconds"] >= 0.25 and proxy.stats()["slow_requests"] == 30


def test_clients_are_listed_by_their_rates(lab):
    proxy = lab.proxy(lab.servers(1), threads=2)
    idle, busy, modest = [lab.connect(proxy) for _ in range(3)]
    busy.get_all([f"k{i}" for i in range(500)])
    modest.get("k")
    assert idle.ask("mn") == b"MN\r\n"
    listed = proxy.json("/clients")
    assert listed["count"] == 3 and listed["clients"][0]["address"] == address_of(busy)
    assert [(each["requests"], each["rate"] > 0) for each in listed["clients"]] == [(500, True), (1, True), (1, True)]
    assert {(each["bytes_read"], each["bytes_written"]) for each in listed["clients"][1:]} == {(7, 5), (4, 4)}


def test_flushes_and_changes_are_logged_with_who_asked(lab):
    proxy = lab.proxy(lab.servers(2))
    client = lab.connect(proxy)
    client.expect("flush_all 60\r\n", "OK\r\n")
    proxy.drain("b1")
    assert proxy.http("/reload", "POST", {"User-Agent": "deploy\x1bbot"})[0] == 200
    entries = proxy.json("/audit")["entries"]
    assert [each["what"].split(" on ")[0] for each in entries] == ["a reload", "a drain of b1 in pool default",
                                                                   "flush_all 60"]
    for line in [f"the client at {address_of(client)} asked for flush_all 60", r"127\.0\.0\.1:\d+ asked for a drain",
                 r"deploy.x1bbot.. asked for a reload"]:
        wait_until(lambda: re.search(line, proxy.log()), line)


def test_every_way_to_ask_for_a_reload_is_in_the_audit_once(lab, run):
    proxy = lab.proxy(lab.servers(1), watch_config=True)
    proxy.process.send_signal(signal.SIGHUP)
    wait_until(lambda: proxy.stats()["reloads"] == 1)
    assert run("reload", str(proxy.process.pid)).returncode == 0
    proxy.edit(timeout="2s")
    wait_until(lambda: proxy.stats()["reloads"] == 3)
    changed, command, hup = entries = proxy.json("/audit")["entries"]
    assert {each["what"] for each in entries} == {"a reload"}
    assert (changed["who"], hup["who"]) == (f"a change of {proxy.file}", "a HUP signal")
    assert re.fullmatch(rf"`ketamux reload` \(process \d+, user {os.getuid()}\)", command["who"])


def test_refusals_of_a_backend_are_counted_by_kind(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    assert b"too large" in client.set("k", "x" * 2_000_000)
    client.set_all({"k": "text"})
    assert b"non-numeric" in client.ask("incr k 1")
    assert proxy.backends()["b0"]["refusals"] == {"too_large": 1, "out_of_memory": 0, "not_a_number": 1, "other": 0}


@pytest.mark.parametrize("path", ["/explain?key=k", "/tap?seconds=0", "/prefixes", "/slow", "/clients", "/audit"])
def test_what_names_keys_or_clients_needs_the_token(lab, path):
    proxy = lab.proxy(lab.servers(1), admin_token_file=lab.file("token", "secret"))
    lab.connect(proxy).get("hidden:1")
    token = {"Authorization": "Bearer secret"}
    assert [proxy.http(path, headers=headers)[0] for headers in (None, token)] == [401, 200]
    assert ["hidden" in proxy.http("/metrics", headers=headers)[1] for headers in (None, token)] == [False, True]
