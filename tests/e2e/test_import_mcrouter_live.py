"""Configs that are imported from mcrouter's files, served over real memcached."""

import json
import re
from pathlib import Path

import pytest
import yaml
from harness.imports import Importer, group, holders, selector, serve
from harness.servers import Stunnel
from harness.wire import wait_until

VECTORS = Path(__file__).parent.parent / "data" / "dialects"
ITEMS = {f"key:{i}": b"value" for i in range(60)}


@pytest.fixture
def imported(run, tmp_path):
    def text_of(route, **pools):
        listed = {name: {"servers": [server.address for server in servers]} for name, servers in pools.items()}
        result = Importer(run, tmp_path, "old.json")(json.dumps({"pools": listed, "route": route}))
        assert result.returncode == 0, result.stderr
        return result.stdout
    return text_of


def placements(name):
    """For each of mcrouter's servers, its keys. Only those that are easy to send."""
    vector = json.loads((VECTORS / f"mcrouter-{name}.json").read_text())
    return [{key for key, home in vector["placements"] if home == index and key.isascii()}
            for index in range(len(vector["servers"]))]


def items_of(homes):
    return dict.fromkeys(set().union(*homes), b"value")


@pytest.mark.parametrize("vector, function", [("ch3-5-servers", "Ch3"), ("crc32", "Crc32")])
def test_a_sharded_pool_puts_keys_where_mcrouter_does(lab, imported, vector, function):
    homes = placements(vector)
    servers = lab.servers(len(homes))
    config = yaml.safe_load(imported({"type": "PoolRoute", "pool": "A", "hash": function}, A=servers))
    lab.connect(serve(lab, config)).set_all(items_of(homes))
    assert all(homes) and holders(servers, items_of(homes)) == homes


def test_each_of_several_pools_keeps_its_placement_and_gets_every_write(lab, imported):
    homes = placements("ch3-5-servers")
    items, small, large = items_of(homes), lab.servers(2), lab.servers(5)
    children = ["PoolRoute|small", "PoolRoute|large"]
    route = {"type": "OperationSelectorRoute", "default_policy": {"type": "AllSyncRoute", "children": children},
             "operation_policies": {"get": {"type": "MissFailoverRoute", "children": children}}}
    client = lab.connect(serve(lab, yaml.safe_load(imported(route, small=small, large=large))))
    client.set_all(items)
    first, second = holders(small, items)
    assert holders(large, items) == homes and first ^ second == set(items)
    assert lab.connect(small[0]).ask("flush_all") == b"OK\r\n"
    assert client.get_all(items) == items


@pytest.mark.parametrize("reader, hits", [("RandomRoute", [30, 30]), ("LatestRoute", [30, 30]),
                                          ("MissFailoverRoute", [60, 0])])
def test_reads_are_shared_among_pools_as_mcrouter_shares_them(lab, imported, reader, hits):
    pools, both = {"A": lab.servers(2), "B": lab.servers(2)}, ["PoolRoute|A", "PoolRoute|B"]
    config = yaml.safe_load(imported(selector(group("AllSyncRoute", *both), get=group(reader, *both)), **pools))
    client = lab.connect(serve(lab, config | {"hedge_after": "off"}))
    client.set_all(ITEMS)
    assert client.get_all(ITEMS) == ITEMS

    def fetched(server):
        return sum(b"fetch=yes" in lab.connect(server).ask(f"me {key}") for key in ITEMS)

    assert [sum(map(fetched, servers)) for servers in pools.values()] == hits


def test_a_hash_over_replicated_groups_keeps_each_key_in_its_group(lab, imported):
    homes = placements("ch3-5-servers")
    groups = {f"g{i}": lab.servers(2) for i in range(len(homes))}
    route = group("HashRoute", *(f"AllSyncRoute|Pool|{name}" for name in groups))
    lab.connect(serve(lab, yaml.safe_load(imported(route, **groups)))).set_all(items_of(homes))
    assert [holders(pair, items_of(homes)) for pair in groups.values()] == [[keys, keys] for keys in homes]


def test_servers_that_are_discovered_each_get_every_key(lab, run, dns):
    servers = lab.servers(3)
    dns.offer("_m._tcp.test", [("a.test", server.port) for server in servers])
    dns.point(a="127.0.0.1")
    text = json.dumps({"pools": {"A": {"servers": ["dnssrv:_m._tcp.test"]}}, "route": "AllSyncRoute|Pool|A"})
    config = yaml.safe_load(run("import", "-", stdin=text).stdout)
    lab.connect(serve(lab, config | {"dns": dns.settings()})).set_all(ITEMS)
    assert holders(servers, ITEMS) == [set(ITEMS)] * 3


def test_two_regions_that_reach_each_other_by_tls(lab, run, authority):
    servers = dict(zip(["east", "west"], lab.servers(2)))
    by_tls = dict(zip(servers, lab.keep(Stunnel(lab.folder, authority.local, servers.values())).addresses))

    def region(own):
        pools = {name: {"servers": [server.address if name == own else by_tls[name] + ":ascii:ssl"]}
                 for name, server in servers.items()}
        routes = {f"/{name}/app/": f"PoolRoute|{name}" for name in servers} | {
            f"/{name}/wan/": selector(f"PoolRoute|{own}", set=f"PoolRoute|{name}", delete=f"PoolRoute|{name}")
            for name in servers}
        result = run("import", "-", "--flags", f"-R {own}/app --pem-ca-path={authority.file}",
                     stdin=json.dumps({"pools": pools, "routes": routes}))
        return serve(lab, yaml.safe_load(result.stdout))

    proxies = [region(name) for name in servers]
    for proxy in proxies:
        wait_until(lambda: all(pool["has_lease"] and [each["difference"] for each in pool["proxies"]] == [None]
                               for pool in proxy.stats()["pools"].values()), "the regions to agree")
    east, west = map(lab.connect, proxies)
    east.set_all({"plain": b"1", "/east/app/own": b"2", "/west/app/far": b"3", "/*/wan/all": b"4"})
    keys = ["plain", "own", "far", "all"]
    wait_until(lambda: holders(servers.values(), keys) == [{"plain", "own", "all"}, {"far", "all"}], "the broadcast")
    assert west.get_all(["all", "/east/app/own"]) == {"all": b"4", "/east/app/own": b"2"}
    assert west.ask("delete /*/*/all") == b"DELETED\r\n"
    wait_until(lambda: east.get("all") is None, "the purge")


def test_a_second_pool_of_the_region_still_fails_over(lab, run):
    own, other, gutter = lab.servers(3)
    pools = {"own": {"servers": [own.address]}, "other": {"servers": [other.address]},
             "gutter": {"servers": [gutter.address]}}
    routes = {"/east/a/": "PoolRoute|own", "/east/b/": group("FailoverRoute", "PoolRoute|other", "PoolRoute|gutter")}
    result = run("import", "-", "--flags", "-R /east/a/", stdin=json.dumps({"pools": pools, "routes": routes}))
    proxies = [serve(lab, yaml.safe_load(result.stdout)) for _ in range(2)]
    wait_until(lambda: all(each.pool("other")["proxies"] and each.pool("other")["has_lease"] for each in proxies))
    client = lab.connect(proxies[0])
    client.set_all({"/east/b/k": b"1"})
    other.kill()
    wait_until(lambda: client.ask("set /east/b/k 0 0 1\r\n2") == b"STORED\r\n", "the failover")
    assert holders([own, gutter], ["k"]) == [set(), {"k"}]


def test_a_replicated_pool_has_every_key_on_every_server(lab, imported):
    servers = lab.servers(3)
    route = {"type": "OperationSelectorRoute", "default_policy": "AllFastestRoute|Pool|A",
             "operation_policies": {"get": "LatestRoute|Pool|A"}}
    client = lab.connect(serve(lab, yaml.safe_load(imported(route, A=servers))))
    client.set_all(ITEMS)
    assert client.ask("delete key:0") == b"DELETED\r\n"
    assert holders(servers, ITEMS) == [set(ITEMS) - {"key:0"}] * 3


def test_prefixes_pick_pools_and_a_shadow_gets_the_writes_of_its_own(lab, imported):
    a, b, rest, tried = servers = lab.servers(4)
    shadow = {"target": "PoolRoute|tried", "index_range": [0, 1], "key_fraction_range": [0, 1]}
    route = {"type": "PrefixSelectorRoute", "wildcard": "PoolRoute|rest",
             "policies": {"x": "PoolRoute|a", "xy": {"type": "PoolRoute", "pool": "b", "shadows": [shadow]}}}
    items = dict.fromkeys(["x1", "X1", "xy1"], b"value")
    config = yaml.safe_load(imported(route, a=[a], b=[b], rest=[rest], tried=[tried]))
    lab.connect(serve(lab, config)).set_all(items)
    wait_until(lambda: holders(servers, items) == [{"x1"}, {"xy1"}, {"X1"}, {"xy1"}], "the mirror")


def test_a_failover_pool_takes_only_the_keys_of_a_lost_server(lab, imported):
    main, gutter = lab.servers(2), lab.servers(1)
    route = {"type": "FailoverWithExptimeRoute", "normal": "PoolRoute|main", "failover": "PoolRoute|gutter"}
    proxy = serve(lab, yaml.safe_load(imported(route, main=main, gutter=gutter)))
    client = lab.connect(proxy)
    client.set_all(ITEMS)
    lost, kept, none = holders(main + gutter, ITEMS)
    assert lost and not none
    main[0].kill()
    proxy.wait_for(main[0].address, "down")
    client.set_all(ITEMS)
    assert holders([main[1], *gutter], ITEMS) == [kept, lost]


def test_the_steps_for_a_warm_up_work(lab, imported):
    warm, cold = lab.servers(2), lab.servers(3)
    filler = serve(lab, yaml.safe_load(imported("PoolRoute|A", A=warm)))
    lab.connect(filler).set_all(ITEMS)
    filler.close()
    text = imported({"type": "WarmUpRoute", "warm": "PoolRoute|warm", "cold": "PoolRoute|cold"}, warm=warm, cold=cold)
    config = yaml.safe_load(text)
    proxy = serve(lab, config | yaml.safe_load(re.search(r"'(backends: \[.*\])'", text)[1]))
    proxy.reload(backends=config["backends"])
    assert lab.connect(proxy).get_all(ITEMS) == ITEMS
    assert set().union(*holders(cold, ITEMS)) == set(ITEMS)
