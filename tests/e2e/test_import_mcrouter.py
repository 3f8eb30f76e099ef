"""Converting mcrouter's files: what is printed, and what stops the import."""

import pytest
import yaml
from harness.imports import POOLS, SHARDED, Importer, file, group, numbered, pool, pool_route, prefixes, selector

REPLICATED = {"ring": {"style": "mcrouter"}, "replicas": 2, "backends": ["a1:1", "a2:1"]}
BOTH = ["PoolRoute|A", "PoolRoute|B"]
SRV = {"discover": "srv", "address": "_m._tcp.a"}
WARM_FROM_A = {"type": "WarmUpRoute", "cold": "PoolRoute|B", "warm": "PoolRoute|A", "exptime": 10}
SHORT_IN_B = {"type": "ModifyExptimeRoute", "target": "PoolRoute|B", "exptime": 10}
TWO_LEVELS = {"type": "L1L2CacheRoute", "l1": "PoolRoute|B", "l2": "PoolRoute|A", "upgradingL1Exptime": 10}
NEW_PREFIX = {"type": "ModifyKeyRoute", "target": "PoolRoute|A", "set_routing_prefix": "/a/b/"}
MIGRATION = {"type": "MigrateRoute", "from": "PoolRoute|B", "to": "PoolRoute|A"}


@pytest.fixture
def convert(run, tmp_path):
    return Importer(run, tmp_path, "old.json")


def shadow(target="PoolRoute|B", **keys):
    return {"target": target, "index_range": [0, 2], "key_fraction_range": [0, 1]} | keys


def shards(kind, *pools):
    return group("HashRoute", *(f"{kind}|Pool|{name}" for name in pools))


def discovered(route):
    return file(route, pools={"A": {"servers": ["dnssrv:_m._tcp.a"]}})


def zoned(*zones):
    return [{"address": f"{zone.lower()}{i}:1", "zone": zone} for zone in zones for i in (1, 2)]


def config_of(result):
    assert result.returncode == 0, result.stderr
    config = yaml.safe_load(result.stdout)
    assert config.pop("allow_flush_all") is False and config.pop("listen") == "127.0.0.1:11211"
    return config


@pytest.mark.parametrize("text, config", **numbered([
    (file("PoolRoute|A"), SHARDED),
    (file("HashRoute|Pool|A"), SHARDED),
    (file(pool_route(hash={"hash_func": "WeightedCh3", "weights": [1, 1.0], "salt": ""})), SHARDED),
    (file(pool_route(hash="Crc32")), SHARDED | {"ring": {"style": "mcrouter", "distribution": "modula"}}),
    (file(pool_route({"name": "C"} | POOLS["A"])), SHARDED),
    (file("x", named_handles={"x": "y", "y": pool_route() | {"name": "y"}}), SHARDED),
    (file("x", named_handles=[pool_route() | {"name": "x"}]), SHARDED),
    (file(prefixes({"": "PoolRoute|A"}, wildcard="PoolRoute|B")), SHARDED),
    (file("PoolRoute|C", pools=POOLS | {"C": {"inherit": "A", "server_timeout": 200}}), SHARDED | {"timeout": "200ms"}),
    (pool(servers=["[::1]:1:ascii:plain", "unix:/run/m", "[h]:2"]),
     SHARDED | {"backends": ["[::1]:1", "/run/m", "h:2"]}),
    (pool(servers=["a1:1:ascii:ssl", "a2:1"], use_ssl=True), SHARDED | {"backend_tls": True}),
    (file("AllSyncRoute|Pool|A"), REPLICATED),
    (file(selector("PoolRoute|A", set="AllFastestRoute|Pool|A", get="LatestRoute|Pool|A")), REPLICATED),
    (file(selector("AllSyncRoute|Pool|A", get={"type": "WarmUpRoute", "cold": "RandomRoute|Pool|A",
                                               "warm": "MissFailoverRoute|Pool|A"})), REPLICATED),
    (file(selector(group("AllAsyncRoute", *BOTH), get=group("MissFailoverRoute", *BOTH[::-1]))),
     REPLICATED | {"zone": "B", "backends": zoned("B", "A")}),
    (file(selector(group("AllSyncRoute", *BOTH), get=group("LatestRoute", *BOTH))),
     REPLICATED | {"backends": zoned("A", "B")}),
    (file(selector(shards("AllSyncRoute", "A", "B"), get=shards("RandomRoute", "A", "B"))), REPLICATED | {
        "backends": [{"address": f"{host}:1", "zone": zone}
                     for zone, hosts in [("A", ["a1", "b1"]), ("A-2", ["a2", "b2"])] for host in hosts]}),
    (file(selector("PoolRoute|A", get=WARM_FROM_A)), SHARDED),
    (file(selector(group("AllSyncRoute", "PoolRoute|A", SHORT_IN_B), get=WARM_FROM_A)), SHARDED),
    (file(selector("PoolRoute|A", get=TWO_LEVELS)), SHARDED),
    (file(MIGRATION | {"start_time": 1500000000}), SHARDED),
    (file(group("FailoverRoute", "PoolRoute|A", SHORT_IN_B)), {"ring": {"style": "mcrouter"}, "backends": [
        "a1:1", "a2:1", {"address": "b1:1", "spare": True}, {"address": "b2:1", "spare": True}]}),
    (pool(servers=["dnssrv:_m._tcp.a"]), SHARDED | {"backends": [SRV]}),
    (pool(servers=["dnssrv://_m._tcp.a", "dns://b", "dns+7://c", "dnssrv:1"]), SHARDED | {"backends": [
        SRV, {"discover": "dns", "address": "b:11211"}, {"discover": "dns", "address": "c:7"}, "dnssrv:1"]}),
    (discovered(group("HashRoute", "Pool|A") | {"hash_func": "Crc32"}),
     SHARDED | {"ring": {"style": "mcrouter", "distribution": "modula"}, "backends": [SRV]}),
    (discovered(selector("AllSyncRoute|Pool|A", get="LatestRoute|Pool|A")),
     REPLICATED | {"replicas": 8, "backends": [SRV]}),
    (file(selector("FailoverRoute|Pool|A", delete="AllSyncRoute|Pool|A")),
     {"ring": {"style": "mcrouter"}, "backends": ["a1:1", {"address": "a2:1", "spare": True}]}),
    (file(pool_route(shadows=[shadow(index_range=[1, 9], key_fraction_range=[0.1, 0.3])])), {"pools": {
        "default": SHARDED | {"mirror": {"pool": "B", "share": 0.1}}, "B": SHARDED | {"backends": ["b1:1", "b2:1"]}}}),
    (file(prefixes({"x": "PoolRoute|A", "X": "HashRoute|Pool|A", "y": "AllSyncRoute|Pool|A"}, wildcard="ErrorRoute")), {
        "pools": {"A": SHARDED, "A-2": REPLICATED},
        "routes": [{"prefix": "x", "pool": "A"}, {"prefix": "X", "pool": "A"}, {"prefix": "y", "pool": "A-2"}]}),
]))
def test_an_intent_is_converted(convert, text, config):
    assert config_of(convert(text)) == config


@pytest.mark.parametrize("text, note", **numbered([
    (file("PoolRoute|A"), "line 9: the pool 'B' is left out"),
    (pool(connect_timeout=5), "line 8: 'connect_timeout' has no equal"),
    (file(selector(None, get="PoolRoute|A", set="PoolRoute|A")), "ketamux runs them: gets, gat, gats, add,"),
    (file(selector("AllSyncRoute|Pool|A", incr="PoolRoute|A", delete="MissFailoverRoute|Pool|A")),
     "all: incr, delete."),
    (file("AllFastestRoute|Pool|A"), "AllFastestRoute does not wait for every copy"),
    (file(pool_route(shadows=[{"target": "PoolRoute|B"}])), "it sends nothing"),
    (file({"type": "RateLimitRoute", "target": "PoolRoute|A"}), "RateLimitRoute has no equal"),
    (file(selector("PoolRoute|A", get=WARM_FROM_A)), "the first level 'B' is left out"),
    (file(NEW_PREFIX | {"prefix": "x"}), "changes no stored key"),
    (discovered("PoolRoute|A"), "with more than 10 servers keys can move"),
    (discovered("AllSyncRoute|Pool|A"), "while there are at most 8"),
    (file(group("AllSyncRoute", *(pool_route(name, rates={}) for name in "AB"))), "lines 22, 27: 'rates' has no"),
    (pool(servers=["localhost:11211", "127.0.0.1:11280"]), "the admin port is 11281"),
]))
def test_what_has_no_equal_is_named(convert, text, note):
    result = convert(text)
    assert result.returncode == 0 and note in result.stderr and note in result.stdout


DOUBLING = {f"h{i}": group("AllSyncRoute", f"h{i + 1}", f"h{i + 1}") | {"name": f"h{i}"} for i in range(25)}


@pytest.mark.parametrize("text, message", **numbered([
    (file(pool_route(hash={"salt": "x"})), "old.json:20:12: a salt has no equal"),
    (file(pool_route(hash="Rendezvous")), "the hash 'Rendezvous' has no equal"),
    (pool(weights=[1, 0.5]), "a weight other than 1"),
    (file(pool_route(shard_splits={})), "old.json:19:3: 'shard_splits' has no equal"),
    (pool(servers=["a:1", "b:1", "A:1"]), "a:1 has two places"),
    (pool(servers=["a"]), "is not host:port"),
    (pool(servers=["[/a]:1"]), "'[/a]:1' is not an address"),
    (pool(servers=[]), "has no servers"),
    (pool(servers=["a:1:caret"]), "the protocol 'caret'"),
    (pool(servers=["a:1:ascii:ssl", "b:1"]), "some servers of this route use TLS"),
    (pool(inherit="A"), "goes in a circle"),
    (file("PoolRoute|a"), "no pool is named 'a'"),
    (file("Pool|A"), "this stands for 2"),
    (file("nowhere"), "no route handle is named 'nowhere'"),
    (file("NullRoute"), "nothing to convert"),
    (file({"type": "KeySplitRoute", "destination": "PoolRoute|A"}), "the handle 'KeySplitRoute' has no equal"),
    (file(NEW_PREFIX | {"ensure_key_prefix": "x"}), "'ensure_key_prefix' has no equal"),
    (file(NEW_PREFIX, pools={"A": POOLS["A"] | {"keep_routing_prefix": True}}), "'set_routing_prefix' has no equal"),
    (file("RandomRoute|Pool|A"), "whatever its key"),
    (file(group("AllSyncRoute", "LatestRoute|Pool|A", "PoolRoute|B")), "whatever its key"),
    (file("MissFailoverRoute|Pool|A"), "'get' goes where 'set'"),
    (file(selector("PoolRoute|A", get="PoolRoute|B")), "keys would move"),
    (file(selector("PoolRoute|A", get=pool_route(hash="Crc32"))), "keys would move"),
    (file(selector("PoolRoute|A", get=group("FailoverRoute", *BOTH))), "keys would move"),
    (file(selector("PoolRoute|A", delete=group("AllSyncRoute", *BOTH))), "writes would be lost"),
    (file(selector("PoolRoute|A", set="ErrorRoute")), "'set' reaches no server"),
    (file(selector("PoolRoute|A", get="NullRoute")), "'get' reaches no server"),
    (file(group("HashRoute", *BOTH)), "anything but single servers"),
    (file(group("AllSyncRoute", "PoolRoute|A", pool_route("B", hash="Crc32"))), "by Ch3 and by Crc32"),
    (file("AllSyncRoute|Pool|A", pools={"A": {"servers": [f"a:{i + 1}" for i in range(9)]}}), "makes 9 copies"),
    (file(pool_route(shadows=[shadow(), shadow(key_fraction_range=[0, 0.5])])), "only one mirror"),
    (file(pool_route(shadows=[shadow("AllSyncRoute|Pool|B")])), "one plain pool"),
    (file(selector("PoolRoute|A", get=pool_route(shadows=[shadow()]))), "a shadow that 'set' has not"),
    (file(prefixes({"x": "NullRoute"}, wildcard="PoolRoute|A")), "a prefix that reaches no server"),
    (file(prefixes({"\ufffe": "PoolRoute|A"})), "cannot be written in YAML"),
    (file(prefixes({"x|#|y": "PoolRoute|A"})), "past the hash stop"),
    (file(SHORT_IN_B), "ModifyExptimeRoute has no equal here"),
    (file(group("AllSyncRoute", "PoolRoute|A", SHORT_IN_B)), "ModifyExptimeRoute has no equal here"),
    (file(TWO_LEVELS), "'get' goes where 'set'"),
    (file(MIGRATION | {"start_time": 2 ** 40}), "until it has ended"),
    (file(group("HashRoute", "AllSyncRoute|Pool|A", "Pool|B")), "or equal groups"),
    (file(shards("RandomRoute", "A", "B")), "whatever its key"),
    (discovered("RandomRoute|Pool|A"), "whatever its key"),
    (discovered("FailoverRoute|Pool|A"), "among servers that are discovered"),
    (discovered("Pool|A"), "all servers that are discovered"),
    (discovered(selector("PoolRoute|A", get="RandomRoute|Pool|A")), "'get' goes where 'set'"),
    (file(group("AllSyncRoute", *(pool_route(name) | {"name": "x"} for name in "AB"))), "is defined otherwise"),
    (file("x", named_handles={"x": "AllSyncRoute|x"}), "refers to itself"),
    (file("h0", named_handles=DOUBLING | {"h25": "PoolRoute|A"}), "too large"),
    ('{"route": ' + "[" * 10000, "nested more than 64 deep"),
    ('{"route": [' + "1," * 200000 + "]}", "more than 200000"),
    ('{"route": 1,\n "route": 2}', "old.json:2:2: duplicate key 'route'"),
    ('/* a\n b */ {"route": [1,,]}', "old.json:2:21: not valid JSON"),
    ('{"route": [,]}', "not valid JSON"),
    ('{"route": "x', "not valid JSON"),
    (file("PoolRoute|A") + "\0}", "a zero byte"),
    ('{"route": 1 /* ', "old.json:1:13: this comment is not closed"),
    ('{"pools": {"a": {"backends": ["a"]}}}', "a ketamux config already"),
]))
def test_what_would_move_keys_or_lose_writes_stops_it(convert, text, message):
    result = convert(text)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


COMMENTED = """\ufeff// The "first" line, {
{"pools": {"A//B": {"servers": ["a1:1", /* "a3:1", */ "a2:1", // last
],},},
\t"route": "PoolRoute|A//B", /* the end */ }
// with no newline"""


def test_comments_and_trailing_commas(convert):
    assert config_of(convert(COMMENTED)) == config_of(convert(COMMENTED.replace("\n", "\r\n"))) == SHARDED


@pytest.mark.parametrize("text", [COMMENTED, file("PoolRoute|A")], ids=["commented", "plain"])
def test_check_says_what_the_file_is(run, tmp_path, text):
    (tmp_path / "old.json").write_text(text)
    assert "looks like an mcrouter file; 'ketamux import' converts it" in run("check", "-c", "old.json").stderr


def test_a_mistake_in_our_own_json_is_not_blamed_on_mcrouter(run, tmp_path):
    (tmp_path / "own.json").write_text('{"backends": ["a"], "route": []}')
    assert "did you mean 'routes'" in run("check", "-c", "own.json").stderr


@pytest.mark.parametrize("word", ["a\nadmin: b", "x: {y}, #z", "null", "<<", "*a", "-", "é\u2028\u0085😀",
                                  "Default", "'", "a:"])
def test_names_and_prefixes_stay_text(convert, word):
    pools = {word: POOLS["A"], word + "\r": POOLS["B"], word + "\n": POOLS["B"]}
    both = group("AllSyncRoute", pool_route(word), pool_route(word + "\r"))
    config = config_of(convert(file(prefixes({word: both}), pools=pools)))
    (name, converted), = config.pop("pools").items()
    assert config == {"routes": [{"prefix": word, "pool": name}]} and name != "default"
    assert len({backend["zone"] for backend in converted["backends"]}) == 2
