"""Entries that stand for many backends, against dnsmasq and a scripted ElastiCache."""

import json

import pytest
from harness.cluster_endpoint import ClusterEndpoint
from harness.fleet import Fleet, SharedLoad
from harness.load import Load
from harness.name_servers import ScriptedDns
from harness.servers import Stunnel
from harness.wire import wait_until

HOSTS = [f"127.0.0.{number}" for number in (1, 2, 3)]
KEYS = [f"key:{i}" for i in range(200)]
SERVICE = "_memcache._tcp.cache.test"


def on_one_port(lab, *options):
    first = lab.memcached(*options)
    return [first, *(lab.memcached(*options, host=host, port=first.port) for host in HOSTS[1:])]


def by_dns(port):
    return [{"discover": "dns", "address": f"cache.test:{port}"}]


def wait_for_members(proxy, names):
    """Until they are all in service."""
    wanted = dict.fromkeys(names, "up")
    wait_until(lambda: {name: each["state"] for name, each in proxy.backends().items()} == wanted, f"{names} to serve")


def owners(proxy):
    return [proxy.locate(key)["backend"] for key in KEYS[:50]]


@pytest.fixture
def endpoint(lab):
    return lab.keep(ClusterEndpoint())


def node(name, server):
    return f"{name}.cache.test|{server.host}|{server.port}"


@pytest.mark.parametrize("settings", [{}, {"threads": 2, "replicas": 2}], ids=["plain", "replicas"])
def test_members_come_and_go_with_a_warm_up_and_bring_no_old_value(lab, dns, settings):
    servers = on_one_port(lab)
    names = [server.address for server in servers]
    lab.connect(servers[2]).set_all(dict.fromkeys(KEYS, "old"))
    dns.point(cache=HOSTS[:2])
    proxy = lab.proxy([], backends=by_dns(servers[0].port), dns=dns.settings(), **settings)
    assert list(proxy.backends()) == names[:2]
    client, config_hash = lab.connect(proxy), proxy.stats()["config_hash"]
    client.set_all(dict.fromkeys(KEYS, "new"))
    with Load(proxy) as load:
        for present in (slice(0, 3), slice(1, 3)):
            dns.point(cache=HOSTS[present])
            wait_for_members(proxy, names[present])
            assert client.get_all(KEYS) == dict.fromkeys(KEYS, b"new")
    assert sum(load.misses) == 0 and f"discovered: added backend {names[2]}" in proxy.log()
    assert (proxy.stats()["config_hash"], proxy.stats()["reloads"]) == (config_hash, 0)


@pytest.mark.parametrize("style", ["native", "gomemcache"])
def test_the_order_of_records_plays_no_part_and_keys_lie_as_in_a_written_list(lab, run, style):
    hosts = ["10.0.0.2", "10.0.0.9", "10.0.0.10"]
    ring = {"ring": {"style": style}}
    listed = json.dumps(ring | {"backends": [f"{host}:11211" for host in hosts]})
    written = run("locate", "-c", lab.file("k.yml", listed), *KEYS)
    for order in (hosts, hosts[::-1]):
        dns = lab.keep(ScriptedDns({"cache.test A": order, "cache.test AAAA": ["fd00::1"]}))
        config = json.dumps(ring | {"backends": by_dns(11211), "dns": dns.settings()})
        assert run("locate", "-c", lab.file("k.yml", config), *KEYS).stdout == written.stdout != ""


def test_500_records_of_either_kind(lab, dns, run):
    """The names are short, because dnsmasq spoils an answer whose records take over 16 KiB."""
    hosts = [f"127.0.{1 + i // 250}.{1 + i % 250}" for i in range(500)]
    dns.offer(SERVICE, [(f"n{i}.test", 1) for i in range(500)])
    dns.point(cache=hosts, **{f"n{i}": host for i, host in enumerate(hosts)})
    config = lab.file("k.yml", json.dumps({"backends": by_dns(1), "dns": dns.settings()}))
    assert list(json.loads(run("ring", "--json", "-c", config).stdout)["pools"]["default"]["backends"]) == sorted(
        (f"{host}:1" for host in hosts), key=lambda name: (len(name), name))
    proxy = lab.proxy([], backends=[{"discover": "srv", "address": SERVICE}], dns=dns.settings("1h"), health={},
                      ring={"distribution": "rendezvous"})
    assert list(proxy.backends()) == [f"n{i}.test:1" for i in range(500)]
    wait_until(lambda: all("refused" in (each["last_error"] or "") for each in proxy.backends().values()))


def test_a_member_by_srv_keeps_its_keys_when_its_address_changes(lab, dns):
    first, second, third = on_one_port(lab)
    dns.offer(SERVICE, [("a.test", first.port), ("b.test", first.port)])
    dns.point(a=first.host, b=second.host)
    proxy = lab.proxy([], backends=[{"discover": "srv", "address": SERVICE}], dns=dns.settings())
    before, client = owners(proxy), lab.connect(proxy)
    assert set(before) == {f"a.test:{first.port}", f"b.test:{first.port}"}
    dns.point(a=first.host, b=third.host)
    wait_until(lambda: f"has moved to {third.address}" in proxy.log())
    wait_for_members(proxy, set(before))
    client.set_all(dict.fromkeys(KEYS[:50], "x"))
    assert owners(proxy) == before and len(lab.connect(third).get_all(KEYS)) == before.count(f"b.test:{first.port}")


def test_a_node_of_a_cluster_keeps_its_keys_when_its_address_changes(lab, dns, endpoint):
    first, second, third = on_one_port(lab)
    dns.point(**{"a.cache": first.host})
    endpoint.list([f"A.cache.test||{first.port}", node("b", second)])
    proxy = lab.proxy([], backends=[{"discover": "elasticache", "address": endpoint.address}], dns=dns.settings())
    before, client, name = owners(proxy), lab.connect(proxy), f"b.cache.test:{first.port}"
    client.set_all(dict.fromkeys(KEYS, "x"))
    endpoint.list([node("b", third), f"a.cache.test||{first.port}"])
    wait_until(lambda: proxy.backends()[name]["address"] == third.address)
    assert owners(proxy) == before and len(client.get_all(KEYS)) == len(KEYS)


def test_discovered_members_are_verified_by_the_names_that_led_to_them(lab, dns, endpoint, authority):
    pair = authority.issue("DNS:cache.test,DNS:*.cache.test")
    servers = on_one_port(lab, *authority.memcached_options(pair))
    front, = lab.keep(Stunnel(lab.folder, pair, [endpoint])).addresses
    dns.offer(SERVICE, [("a.cache.test", servers[0].port)])
    dns.point(cache=HOSTS[1], **{"a.cache": HOSTS[0], "cfg.cache": HOSTS[0]})
    endpoint.list([node("c", servers[2])])
    entries = [*by_dns(servers[0].port), {"discover": "srv", "address": SERVICE},
               {"discover": "elasticache", "address": front.replace("127.0.0.1", "cfg.cache.test")}]
    proxy = lab.proxy([], backends=entries, dns=dns.settings(), backend_tls={"ca": authority.file})
    lab.connect(proxy).set_all(dict.fromkeys(KEYS, "x"))
    assert [each["replies"] > 0 for each in proxy.backends().values()] == [True] * 3


@pytest.mark.parametrize("answer", ["fail", "truncate", []])
def test_a_bad_answer_from_dns_empties_no_pool(lab, answer):
    server, dns = lab.memcached(), lab.keep(ScriptedDns({"cache.test A": HOSTS[:1]}))
    proxy = lab.proxy([], backends=by_dns(server.port), dns=dns.settings("5ms"), state_dir=str(lab.folder / "state"))
    dns.zone = {"cache.test A": answer, "cache.test AAAA": ["::1"] if answer else []}
    dns.wait_for_questions("cache.test AAAA", 10)
    assert list(proxy.backends()) == [server.address] and proxy.stats()["failing_discoveries"] == 1
    assert proxy.log().count("fails, and keeps the backends that it has") == 1
    for renew in (proxy.reload, proxy.restart, proxy.take_over):
        renew()
        assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"


def test_a_bad_answer_from_a_cluster_empties_no_pool(lab, endpoint):
    servers = lab.servers(2)
    endpoint.list([node("a", servers[0]), node("b", servers[1])], version=7)
    proxy = lab.proxy([], backends=[{"discover": "elasticache", "address": endpoint.address}], dns={"refresh": "5ms"})
    before, whole = list(proxy.backends()), endpoint.reply
    cut = whole[:whole.index(b" b.cache")]
    for endpoint.reply in [b"ERROR\r\n", b"", cut, cut + b"\n\r\nEND\r\n", b"CONFIG cluster 0 3\r\n9\n\n\r\nEND\r\n",
                           whole.replace(b"|127.0.0.1|", b"|/run/sock|"), whole.replace(b"|", b"\0"), b"END\r\n"]:
        endpoint.wait_for_questions(6)
        assert list(proxy.backends()) == before and proxy.stats()["failing_discoveries"] == 1


def test_an_answer_that_flaps_stops_moving_keys(lab):
    first, second, _ = on_one_port(lab)
    dns = lab.keep(ScriptedDns({"cache.test A": HOSTS[:2]}))
    proxy = lab.proxy([], backends=by_dns(first.port), dns=dns.settings("10ms"))
    for _ in range(8):
        for dns.zone["cache.test A"] in (HOSTS[:1], HOSTS[:2]):
            dns.wait_for_questions("cache.test A", 5)
    assert 1 <= proxy.log().count(f"removed backend {second.address}") <= 3


def test_a_proxy_may_start_before_its_members_but_a_reload_or_takeover_must_find_some(lab, dns, run):
    server = lab.memcached()
    proxy = lab.proxy([], backends=by_dns(server.port), dns=dns.settings())
    assert proxy.http("/readyz")[0] == 503 and lab.connect(proxy).set("k", "x").startswith(b"SERVER_ERROR")
    dns.point(cache=HOSTS[0])
    wait_for_members(proxy, [server.address])
    proxy.edit(backends=[{"discover": "dns", "address": "mistyped.test"}])
    status, refusal = proxy.http("/reload", "POST")
    assert status == 400 and "dns mistyped.test:11211 has found no backend" in refusal
    assert "cannot take over: discovery by dns mistyped" in run("-c", proxy.file, "--takeover").stderr
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"


def test_a_watched_file_is_tried_again_until_its_new_entry_finds_members(lab, dns):
    first, second = lab.servers(2)
    proxy = lab.proxy([first], dns=dns.settings(), watch_config=True)
    proxy.edit(backends=by_dns(second.port))
    wait_until(lambda: proxy.stats()["last_reload_failed"])
    dns.point(cache=HOSTS[0])
    wait_for_members(proxy, [second.address])


def test_an_ordinary_entry_overrules_a_member_and_the_proxy_never_finds_itself(lab, dns):
    first, second, _ = on_one_port(lab)
    dns.point(cache=HOSTS[:2])
    proxy = lab.proxy([], backends=[*by_dns(first.port), {"address": second.address, "drained": True}],
                      dns=dns.settings())
    assert {name: each["state"] for name, each in proxy.backends().items()} == {first.address: "up",
                                                                                second.address: "drained"}
    dns.point(cache=HOSTS[0])
    proxy.edit(backends=by_dns(proxy.port))
    assert "it leads only to the proxy itself" in proxy.http("/reload", "POST")[1]


def test_a_fleet_follows_a_discovery_and_keeps_it_when_its_members_cannot_look(lab):
    servers, dns = on_one_port(lab), lab.keep(ScriptedDns({"cache.test A": HOSTS[:2]}))
    names = [server.address for server in servers]
    fleet = Fleet(lab, servers=0, backends=by_dns(servers[0].port), dns=dns.settings())
    with SharedLoad(fleet.members) as load:
        for present in (slice(0, 3), slice(1, 3)):
            dns.zone["cache.test A"] = HOSTS[present]
            for member in fleet.members:
                wait_for_members(member, names[present])
            load.go_on()
    load.assert_flawless()
    dns.zone["cache.test A"] = "fail"
    for member in fleet.members:
        member.restart(state_dir=None)
    for member in fleet.members:
        wait_until(lambda: not member.stats()["fleet_file_is_behind"])
        assert list(member.backends()) == names[1:] and lab.connect(member).get("counter")
    assert "added backend dns" not in "".join(member.log() for member in fleet.members)
