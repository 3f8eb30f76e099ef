"""Why a key is missing: /explain, and the counters of misses by the same causes."""

import json
from urllib.parse import quote

import pytest
from harness.fleet import Fleet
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


@only_in(PLAIN, REPLICAS)
def test_an_absent_key_has_its_last_write_told(lab, mode):
    pool = Pool(lab, mode=mode)
    for key, commands, words in [
            ("never", [], "may never have been stored"),
            ("deleted", ["set {} 0 0 1\r\nx", "delete {}"], "ago, deleted it"),
            ("meta", ["ms {} 1\r\nx", "md {}"], "ago, deleted it"),
            ("absent", ["delete {}", "touch {} 5", "append {} 0 0 1\r\nx"], "noted no write"),
            ("brief", ["ms {} 1 T1\r\nx", "append {} 0 0 1\r\nx"], "stored it with a lifetime of 1 s, so it has"),
            ("touched", ["set {} 0 0 1\r\nx", "touch {} -1"], "gave it a lifetime of 0 s, so it has expired"),
            ("long", ["set {} 0 3000000 1\r\nx"], "over 30 days as a Unix time"),
            ("large", ["set {} 0 0 1\r\nx", "set {} 0 0 2000000\r\n" + "x" * 2_000_000], "ago, failed")]:
        for command in commands:
            pool.writer.ask(command.format(key))
        wait_until(lambda: words in explain(pool.proxy, key)["summary"], key)  # a journal may hold it for a moment
        assert pool.reader.get(key) is None


def test_a_server_that_has_lost_items_since_the_write_is_named(lab):
    server = lab.memcached("-m", "2", "-I", "512k")
    proxy = lab.proxy([server]).wait_until_probed()
    client, direct = lab.connect(proxy), lab.connect(server)

    def losses_after(mishap):
        client.expect(f"set k 0 900 50000\r\n{'x' * 50000}\r\n", "STORED\r\n")
        mishap()
        explanation = explain(proxy, "k")
        assert "900 s, which is not over" in explanation["summary"] and not explanation["last_write"]["expired"]
        found = {name for name in ["started", "flushed", "evicted"] if explanation["places"][0][name + "_within"]}
        assert found == {name for name, word in [("started", "started"), ("flushed", "flush_all"),
                                                 ("evicted", "evicted")] if word in explanation["summary"]}
        return found

    def restart():
        server.kill()
        server.start()
        wait_until(lambda: proxy.backends()["b0"]["restarts"] and proxy.backends()["b0"]["answers"])
        proxy.wait_for("b0", "up")

    wait_until(lambda: proxy.backends()["b0"]["server"])
    assert losses_after(lambda: direct.ask("delete k")) == set()
    assert losses_after(lambda: direct.ask("flush_all")) == {"flushed"}
    assert losses_after(restart) == {"started"}
    assert losses_after(lambda: [client.set(f"other{i}", "x" * 50000) for i in range(200)]) == {"evicted"}


def test_a_backend_that_is_down_comes_with_what_happens_next(lab):
    fleet = Fleet(lab, servers=2)
    member = fleet.members[2]
    client, (key,) = lab.connect(member), member.keys_of("b1", 1)
    fleet.relays[1].cut_from(member)
    wait_until(lambda: "cannot reach backend b1" in member.log())
    assert client.set(key, "x") == b"SERVER_ERROR backend is down; once it is ejected, a retry goes to another\r\n"
    assert "Once that is ejected, the key goes to another" in explain(member, key)["summary"]
    fleet.relays[1].cut()
    wait_until(lambda: "1 of 2 in service, and its keys go there until it is back" in member.log())
    wait_until(lambda: "Until that is back, the key is stored at b0" in explain(member, key)["summary"])
    wait_until(lambda: client.set(key, "x") == b"STORED\r\n")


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
    lab.connect(proxy).set_all({"a&b=\x1b": "1"})
    address = f"127.0.0.1:{proxy.admin_port}"
    refused = run("explain", "k", "--admin", address)
    assert refused.returncode == 1 and "KETAMUX_ADMIN_TOKEN" in refused.stderr
    monkeypatch.setenv("KETAMUX_ADMIN_TOKEN", "secret")
    hit = run("explain", "a&b=\x1b", "--admin", address).stdout
    assert "would hit" in hit and hit.count(" 1 byte, ") == 2
    assert json.loads(run("explain", "k", "--admin", f"http://{address}/", "--json").stdout)["cause"] == "absent"
    assert "no such pool" in run("explain", "k", "--admin", address, "--pool", "x").stderr
    proxy.restart(admin=path, admin_token_file=None)
    assert "would miss" in run("explain", "k", "--admin", path).stdout
    assert "no answer" in run("explain", "k", "--admin", address).stderr
    proxy.restart(admin=address, admin_tls=True, tls=lab.authority.local)
    assert "would miss" in run("explain", "k", "--admin", "https://" + address, "--ca", lab.authority.file).stdout
    assert run("explain", "k", "--admin", "https://" + address).returncode == 1
