"""Proxies in no fleet find each other through their servers, and say where they disagree."""

import time

import pytest
from harness.peers import Peers, store, wait_until_cached
from harness.pool import NEW, OLD
from harness.servers import named
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(200)]


def test_each_lists_the_others_until_they_stop(lab):
    peers = Peers(lab, count=3)
    for proxy in peers.proxies:
        pool = proxy.pool()
        assert (pool["other_proxies"], pool["disagreeing_proxies"], pool["has_other_proxies"]) == (2, 0, 1)
        wait_until(lambda: proxy.log().count("other proxies use the backends") == 1, "one line in the log")
    assert len({other["name"] for proxy in peers.proxies for other in proxy.pool()["proxies"]}) == 3
    first, stopped, crashed = peers.proxies
    stopped.close()
    crashed.kill()
    wait_until(lambda: first.pool()["proxies"] == [] and "no other proxy uses the backends" in first.log())
    crashed.start()


def test_a_proxy_does_not_take_itself_or_its_predecessor_for_another(lab):
    relays = lab.relays(2)
    proxy = lab.proxy(relays)
    for renew in [proxy.take_over, proxy.restart, lambda: None]:
        relays[0].wait_for_probes(10)
        wait_until(lambda: proxy.pool()["proxies"] == [])
        renew()
    assert "other proxies" not in proxy.log()


def test_two_whose_files_differ_name_each_other_and_the_keys_that_it_costs(lab):
    a, b, c, d = lab.servers(4)
    one, other = (lab.proxy(servers, timeout="1s", warm_up="0s") for servers in ([a, b, c], [a, b, None, d]))
    moved, shared = one.keys_of("b2", 30), other.keys_of("b0", 30)
    shared = [key for key in shared if one.locate(key)["backend"] == "b0"]
    clients = [lab.connect(one), lab.connect(other)]
    wait_until_cached(clients[0], clients, shared, OLD)
    for client, value in zip(clients, [OLD, NEW]):
        store(client, moved, value)
    for proxy, client in zip([one, other], clients):
        pool = proxy.pool()
        peer, = pool["proxies"]
        assert not peer["agrees"] and "other backends" in peer["difference"] and pool["disagreeing_proxies"] == 1
        assert peer["contested_share"] == pool["contested_share"] == pytest.approx(1 / 2, abs=0.07)
        assert 'ketamux_pool_disagreeing_proxies{pool="default"} 1' in proxy.http("/metrics")[1]
        assert client.get_all(moved) == {} and proxy.stats()["misses"]["contested"] == len(moved)
        explanation = proxy.json(f"/explain?key={moved[0]}")
        assert explanation["cause"] == "contested"
        assert explanation["contested_by"] == [{"name": peer["name"], "difference": peer["difference"]}]
        assert proxy.json(f"/explain?key={shared[0]}")["contested_by"] == []
    other.reload(backends=named([a, b, c]))
    wait_until(lambda: one.pool()["disagreeing_proxies"] == other.pool()["disagreeing_proxies"] == 0)
    assert OLD not in {value for client in clients for value in client.get_all(moved).values()}
    wait_until_cached(clients[0], clients, moved, NEW)


def test_a_lock_on_a_contested_key_is_refused_with_the_cause(lab):
    a, b, c = lab.servers(3)
    proxies = [lab.proxy(servers, timeout="300ms", warm_up="0s") for servers in ([a, b], [a, None, c])]
    wait_until(lambda: all(proxy.pool()["contested_share"] > 0 for proxy in proxies))
    lock, = proxies[0].keys_of("b1", 1)
    clients = [lab.connect(proxy) for proxy in proxies]
    for client in clients:
        client.send(f"add {lock} 0 0 1\r\nx\r\n")
    assert {client.line() for client in clients} == {b"SERVER_ERROR proxies disagree on this key's backend\r\n"}


@pytest.mark.parametrize("naming", ["cache_name", "cache_name and one layout", "the pool's name"])
def test_unrelated_caches_that_share_servers_do_not_notice_each_other(lab, naming):
    relays = lab.relays(3)
    shop = lab.proxy(relays, cache_name="shop")
    if naming == "the pool's name":
        blog = lab.proxy([], pools={"blog": {"backends": named(relays[:2])}}, routes=[{"prefix": "b", "pool": "blog"}])
    else:
        blog = lab.proxy(relays if naming == "cache_name and one layout" else relays[:2], cache_name="blog")
    blog_pool = "blog" if naming == "the pool's name" else "default"
    wares, posts = KEYS, [f"blog:{i}" for i in range(50)]
    lab.connect(shop).set_all(dict.fromkeys(wares, OLD))
    lab.connect(blog).set_all(dict.fromkeys(posts, OLD))
    relays[0].cut_from(blog)
    blog.wait_for("b0", "down", blog_pool)
    wait_until_cached(lab.connect(blog), [lab.connect(blog)], posts, NEW)
    assert blog.pool(blog_pool)["proxies"] == []
    blog.kill()
    blog.start()
    relays[1].wait_for_probes(10)
    assert lab.connect(shop).get_all(wares) == dict.fromkeys(wares, OLD)
    assert shop.pool()["proxies"] == [] and "other proxies" not in shop.log() and "is down" not in shop.log()


def test_a_cache_name_joins_pools_whose_own_names_differ(lab):
    servers = lab.servers(2)
    one = lab.proxy(servers, cache_name="shop")
    lab.proxy([], pools={"shop": {"backends": named(servers[:1])}}, routes=[{"prefix": "key", "pool": "shop"}])
    wait_until(lambda: one.pool()["other_proxies"] == 1)


def test_a_reload_that_adds_a_pool_of_the_same_cache_ends_though_the_pools_hear_of_each_other_first(lab):
    """The reload waits for the silent server, and so the two pools have time for that."""
    servers, silent = lab.servers(2), lab.memcached()
    proxy = lab.proxy(servers, timeout="500ms")
    client = lab.connect(proxy)
    silent.freeze()
    proxy.reload(pools={"twin": {"backends": named(servers)}, "slow": {"backends": named([silent])}},
                 routes=[{"prefix": "key", "pool": "twin"}, {"prefix": "slow", "pool": "slow"}])
    wait_until_cached(client, [client], KEYS + ["other"], NEW)
    assert proxy.pool("twin")["other_proxies"] == 1


def test_a_file_whose_pools_would_disagree_with_each_other_is_refused(lab, run):
    def check(backends):
        return run("check", "-c", lab.file("two.yml", f"""backends: [a, b]
routes: [{{prefix: x, pool: x}}]
pools: {{x: {{backends: {backends}, cache_name: default}}}}"""))
    assert "pools 'default' and 'x' share servers as the cache 'default', but differ" in check("[b, c]").stderr
    assert check("[b, a]").returncode == check("[c, d]").returncode == 0


def test_a_first_start_over_a_warm_cache_hits_at_once(lab, run):
    servers = lab.servers(3)
    file = lab.file("plan.yml", f"listen: 127.0.0.1:1\nbackends: {named(servers)}")
    direct = {server.address: lab.connect(server) for server in servers}
    for key, _, address, *_ in map(str.split, run("locate", "-c", file, *KEYS).stdout.splitlines()):
        direct[address].set(key, OLD)
    for _ in range(3):
        assert lab.connect(lab.proxy(servers, health=[], timeout=[])).get_all(KEYS) == dict.fromkeys(KEYS, OLD)


@pytest.mark.parametrize("has_floors", [False, True])
def test_at_rest_each_sends_a_server_at_most_three_commands_a_second(lab, has_floors):
    peers, times = Peers(lab, health=[], timeout=[]), []
    if has_floors:
        peers.cache(KEYS, OLD)
        peers.relays[1].cut()
        peers.cache(KEYS, NEW)
    peers.relays[0].holds = lambda data: times.extend([time.monotonic()] * data.count(b"\r\n"))
    start, seconds = time.monotonic(), 3

    def has_come_to_rest():
        since = time.monotonic() - seconds
        return since > start and 0 < sum(each > since for each in times) <= 3 * seconds * len(peers.proxies)
    wait_until(has_come_to_rest, "the probes to slow down")
