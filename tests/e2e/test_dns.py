"""Backends by name, against name servers on loopback."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness.load import Load
from harness.name_servers import ScriptedDns
from harness.wire import wait_until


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
        proxy.wait_for("b0", "up")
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


def test_a_resolver_that_forgets_freezes_or_dies_disturbs_nothing(lab, dns):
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


def test_a_silent_resolver_does_not_keep_the_proxy_from_starting(lab, dns):
    dns.freeze()
    proxy = lab.proxy(["cache.test", lab.memcached()], dns=dns.settings(), timeout="200ms")
    proxy.wait_for("b0", "down")
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"


def test_a_restart_with_a_silent_resolver_goes_on_with_the_address_that_it_had(lab, dns):
    dns.point(cache="127.0.0.1")
    proxy = lab.proxy([f"cache.test:{lab.memcached().port}"], dns=dns.settings(), timeout="300ms",
                      state_dir=str(lab.folder / "state"))
    lab.connect(proxy).set_all({"k": "x"})
    dns.freeze()
    proxy.restart()
    assert lab.connect(proxy).get("k") == b"x"


def test_a_failed_question_for_ipv4_does_not_move_a_backend_to_ipv6(lab):
    server, dns = lab.memcached(), lab.keep(ScriptedDns({"cache.test A": ["127.0.0.1"], "cache.test AAAA": ["::1"]}))
    proxy = lab.proxy([f"cache.test:{server.port}"], dns=dns.settings(), read_errors="error")
    with Load(proxy) as load:
        dns.zone["cache.test A"] = "fail"
        dns.wait_for_questions("cache.test AAAA", 10)
    assert "has moved" not in proxy.log() and (proxy.backends()["b0"]["ejections"], sum(load.misses)) == (0, 0)


def test_dropped_questions_for_ipv6_do_not_eject_a_backend_at_the_start(lab):
    server, dns = lab.memcached(), lab.keep(ScriptedDns({"cache.test A": ["127.0.0.1"], "cache.test AAAA": "drop"}))
    proxy = lab.proxy([f"cache.test:{server.port}"], dns=dns.settings(), timeout="1s")
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n" and "is down" not in proxy.log()


def test_a_name_with_several_addresses_is_warned_of_and_all_proxies_choose_the_same(lab):
    first = lab.memcached()
    lab.memcached(host="127.0.0.2", port=first.port)
    for order in (["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]):
        proxy = lab.proxy([f"cache.test:{first.port}"], dns=lab.keep(ScriptedDns({"cache.test A": order})).settings())
        lab.connect(proxy).set_all({order[0]: "x"})
        assert lab.connect(first).get(order[0]) == b"x"
        assert "cache.test has 2 addresses" in proxy.log() and "discover: dns" in proxy.log()


def own_system(lab, zone, resolv_conf, hosts=""):
    """What goes before a command to run it in namespaces with these files in /etc, and a name server on port 53."""
    lab.file("resolv.conf", resolv_conf)
    lab.file("hosts", hosts)
    return ["env", f"PYTHONPATH={Path(__file__).parent}", "unshare", "-rmn", sys.executable, "-m",
            "harness.name_servers", lab.folder, json.dumps(zone)]


def locate(lab, binary, name, system):
    config = lab.file("k.yml", f"backends: [{{discover: dns, address: '{name}'}}]")
    inside = subprocess.run([*system, binary, "locate", "-c", config, *"abcdefghijklmnop"], capture_output=True,
                            text=True, timeout=60)
    return inside.stdout + inside.stderr


SEARCH = "nameserver 127.0.0.1\nsearch one.test two.test\n"


@pytest.mark.parametrize("resolv_conf, name, zone, outcome", [
    (SEARCH, "cache", {"cache.two.test A": ["10.0.0.2"]}, "10.0.0.2:11211"),
    (SEARCH, "cache", {"cache.one.test AAAA": "drop", "cache.two.test A": ["10.0.0.2"]}, "10.0.0.2:11211"),
    (SEARCH, "cache", {"cache.one.test A": "truncate", "cache.two.test A": ["10.0.0.2"]}, "has found no backend"),
    (SEARCH, "cache", {"cache.one.test A": "fail", "cache.two.test A": ["10.0.0.2"]}, "has found no backend"),
    (SEARCH, "cache.", {"cache.one.test A": ["10.0.0.1"]}, "has found no backend"),
    (SEARCH, "a.b", {"a.b A": ["10.0.0.3"], "a.b.one.test A": ["10.0.0.1"]}, "10.0.0.3:11211"),
    ("options ndots:5\n" + SEARCH, "a.b", {"a.b A": ["10.0.0.3"], "a.b.one.test A": ["10.0.0.1"]}, "10.0.0.1:11211"),
    (SEARCH, "cache", {"cache.one.test AAAA": ["fd00::1"], "cache.two.test A": ["10.0.0.2"]}, "[fd00::1]:11211"),
    (SEARCH, "cache", {"cache.one.test AAAA": ["fd00::1"], "cache.two.test A": "fail"}, "[fd00::1]:11211"),
    (SEARCH, "cache", {"cache.one.test A": ["10.0.0.1"], "cache.two.test AAAA": ["fd00::2"]}, "10.0.0.1:11211"),
], ids=["denied", "IPv6 dropped", "truncated", "failed", "final dot", "enough dots", "options first", "IPv6 first",
        "IPv6 before a failure", "IPv4 first"])
def test_the_search_list_leads_to_no_other_server_than_it_should(lab, binary, resolv_conf, name, zone, outcome):
    assert outcome in locate(lab, binary, name, own_system(lab, zone, resolv_conf))


@pytest.mark.parametrize("name, addresses", [("cache-a", [1]), ("CACHE-B.", [2]), ("cache", [1, 2]), ("old", [9])])
def test_lines_of_the_hosts_file_that_share_an_alias_stay_apart(lab, binary, name, addresses):
    hosts = "10.0.0.1 cache-a cache # old\n#10.0.0.3 cache\n10.0.0.2\tcache-b cache\r\n10.0.0.4 cache-abc\n"
    found = locate(lab, binary, name, own_system(lab, {"old A": ["10.0.0.9"]}, SEARCH, hosts))
    assert set(re.findall(r"10\.0\.0\.(\d+)", found)) == set(map(str, addresses))


def test_changes_of_resolv_conf_and_the_hosts_file_are_followed(lab):
    system = own_system(lab, {"cache.one.test A": ["127.0.0.11"], "cache.new.test A": ["127.0.0.12"]}, SEARCH)
    proxy = lab.proxy([], backends=[{"discover": "dns", "address": "cache"}], dns={"refresh": "30ms"}, wrapper=system)
    wait_until(lambda: "127.0.0.11" in proxy.log())
    lab.file("resolv.conf", SEARCH.replace("one", "new"))
    wait_until(lambda: "127.0.0.12" in proxy.log())
    lab.file("hosts", "127.0.0.13 cache\n")
    wait_until(lambda: "127.0.0.13" in proxy.log())


def test_a_long_lifetime_of_a_record_hides_no_change(lab):
    first, dns = lab.memcached(), lab.keep(ScriptedDns({"cache.test A": ["127.0.0.1"]}))
    second = lab.memcached(host="127.0.0.2", port=first.port)
    proxy = lab.proxy([f"cache.test:{first.port}"], dns=dns.settings()).wait_until_probed()
    dns.zone["cache.test A"] = [second.host]
    wait_until(lambda: f"has moved to {second.address}" in proxy.log())
