"""Keys stay where other proxies and clients put them."""

import json
import subprocess
from pathlib import Path

import pylibmc
import pytest
from harness.pool import NEW, OLD, Pool
from harness.servers import Twemproxy, free_port, named
from pymemcache.client.hash import HashClient

VECTORS = sorted((Path(__file__).parent.parent / "data" / "dialects").glob("*.json"))
STYLES = ["twemproxy", "libmemcached", "libmemcached-weighted", "spymemcached", "libketama", "dalli", "pymemcache",
          "gomemcache", "mcrouter"]
MODULA = {"style": "libmemcached", "distribution": "modula"}
ITEMS = {f"user:{{{i % 700}}}:{i}": b"%d" % i for i in range(2000)}


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_placements_that_were_observed(run, tmp_path, path):
    vector = json.loads(path.read_text())
    addresses = [f"{server['host']}:{server['port']}" for server in vector["servers"]]
    backends = [{"address": address, "weight": server["weight"]} | ({"name": server["name"]} if server["name"] else {})
                for address, server in zip(addresses, vector["servers"])]
    ring = {"style": vector["dialect"]} | {key: vector[key] for key in ("distribution", "hash", "hash_tag")}
    (tmp_path / "c.json").write_text(json.dumps({"listen": "/unused", "backends": backends, "ring": ring}))
    located = run("locate", "-c", "c.json", stdin="".join(key + "\n" for key, _ in vector["placements"]))
    assert [row.split("\t")[2] for row in located.stdout.split("\n")[:-1]] == [
        addresses[index] for _, index in vector["placements"]], located.stderr


def test_there_are_vectors_for_every_style():
    assert {json.loads(path.read_text())["dialect"] for path in VECTORS} == set(STYLES)


@pytest.fixture
def servers(lab, tmp_path):
    """The last is on a Unix socket."""
    path = str(tmp_path / "m.sock")
    return [server.address for server in lab.servers(3)] + [lab.memcached(path=path).address]


@pytest.mark.parametrize("settings, suffixes", [
    ({}, [":1"] * 4),
    ({"hash": "murmur", "hash_tag": "{}", "timeout": 5000}, [":3 one", ":1 two", ":2 three", ":1 four"]),
    ({"hash": "crc32a", "distribution": "modula", "auto_eject_hosts": True, "timeout": 5000}, [":1", ":2", ":1", ":1"]),
], ids=["defaults", "named", "modula"])
def test_a_cache_that_twemproxy_filled(lab, run, tmp_path, servers, settings, suffixes):
    old = lab.keep(Twemproxy(tmp_path, servers=list(map(str.__add__, servers, suffixes)), **settings))
    lab.connect(old).set_all(ITEMS)
    old.kill()
    proxy = lab.proxy(servers)
    proxy.close()
    proxy.file.write_text(run("import", old.file).stdout + f"admin: 127.0.0.1:{free_port()}\n")
    proxy.start()
    assert lab.connect(old).get_all(ITEMS) == ITEMS


@pytest.mark.parametrize("behaviors, ring", [
    ({}, MODULA),
    ({"ketama": True}, {"style": "libmemcached"}),
    ({"ketama_weighted": True}, {"style": "libmemcached-weighted"}),
], ids=["default", "ketama", "weighted"])
@pytest.mark.parametrize("on_unix_sockets", [False, True])
def test_a_cache_that_pylibmc_filled(lab, tmp_path, behaviors, ring, on_unix_sockets):
    servers = [lab.memcached(path=str(tmp_path / name) if on_unix_sockets else None).address for name in "abc"]
    assert pylibmc.Client(servers, behaviors=behaviors).set_multi(ITEMS) == []
    assert lab.connect(lab.proxy([], backends=servers, ring=ring)).get_all(ITEMS) == ITEMS


def test_a_cache_that_php_filled_with_its_defaults(lab, servers):
    program = """$client = new Memcached();
        foreach (array_slice($argv, 1) as $server) $client->addServer(...array_slice(explode(":", "$server:0"), 0, 2));
        exit($client->setMulti(json_decode(stream_get_contents(STDIN), true)) ? 0 : 1);"""
    subprocess.run(["php", "-r", program, *servers], check=True, text=True,
                   input=json.dumps({key: value.decode() for key, value in ITEMS.items()}))
    assert lab.connect(lab.proxy([], backends=servers, ring=MODULA)).get_all(ITEMS) == ITEMS


def test_a_cache_that_pymemcache_filled(lab, servers):
    client = HashClient(servers, default_noreply=False)
    assert client.set_many(ITEMS) == []
    client.close()
    assert lab.connect(lab.proxy([], backends=servers, ring={"style": "pymemcache"})).get_all(ITEMS) == ITEMS


@pytest.mark.parametrize("style", STYLES)
def test_no_style_serves_a_stale_value(lab, style):
    """The weights make some styles move keys between the survivors."""
    pool = Pool(lab, count=4, ring={"style": style})
    pool.proxy.reload(backends=[each | {"weight": 1 + i} for i, each in enumerate(named(pool.relays))])
    keys = [f"key:{i}" for i in range(600)]
    pool.store(keys, OLD)
    with pool.outage(1):
        pool.store(keys[:400], NEW)
        assert pool.hits(keys[:400]) == 400
    assert OLD not in pool.read(keys[:400])
    assert pool.hits(keys[400:]) == 200
    pool.store(keys, b"300")
    with pool.outage(1):
        assert pool.read(keys) == {b"300"}


@pytest.mark.parametrize("style", STYLES)
def test_ring_and_diff_agree_with_locate(run, tmp_path, style):
    keys = "".join(f"{i * 2654435761:x}\n" for i in range(20000))
    owners = {}
    for count in (4, 5):
        config = {"backends": [f"10.0.0.{i}" for i in range(count)], "ring": {"style": style}}
        (tmp_path / f"{count}.json").write_text(json.dumps(config))
        owners[count] = [row.split()[1] for row in run("locate", "-c", f"{count}.json", stdin=keys).stdout.splitlines()]
    shown = json.loads(run("ring", "-c", "4.json", "--json").stdout)
    for name, backend in shown["pools"]["default"]["backends"].items():
        assert backend["share"] == pytest.approx(owners[4].count(name) / 20000, abs=0.02)
    moved = json.loads(run("diff", "4.json", "5.json", "--json").stdout)["pools"]["default"]["moved"]
    assert moved == pytest.approx(sum(map(str.__ne__, owners[4], owners[5])) / 20000, abs=0.02)


@pytest.mark.parametrize("hash_name, warns", [("crc32", True), ("crc32a", False)])
def test_check_warns_of_a_bad_spread(run, tmp_path, hash_name, warns):
    (tmp_path / "c.yml").write_text(f"backends: [a, b, c]\nring: {{style: twemproxy, hash: {hash_name}}}\n")
    result = run("check", "-c", "c.yml")
    assert (result.returncode, "spreads keys badly" in result.stderr) == (0, warns)


@pytest.mark.parametrize("hash_name, warns", [("fnv1_64", True), ("murmur", False), ("md5", False)])
def test_check_warns_of_a_hash_that_spreads_ordinary_keys_badly(run, tmp_path, hash_name, warns):
    backends = [f"10.0.0.{i}" for i in range(8)]
    (tmp_path / "c.yml").write_text(f"backends: {backends}\nring: {{style: twemproxy, hash: {hash_name}}}\n")
    result = run("check", "-c", "c.yml")
    assert (result.returncode, f"the hash {hash_name} spreads ordinary keys badly" in result.stderr) == (0, warns)


@pytest.mark.parametrize("distribution", ["furc", "modula"])
def test_an_ejection_from_mcrouters_list_moves_only_the_lost_keys(lab, distribution):
    pool = Pool(lab, count=4, ring={"style": "mcrouter", "distribution": distribution})
    keys = [f"key:{i}" for i in range(600)]
    pool.store(keys, OLD)
    lost = set(pool.on_server(1, keys))
    with pool.outage(1):
        assert set(pool.reader.get_all(keys)) == set(keys) - lost
        pool.store(lost, NEW)
        assert all(pool.on_server(number, lost) for number in (0, 2, 3))


def test_each_zone_of_mcrouters_style_keeps_its_own_placement(lab):
    east, west = lab.servers(2), lab.servers(3)
    backends = [{"address": each.address, "zone": "east" if each in east else "west"} for each in east + west]
    lab.connect(lab.proxy([], backends=backends, replicas=2, ring={"style": "mcrouter"})).set_all(ITEMS)
    for zone in (east, west):
        reader = lab.proxy(zone, ring={"style": "mcrouter"}, cache_name=f"zone-of-{len(zone)}")
        assert lab.connect(reader).get_all(ITEMS) == ITEMS
