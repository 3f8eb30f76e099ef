"""What a config, a file or a certificate takes is counted in `limits.memory`, or refused."""

import json
import re
from pathlib import Path

import pytest
from harness.memory import MB, assert_within_limit
from harness.wire import Connection, wait_until

LIMIT = 16 << 20


def check(lab, run, **settings):
    return run("check", "-c", lab.file("k.yml", json.dumps(settings)))


def hosts(count, first=0):
    return [f"127.0.{1 + i // 250}.{1 + i % 250}:1" for i in range(first, first + count)]


def test_backends_that_do_not_fit_are_refused_with_a_limit_that_is_enough(lab, run):
    refused = check(lab, run, backends=hosts(120), limits={"memory": LIMIT})
    enough = re.search(r"120 backends take \d+ MiB .* raise limits.memory from 16MiB to (.*)", refused.stderr)
    assert refused.returncode != 0 and enough, refused.stderr
    assert check(lab, run, backends=hosts(120), limits={"memory": enough[1]}).returncode == 0


def test_equal_rings_count_once(lab, run):
    def pools(step):
        return {f"p{i}": {"backends": hosts(10, step * i), "listen": f"127.0.0.1:{2000 + i}"} for i in range(200)}

    assert check(lab, run, cache_name="c", pools=pools(0)).returncode == 0
    assert "raise limits.memory" in check(lab, run, cache_name="c", pools=pools(1)).stderr


def test_too_many_pools_of_one_cache_are_refused(lab, run):
    pools = {f"p{i}": {"backends": hosts(2)[::(-1) ** i], "listen": f"127.0.0.1:{2000 + i}"} for i in range(33)}
    assert re.search("33 pools .* at most 32 .* 'cache_name'", check(lab, run, pools=pools).stderr)
    assert check(lab, run, pools=pools, cache_name="c").returncode == 0


def test_too_many_pools_on_one_server_are_refused(lab, run):
    pools = {f"p{i}": {"backends": hosts(1), "listen": f"127.0.0.1:{2000 + i}"} for i in range(256)}
    assert check(lab, run, pools=pools, cache_name="c").returncode == 0
    refused = check(lab, run, pools=pools, cache_name="c", backends=hosts(1))
    assert "more than 256 pools list 127.0.1.1:1" in refused.stderr


@pytest.mark.parametrize("start, piece, cause", [
    ("", "[", "more than 50000 lines and punctuation marks"), ("", "{", "more than 50000 lines"),
    ("[", "a,", "more than 50000 lines"), ("[", '""', "more than 50000 lines"),
    ("[", "\n---", "more than 50000 lines"), ('["\n#",', "[", "more than 50000 lines"),
    ("", "- a\n", "more than 64000 values"), ('{"pools": [', "1,", "more than 64000 values")])
def test_a_file_that_is_refused_stays_within_the_memory(module_lab, sanitized, start, piece, cause):
    proxy = module_lab.proxy([], backends=hosts(1), limits={"memory": LIMIT // 4})
    proxy.file.write_text(start + piece * (900_000 // len(piece)))
    assert cause in proxy.http("/reload", "POST")[1]
    assert_within_limit(proxy, LIMIT // 4, sanitized)


def test_json_and_comments_are_not_held_to_the_limit_on_marks(lab, run):
    backends = [{"address": address, "name": f"n{i}", "zone": "z"} for i, address in enumerate(hosts(4000))]
    assert check(lab, run, backends=backends, ring={"distribution": "modula"}).returncode == 0
    assert run("check", "-c", lab.file("k.yml", "# a, b\n" * 60_000 + "backends: [127.0.0.1:1]")).returncode == 0
    assert "k.yml:1:20: " in run("check", "-c", lab.file("k.yml", '{"backends":["a"], "threds": 1}')).stderr


def test_the_certificates_of_clients_are_counted(lab, authority):
    pair = authority.issue(",".join(f"DNS:host-{i}.example.test" for i in range(500)))
    size = Path(pair["cert"]).stat().st_size * 3 // 4
    proxy = lab.secure_proxy(lab.servers(1), tls=authority.local | {"client_ca": authority.file},
                             limits={"memory": LIMIT // 4})
    context = authority.client_context(pair)
    for _ in range(20):
        assert lab.keep(Connection(proxy.port, context)).ask("mn") == b"MN\r\n"
    wait_until(lambda: 20 * (20_000 + 3 * size) < proxy.stats()["buffered_bytes"] < 2 * MB, "the count")
