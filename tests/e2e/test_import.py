"""Converting twemproxy's files."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from harness.imports import Importer, holders, serve
from harness.servers import Twemproxy

POOL = "web:\n  listen: 127.0.0.1:22121\n  servers:\n   - 10.0.0.1:11211:1\n"


@pytest.fixture
def convert(run, tmp_path):
    return Importer(run, tmp_path, "old.yml")


def test_every_setting_is_converted(convert):
    result = convert("""
web:
  listen: /run/web.sock 0660
  hash: murmur
  hash_tag: "{}"
  distribution: modula
  timeout: 400
  auto_eject_hosts: true
  server_retry_timeout: 2000
  server_failure_limit: 5
  servers:
   - 10.0.0.1:11211:1
   - ::1:11212:3 second
   - /run/m.sock:2
""")
    assert yaml.safe_load(result.stdout)["pools"] == {"web": {
        "listen": {"address": "/run/web.sock", "mode": 0o660}, "timeout": "400ms", "on_failure": "rehash",
        "ring": {"style": "twemproxy", "distribution": "modula", "hash": "murmur", "hash_tag": "{}"},
        "health": {"interval": "1s", "failures": 5, "successes": 2},
        "backends": ["10.0.0.1:11211", {"address": "[::1]:11212", "name": "second", "weight": 3},
                     {"address": "/run/m.sock", "weight": 2}]}}


@pytest.mark.parametrize("extra, note", [
    ("  distribution: random\n", "'distribution: random' has no equal"),
    ("  preconnect: true\n", "'preconnect' is left out"),
    ("  client_connections: 20000\n", "'client_connections' has no equal"),
    ("", "waiting for ever"),
    ("  timeout: 250\n", "'timeout' counts only a backend's silence"),
    ("  server_connections: 8\n", "opens up to 4"),
    ("r:\n  listen: 127.0.0.1:1\n  redis: true\n  sentinel: x\n", "pool 'r': left out"),
    ("r:\n  listen: 127.0.0.1:1\n  redis: true\n  servers: ['a:1:1']\n", "pool 'r': left out: it is a redis pool"),
])
def test_what_has_no_equal_is_named(convert, extra, note):
    result = convert(POOL + extra)
    assert result.returncode == 0 and note in result.stderr and note in result.stdout


@pytest.mark.parametrize("text, message", [
    (POOL + "  redis: true\n", "no memcached pool"),
    (POOL + "  hash: sha\n", "old.yml:5:9: "),
    (POOL + "  timeuot: 5\n", "did you mean 'timeout'"),
    (POOL + "   - 10.0.0.2\n", "old.yml:5:6: "),
    ("backends: [a]\n", "not a twemproxy file"),
    (POOL + POOL, "old.yml:5:1: duplicate pool 'web'"),
    (POOL + "  listen: 127.0.0.1:1\n", "old.yml:5:11: web.listen: duplicate key"),
    (POOL + "   - 10.0.0.1:11211:2\n", "duplicate server name '10.0.0.1'"),
    ("a: {b: 1, B: 2}\nc: &c [*c]\n", "an alias cannot stand inside its own anchor"),
])
def test_mistakes_point_into_the_file(convert, text, message):
    result = convert(text)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


def test_how_the_file_was_saved_makes_no_difference(convert):
    assert convert("\ufeff" + POOL.replace("\n", "\r\n\r\n")).stdout == convert(POOL).stdout != ""


def test_the_example_of_debians_package(convert, run):
    example = Path("/usr/share/doc/nutcracker/examples/nutcracker.yml").read_text()
    result = convert(example)
    pools = yaml.safe_load(example)
    assert all(f"pool '{name}': left out" in result.stderr for name in pools if pools[name].get("redis"))
    converted = json.loads(run("ring", "-c", "new.yml", "--json").stdout)["pools"]
    assert {name: len(pool["backends"]) for name, pool in converted.items()} == {
        name: len(pool["servers"]) for name, pool in pools.items() if not pool.get("redis")}


def pool_with(listen="127.0.0.1:22121", servers=("10.0.0.1:11211:1",), name="web", **keys):
    lines = [f"{name}:", f"  listen: {listen}", *(f"  {key}: {value}" for key, value in keys.items()), "  servers:"]
    return "\n".join(lines + [f"   - {server}" for server in servers]) + "\n"


def ejecting(**keys):
    return pool_with(auto_eject_hosts="true", **keys)


def twemproxy_accepts(folder):
    return subprocess.run(["nutcracker", "-t", "-c", folder / "old.yml"], capture_output=True).returncode == 0


FORMS = [
    (pool_with(servers=["'*:1:1'"]), "pools/web/backends", [{"address": "127.0.0.1:1", "name": "*:1"}], "is loopback"),
    (pool_with("0:22121"), "pools/web/listen", "0.0.0.0:22121", "the host '0' became 0.0.0.0"),
    (pool_with("':::22121'"), "pools/web/listen", ["[::]:22121", "0.0.0.0:22121"], "serves IPv4 too"),
    (pool_with("127.0.0.1:022121"), "pools/web/listen", "127.0.0.1:22121", ""),
    (pool_with("0.0.0.0:11280", ["127.0.0.1:11281:1"]), "admin", "127.0.0.1:11282", "the admin port is 11282"),
    (pool_with("/run/a b.sock 66"), "pools/web/listen", {"address": "/run/a b.sock", "mode": 0o066}, ""),
    (pool_with("/run/a 0"), "pools/web/listen", "/run/a", "'0' is no mode"),
    (pool_with("/run/a b.sock"), "pools/web/listen", "/run/a", "'b.sock' is no mode"),
    (pool_with("/run/a 0666") + pool_with("/run/b 0600", name="b"), "pools/b/listen/mode", 0o600, ""),
    (pool_with("/run/a 0666") + pool_with("/run/b", name="b"), "pools/b/listen", "/run/b", ""),
    (pool_with(name="Web") + pool_with("127.0.0.1:1"), "pools/web-2/listen", "127.0.0.1:1", "it is named 'web-2'"),
    (pool_with(name="null"), "pools/null/listen", "127.0.0.1:22121", ""),
    (pool_with(name='"a\\nadmin: b"'), "pools/pool/listen", "127.0.0.1:22121", "pool 'a\\x0aadmin: b': it is named"),
    (pool_with(servers=["010.0.0.1:11211:01"]), "pools/web/backends",
     [{"address": "8.0.0.1:11211", "name": "010.0.0.1"}], "became 8.0.0.1"),
    (pool_with(servers=["/run/a b:1 c"]), "pools/web/backends", [{"address": "/run/a b", "name": "c"}], ""),
    (pool_with(servers=["a:11211:1", "b:1:1 a:11211"]), "pools/web/backends",
     [{"address": "a:11211", "name": "a"}, {"address": "b:1", "name": "a:11211"}], ""),
    (pool_with(servers=["a:1:2000000 x", "A:1:1 y"], distribution="random"), "pools/web/backends",
     [{"address": "a:1", "name": "x", "weight": 1000000}], "native ring"),
    (pool_with(servers=["a:1:1 " + "n" * 280]), "pools/web/backends", [{"address": "a:1", "name": "n" * 280}],
     "keys may move"),
    ("web:\n  listen:\n   - 127.0.0.1:1\n  servers: a:1:1\n", "pools/web/backends", ["a:1"], ""),
    (POOL + "  servers: a:1:1\n", "pools/web/backends", ["10.0.0.1:11211", "a:1"], ""),
    (pool_with(hash_tag="'#,'"), "pools/web/ring/hash_tag", "#,", ""),
    (pool_with(timeout=2147483647), "pools/web/timeout", "24h", "'timeout' is lowered"),
    (pool_with(client_connections=2147483647), "limits/clients", 10000000, "'client_connections' is lowered"),
    (ejecting(server_retry_timeout=999999999), "pools/web/health/successes", 1000000, ""),
    (ejecting(server_retry_timeout=2147483647), "pools/web/health/successes", 1000000, "is lowered"),
    (ejecting(server_retry_timeout=5), "pools/web/health/interval", "500ms", "is raised to 500"),
    (ejecting(server_retry_timeout=0, server_failure_limit=0), "pools/web/health",
     {"interval": "500ms", "failures": 1, "successes": 1}, ""),
]


@pytest.mark.parametrize("text, path, value, note", FORMS, ids=range(len(FORMS)))
def test_a_form_that_twemproxy_accepts_is_converted(convert, tmp_path, text, path, value, note):
    result = convert(text)
    assert twemproxy_accepts(tmp_path) and result.returncode == 0 and note in result.stderr
    found = yaml.safe_load(result.stdout)
    assert "socket_mode" not in found
    for key in path.split("/"):
        found = found[key]
    assert found == value


@pytest.mark.parametrize("text, message", [
    (pool_with(servers=["'a:1:1 '"]), "an empty name"),
    (pool_with(servers=["':1:1'"]), "the host is missing"),
    (pool_with(servers=["fe80::1%lo:1:1"]), "is not an address"),
    (pool_with(servers=["127.0.0.1:22121:1"]), "the proxy's own address"),
    (pool_with(timeout=2 ** 32 + 100), "not a whole number from 0 to 2147483647"),
    (POOL.replace("\n", "\r"), "carriage return"),
])
def test_one_that_has_no_equal_is_refused_with_its_cause(convert, tmp_path, text, message):
    result = convert(text)
    assert twemproxy_accepts(tmp_path) and result.returncode == 1 and message in result.stderr


LOOPBACKS = ["127.0.0.1", "127.0.0.2", "::1"]
SERVED = {"*": ["::1"], "localhost": ["::1"], "0": LOOPBACKS[:2], "::": LOOPBACKS, "0::0.0.0.0": LOOPBACKS,
          "::1": ["::1"], "127.2": ["127.0.0.2"], "::ffff:127.0.0.1": ["127.0.0.1"], "::ffff:0:0": LOOPBACKS[:2]}


def served_in_own_network(binary, folder, hosts, *options):
    """For twemproxy and for what is imported from its file, the loopback addresses at which each host is served."""
    inside = subprocess.run(["unshare", "-rmn", sys.executable, "-m", "harness.imported_listeners", binary, folder,
                             json.dumps(hosts), *options], cwd=Path(__file__).parent, capture_output=True, text=True)
    assert inside.returncode == 0, inside.stderr
    return json.loads(inside.stdout)


def test_each_spelling_of_a_listener_serves_what_twemproxy_does(binary, tmp_path):
    theirs, ours = served_in_own_network(binary, tmp_path, list(SERVED))
    assert theirs == SERVED
    assert ours == SERVED | dict.fromkeys(["*", "localhost"], ["127.0.0.1", "::1"])


def test_a_listeners_name_is_kept_with_a_word_on_ip_versions(lab, run):
    result = run("import", lab.file("named.yml", pool_with("cache.test:22121")))
    assert "listen: cache.test:22121" in result.stdout and "addresses of both IP versions" in result.stderr


def test_loopback_on_a_host_with_no_ipv6(binary, tmp_path):
    assert served_in_own_network(binary, tmp_path, ["*"], "--no-ipv6") == [{"*": ["127.0.0.1"]}] * 2


@pytest.mark.parametrize("distribution, forms", [
    ("ketama", ["127.0.0.1:{0}:1 one", "127.0.0.1:{1}:2", "127.0.0.1:{0}:3 two", "{path}:2", "127.0.0.1:{1}:1 b"]),
    ("modula", ["127.0.0.1:{0}:1 z", "127.0.0.1:{1}:2", "127.0.0.1:{0}:3", "{path}:2", "{path}:1 again"]),
    ("ketama", ["127.1:{0}:1", "0x7f.0.0.1:{0}:1", "2130706433:{1}:1", "0177.0.0.1:0{1}:1", "{path}:1"]),
    ("ketama", ["127.0.0.1:00{0}:2000000", "127.0.0.1:{1}:3000001", "{path}:1500000"]),
])
def test_both_programs_put_keys_on_the_same_servers(convert, lab, tmp_path, distribution, forms):
    servers = [*lab.servers(2), lab.memcached(path=str(tmp_path / "m.sock"))]
    listed = [form.format(servers[0].port, servers[1].port, path=servers[2].path) for form in forms]
    twemproxy = lab.keep(Twemproxy(tmp_path, servers=listed, distribution=distribution, hash="murmur"))
    items = {f"key:{i}": b"v" for i in range(300)}
    lab.connect(twemproxy).set_all(items)
    assert all(holders(servers[:2], items))
    config = yaml.safe_load(convert(twemproxy.file.read_text()).stdout)["pools"]["alpha"]
    assert lab.connect(serve(lab, config)).get_all(items) == items
