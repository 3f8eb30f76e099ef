"""Why a key is missing: /explain, and the counters of misses by the same causes."""

import json
from urllib.parse import quote

import pytest
from harness.modes import FLEET, PEER, PLAIN, REPLICAS, TLS, WARM_UP, only_in
from harness.pool import NEW, OLD, Pool
from harness.wire import wait_until


def explain(proxy, key):
    return proxy.json("/explain?key=" + quote(key))


def check_miss(pool, key, cause, words):
    """The explanation and a real read must agree."""
    explanation, before = explain(pool.proxy, key), pool.proxy.stats()["misses"]
    assert (explanation["result"], explanation["cause"]) == ("miss", cause) and words in explanation["summary"]
    assert pool.reader.get(key) is None
    assert pool.proxy.stats()["misses"] == before | {cause: before[cause] + 1}
    return explanation["places"]


@only_in(PLAIN, REPLICAS, WARM_UP, PEER, FLEET, TLS)
def test_a_key_that_is_held_and_one_that_is_absent(lab, mode):
    pool = Pool(lab, mode=mode)
    key, absent = pool.proxy.keys_of("b0", 2)
    pool.writer.expect(f"set {key} 7 900 5\r\nhello\r\n", "STORED\r\n")
    explanation = explain(pool.proxy, key)
    assert explanation["result"] == "hit" and "hello" not in json.dumps(explanation)
    assert {place["role"] for place in explanation["places"]} == (
        {"owner", "replica"} if mode.replicas > 1 else {"owner", "source"} if mode.warms_up else {"owner"})
    for place in explanation["places"]:
        assert (place["held"], place["size"], place["hidden_by"]) == (True, 5, None) and 880 < place["ttl"] <= 901
    assert not any(place["held"] for place in check_miss(pool, absent, "absent", "absent"))


def test_it_changes_nothing(lab):
    pool = Pool(lab, mode=WARM_UP)
    key, stale = pool.proxy.keys_of("b0", 2)
    source = lab.connect(pool.servers[2])
    source.set_all({key: OLD, stale: OLD})
    source.ask(f"md {stale} I")
    before = source.ask(f"me {key}").split()[4:]
    assert [explain(pool.proxy, each)["result"] for each in (key, stale)] == ["hit", "hit"]
    assert source.ask(f"me {key}").split()[4:] == before and b"fetch=no" in before
    assert pool.on_server(0, [key]) == {}
    explain(pool.proxy, key)  # behind the command that puts the token back
    assert b"W" in source.ask(f"mg {stale} s")


def test_a_backend_that_is_down_and_a_leftover_under_a_floor(lab):
    pool = Pool(lab, count=2)
    key, other = pool.fill(2)
    with pool.outage(0):
        stand_in, home = check_miss(pool, other, "backend_down", "is down")
        assert (stand_in["role"], stand_in["held"], home["role"], home["held"]) == ("stand-in", False, "home", None)
        pool.store([key], NEW)
        assert explain(pool.proxy, key)["places"][1]["journal"] == "stale"
    with pool.outage(0):
        stand_in, _ = check_miss(pool, key, "floor", "hidden by a floor")
        assert (stand_in["backend"], stand_in["held"], stand_in["hidden_by"]) == ("b1", True, "floor")


def test_a_key_in_doubt(lab):
    pool = Pool(lab, count=1, mode=PLAIN, timeout="300ms", health={"interval": "30ms", "failures": 100000})
    key, = pool.fill(1)
    pool.relays[0].holds = lambda data: data.startswith(b"set key")
    assert b"timeout" in pool.writer.set(key, NEW)
    place, = check_miss(pool, key, "in_doubt", "in doubt")
    assert (place["held"], place["hidden_by"]) == (True, "doubt")


def test_a_key_in_the_journal(lab):
    """The journal's delete is held up."""
    pool = Pool(lab, count=1, mode=PLAIN, threads=2, health={"interval": "1h", "failures": 100000})
    key, = pool.fill(1)
    pool.relays[0].holds = lambda data: b"delete key" in data
    pool.relays[0].forget(b"set")
    pool.writer.send(f"set {key} 0 0 1\r\n2\r\n")
    wait_until(pool.relays[0].swallowed.is_set)
    for source in pool.relays[0].forgotten:
        source.shutdown(2)
    assert pool.writer.line().startswith(b"SERVER_ERROR")
    wait_until(pool.relays[0].held.is_set)
    for client in (pool.reader, pool.writer):  # one of them has the thread whose connection is not held up
        client.send(f"get {key}\r\n")
    wait_until(lambda: pool.proxy.stats()["misses"]["journal"] == 1)
    pool.relays[0].release()
    assert [pool.reader.line(), pool.writer.line()] == [b"END\r\n"] * 2


@pytest.mark.parametrize("path, status", [("/explain", 400), ("/explain?key=" + "k" * 251, 400),
                                          ("/explain?key=k&pool=none", 404)])
def test_a_bad_question(proxy, path, status):
    assert proxy.http(path)[0] == status


def test_any_key_stays_text(proxy, client, version):
    has_base64 = version >= (1, 6, 10)
    if has_base64:
        client.expect("ms YSAb/wo= 1 b\r\nx\r\n", "HD\r\n")
    explanation = proxy.json("/explain?key=a+%1b%ff%0a")
    assert (explanation["key"], explanation["result"]) == (r"a \x1b\xff\x0a", "hit" if has_base64 else "miss")


def test_the_command(lab, run, monkeypatch):
    path = str(lab.folder / "admin")
    proxy = lab.proxy(lab.servers(1), admin_token_file=lab.file("token", "secret\n")).wait_until_probed()
    lab.connect(proxy).set_all({"a&b=\x1b": "12"})
    address = f"127.0.0.1:{proxy.admin_port}"
    refused = run("explain", "k", "--admin", address)
    assert refused.returncode == 1 and "KETAMUX_ADMIN_TOKEN" in refused.stderr
    monkeypatch.setenv("KETAMUX_ADMIN_TOKEN", "secret")
    assert "would hit" in run("explain", "a&b=\x1b", "--admin", address).stdout
    assert json.loads(run("explain", "k", "--admin", f"http://{address}/", "--json").stdout)["cause"] == "absent"
    assert "no such pool" in run("explain", "k", "--admin", address, "--pool", "x").stderr
    proxy.restart(admin=path, admin_token_file=None)
    assert "would miss" in run("explain", "k", "--admin", path).stdout
    assert "no answer" in run("explain", "k", "--admin", address).stderr
    proxy.restart(admin=address, admin_tls=True, tls=lab.authority.local)
    assert "would miss" in run("explain", "k", "--admin", "https://" + address, "--ca", lab.authority.file).stdout
    assert run("explain", "k", "--admin", "https://" + address).returncode == 1
