"""Converting twemproxy's files."""

import json
from pathlib import Path

import pytest
import yaml

POOL = "web:\n  listen: 127.0.0.1:22121\n  servers:\n   - 10.0.0.1:11211:1\n"


@pytest.fixture
def convert(run, tmp_path):
    def converted(text):
        (tmp_path / "old.yml").write_bytes(text.encode())
        result = run("import", "old.yml")
        if result.returncode == 0:
            (tmp_path / "new.yml").write_text(result.stdout)
            assert run("check", "-c", "new.yml").returncode == 0
        return result
    return converted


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
        "listen": "/run/web.sock", "timeout": "400ms", "on_failure": "rehash",
        "ring": {"style": "twemproxy", "distribution": "modula", "hash": "murmur", "hash_tag": "{}"},
        "health": {"interval": "1s", "failures": 5, "successes": 2},
        "backends": ["10.0.0.1:11211", {"address": "[::1]:11212", "name": "second", "weight": 3},
                     {"address": "/run/m.sock", "weight": 2}]}}
    assert "socket_mode: 0660" in result.stdout


@pytest.mark.parametrize("extra, note", [
    ("  distribution: random\n", "'distribution: random' has no equal"),
    ("  preconnect: true\n", "'preconnect' is left out"),
    ("  client_connections: 20000\n", "'client_connections' has no equal"),
    ("", "waiting for ever"),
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
