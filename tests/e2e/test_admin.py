"""The admin port."""

from harness.wire import Connection


def test_stats_count_each_backends_requests(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, threads=2)
    keys = proxy.keys_of("b0", 5)
    lab.connect(proxy).set_all({keys[0]: "x", keys[1]: "x"})
    client = lab.connect(proxy)
    client.get_all(keys)
    client.ask(f"incr {keys[0]} 1")
    first, second = proxy.backends().values()
    expected = {"address": servers[0].address, "state": "up", "requests": 8, "hits": 2, "misses": 3, "errors": 1,
                "ejections": 0, "last_error": None}
    assert {name: first[name] for name in expected} == expected
    assert second["requests"] == 0
    assert (proxy.stats()["clients"], proxy.stats()["gets"]) == (2, 5)


def test_routes_and_methods(proxy):
    assert proxy.http("/healthz") == (200, "ok\n")
    assert proxy.http("/readyz?verbose") == (200, "ready\n")
    assert proxy.http("/readyz", "HEAD") == (200, "")
    assert proxy.http("/nothing")[0] == 404
    assert proxy.http("/stats", "POST")[0] == 405


def test_a_request_that_is_not_http_harms_nothing(proxy):
    with Connection(proxy.admin_port) as stray:
        assert stray.ask("get key").startswith(b"HTTP/1.1 400")
    assert proxy.http("/healthz")[0] == 200
