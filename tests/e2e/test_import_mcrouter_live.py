"""Configs that are imported from mcrouter's files, served over real memcached."""

import json
import re
from pathlib import Path

import pytest
import yaml
from harness.imports import Importer, holders, serve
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
