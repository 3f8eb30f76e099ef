"""In a planned change, items that nobody reads move too."""

from urllib.parse import unquote

import pytest
from harness.items import dump, fill, found, wait_until_moved, wait_until_safe
from harness.load import Load
from harness.peers import BOARD, Peers, store
from harness.pool import NEW, Pool
from harness.servers import named
from harness.wire import wait_until

SLOW = "16KiB"  # about 200 small items a second


def test_a_drain_loses_no_idle_item(lab, mode):
    servers = lab.servers(3)
    proxy = mode.start(lab, servers, warm_up="100ms").wait_until_probed()
    client = lab.connect(proxy)
    items = fill(client, 1500)
    for each in filter(None, [proxy, proxy.peer]):
        each.drain("b0")
    wait_until_safe(proxy, "b0")
    servers[0].kill()
    assert found(client, items) == items
    assert proxy.pool()["move_items"] > 100 and "the copier is done" in proxy.log()


def test_added_servers_get_their_items_with_flags_and_lifetimes(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:1], warm_up="100ms", threads=2)
    client = lab.connect(proxy)
    items = fill(client, 1000) | fill(client, 6, "large", 900_000)
    client.expect("ms brief 1 F7 T1000\r\n1\r\nms lasting 1 F4294967295\r\n2\r\n", "HD\r\n" * 2)
    with Load(proxy) as load:
        proxy.reload(backends=named([None, *servers[1:]]))
        wait_until(lambda: not proxy.pool()["leaving"], "the old server to go")
        servers[0].kill()
    assert sum(load.misses) == 0 and found(client, items) == items
    assert client.ask("mg lasting f t").split()[1:] == [b"f4294967295", b"t-1"]
    _, flags, lifetime = client.ask("mg brief f t").split()
    assert flags == b"f7" and 970 < int(lifetime[1:]) <= 1000


def test_a_warm_up_lasts_until_the_copier_is_done_and_shows_its_progress(lab):
    proxy = lab.proxy(lab.servers(2), warm_up="10ms", move_rate=SLOW)
    client = lab.connect(proxy)
    items = fill(client, 8000)
    proxy.drain("b0")
    wait_until(lambda: proxy.pool()["move_items"] > 20, "some copies")
    pool = proxy.pool()
    assert pool["is_moving"] and 2000 < pool["move_items_left"] < pool["move_bytes_left"] / 50
    assert 5 < pool["move_seconds_left"] < 200 and pool["move_backends_left"] == 1
    assert (pool["backends"]["b0"]["safe_to_stop"], pool["backends"]["b0"]["why_needed"]) == (
        0, "its items are being copied")
    assert 'ketamux_pool_is_moving{pool="default"} 1' in proxy.http("/metrics")[1]
    proxy.reload(move_rate="unlimited")
    wait_until_safe(proxy, "b0")
    assert found(client, items) == items


@pytest.mark.parametrize("setting", [{"warm_up": "0s"}, {"warm_up": "100ms", "move_rate": "off"}], ids=str)
def test_nothing_idle_moves_if_so_set(lab, setting):
    old, new = lab.servers(2)
    proxy = lab.proxy([old], **setting)
    items = fill(lab.connect(proxy), 100)
    proxy.reload(backends=named([None, new]))
    wait_until(lambda: not proxy.pool()["leaving"], "the old server to go")
    assert not found(lab.connect(new), items) and not proxy.pool()["move_items"]


def test_hidden_items_and_those_of_others_stay_behind(lab):
    pool = Pool(lab, count=3, warm_up="100ms")
    stale, kept = (keys := pool.fill(40))[:20], keys[20:]
    with pool.outage(0):
        pool.delete(stale)
    wait_until_moved(pool.proxy)
    foreign = pool.proxy.keys_of("b1", 20, "foreign")
    lab.connect(pool.servers[0]).set_all(dict.fromkeys(foreign, NEW))
    pool.proxy.drain("b0")
    wait_until_safe(pool.proxy, "b0")
    assert (pool.on_server(1, keys + foreign) | pool.on_server(2, keys + foreign)).keys() == set(kept)


def test_neither_a_copy_nor_a_listing_counts_as_a_use(lab):
    old, new = lab.servers(2)
    proxy = lab.proxy([old], warm_up="1h")
    items = fill(lab.connect(proxy), 200)
    proxy.reload(backends=named([None, new]))
    wait_until(lambda: proxy.pool()["move_items"] == len(items), "the copies")
    assert len(dump(lab.connect(proxy))[0]) == len(items)
    rows, _ = dump(lab.connect(old), "lru_crawler metadump hash")
    assert [row["fetch"] for row in rows if unquote(row["key"]) in items] == ["no"] * len(items)


def test_a_target_with_too_little_room_keeps_what_clients_use(lab):
    large, small = lab.memcached(), lab.memcached("-m", "24")
    proxy = lab.proxy([large, small], warm_up="100ms")
    client = lab.connect(proxy)
    idle, own = proxy.keys_of("b0", 6000), proxy.keys_of("b1", 350)
    client.set_all(dict.fromkeys(idle + own, b"x" * 4000))
    proxy.drain("b0")
    pool = wait_until(lambda: not proxy.pool()["warm_up_seconds_left"] and wait_until_moved(proxy))
    assert pool["move_left_behind"] == {"b0": "backend b1 has too little room for them"}
    assert len(found(client, own)) == len(own) and pool["move_items"] > 500
    assert not proxy.backends()["b0"]["safe_to_stop"] and "too little room" in proxy.log()


def test_a_target_evicts_nothing_when_its_chunks_are_much_larger_than_the_items(lab):
    large, small = lab.memcached("-m", "128"), lab.memcached("-m", "64")
    proxy = lab.proxy([large, small], warm_up="100ms", timeout="1s")
    client = lab.connect(proxy)
    idle, own = proxy.keys_of("b0", 2500), proxy.keys_of("b1", 4000)
    client.set_all(dict.fromkeys(idle + own, b"x" * 8900))  # in chunks of 11,104 bytes
    proxy.drain("b0")
    pool = wait_until(lambda: not proxy.pool()["warm_up_seconds_left"] and wait_until_moved(proxy))
    assert "too little room" in pool["move_left_behind"]["b0"] and len(found(client, own)) == len(own)


def test_a_server_that_lists_no_keys_gives_those_that_are_read(lab):
    proxy = lab.proxy([lab.memcached("-X"), lab.memcached()], warm_up="1h")
    client = lab.connect(proxy)
    items = fill(client, 100)
    proxy.drain("b0")
    wait_until(lambda: "metadump not allowed" in proxy.pool()["move_left_behind"].get("b0", ""), "the refusal")
    assert found(client, items) == items and "keeps idle items" in proxy.log()
    proxy.reload(warm_up="10ms")
    wait_until(lambda: "were not copied" in proxy.backends()["b0"]["why_needed"], "the warm-up to end")
    assert not proxy.backends()["b0"]["safe_to_stop"]


def test_a_busy_crawler_is_waited_for(lab):
    old, new = lab.servers(2)
    proxy = lab.proxy([old], warm_up="10ms")
    client, other = lab.connect(proxy), lab.connect(old)
    items = fill(client, 100)
    fill(other, 5000, "other")
    other.expect("lru_crawler sleep 300000\r\nlru_crawler crawl all\r\n", "OK\r\n" * 2)
    proxy.reload(backends=named([None, new]), move_rate="unlimited")
    wait_until(lambda: "busy" in (proxy.pool()["move_waits_for"] or ""), "the crawler to be found busy")
    other.expect("lru_crawler sleep 0\r\n", "OK\r\n")
    wait_until(lambda: not proxy.pool()["leaving"], "the old server to go")
    assert found(lab.connect(new), items) == items


def test_with_replicas_every_server_can_restart_in_turn(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, replicas=2)
    client = lab.connect(proxy)
    items = fill(client, 1500)
    for number, server in enumerate(servers):
        server.restart()
        wait_until(lambda: proxy.backends()[f"b{number}"]["restarts"] == 1, "the restart to be seen")
        wait_until(lambda: proxy.pool()["has_all_copies"], "all copies")
    assert found(client, items) == items
    held = [found(lab.connect(server), items) for server in servers]
    assert all(sum(key in each for each in held) >= 2 for key in items)  # a stand-in may have a third


def start_slow_removal(lab, count=1, **settings):
    peers = Peers(lab, count=count, servers=2, move_rate=SLOW, **{"warm_up": "10ms"} | settings)
    items = fill(peers.clients[0], 4000)
    for proxy in peers.proxies:
        proxy.reload(backends=named([None, peers.relays[1]]))
    wait_until(lambda: any(proxy.pool()["move_items"] > 20 for proxy in peers.proxies), "some copies")
    return peers, items


@pytest.mark.parametrize("case", ["stop", "crash", "state", "peer", "drain"])
def test_a_restart_of_the_proxy_resumes_the_work(lab, case):
    state = {"state_dir": str(lab.folder / "state")} if case == "state" else {}
    start = start_slow_drain if case == "drain" else start_slow_removal
    peers, items = start(lab, 2 if case == "peer" else 1, **state)
    peers.restart(0, crashes=case == "crash")
    assert found(peers.clients[0], list(items)[:200]) == dict(list(items.items())[:200])
    for proxy in peers.proxies:
        proxy.reload(move_rate="unlimited", warm_up="10ms")
    wait_until(lambda: not any(proxy.pool()["warm_up_seconds_left"] for proxy in peers.proxies), "the rest")
    peers.servers[0].kill()
    assert found(peers.clients[0], items) == items


@pytest.mark.parametrize("count", [1, 2])
def test_a_server_that_is_removed_by_restarts_gives_its_items(lab, count):
    peers = Peers(lab, count=count, warm_up="10ms")
    items = fill(peers.clients[0], 600)
    for number in [0, *range(count)]:
        peers.restart(number, backends=named([None, *peers.relays[1:]]))
        assert all(found(client, list(items)[:50]).keys() == set(list(items)[:50]) for client in peers.clients)
    wait_until(lambda: not any(proxy.pool()["leaving"] for proxy in peers.proxies), "the old server to go")
    peers.servers[0].kill()
    assert found(peers.clients[0], items) == items


def test_a_removed_server_that_is_out_during_a_restart_gives_its_items_later(lab):
    peers, items = start_slow_removal(lab)
    (proxy,) = peers.proxies
    peers.relays[0].cut()
    peers.restart(0, warm_up="1h", move_rate="unlimited")
    assert [each["state"] for each in proxy.pool()["leaving"]] == ["down"]
    peers.relays[0].mend()
    wait_until(lambda: len(found(lab.connect(peers.servers[1]), items)) == len(items), "the rest")


def test_a_source_that_fails_in_a_long_move_has_a_whole_warm_up_to_return(lab):
    peers, items = start_slow_removal(lab, warm_up="2s")
    (proxy,) = peers.proxies
    wait_until(lambda: proxy.pool()["move_items"] > 500, "the copier to outlast warm_up")
    peers.relays[0].cut()
    wait_until(lambda: [each["state"] for each in proxy.pool()["leaving"]] != ["up"], "the ejection")
    peers.relays[0].mend()
    proxy.reload(move_rate="unlimited")
    wait_until(lambda: not proxy.pool()["leaving"], "the old server to go")
    assert found(peers.clients[0], items) == items


@pytest.mark.parametrize("fate", ["dead", "restarted"])
def test_a_removed_server_that_is_lost_during_a_restart_is_reported(lab, fate):
    peers, _ = start_slow_removal(lab, warm_up="1h")
    (proxy,), old = peers.proxies, peers.servers[0]
    proxy.close()
    old.kill() if fate == "dead" else old.restart()
    proxy.start()
    assert [each["state"] for each in proxy.pool()["leaving"]] == (["down"] if fate == "dead" else [])
    lab.connect(proxy).set_all(fresh := {f"fresh:{i}": NEW for i in range(20)})
    proxy.reload(warm_up="10ms")
    wait_until(lambda: "b0 keeps idle items" in proxy.log(), "the report")
    assert fate == "dead" or not lab.connect(old).get_all([*fresh, BOARD])


@pytest.mark.parametrize("is_running", [True, False])
def test_a_cache_that_gets_a_removed_server_leaves_its_former_cache_alone(lab, is_running):
    given, kept = lab.servers(2)
    former = lab.proxy([given, kept], warm_up="10ms", timeout="200ms")
    items = fill(lab.connect(former), 100)
    former.reload(backends=named([None, kept]))
    wait_until(lambda: not former.pool()["leaving"], "the old server to go")
    if not is_running:
        former.close()
    other = lab.proxy([given], timeout="200ms")
    wait_until(lambda: not other.pool()["other_proxies"], "the old notice to end")
    store(lab.connect(other), items, NEW)
    if not is_running:
        former.start()
    assert not other.pool()["leaving"] and not former.pool()["other_proxies"]
    assert found(lab.connect(former), items) == items


@pytest.mark.parametrize("is_fleet", [False, True], ids=["peers", "fleet"])
def test_proxies_share_the_work_and_one_that_dies_is_replaced(lab, is_fleet):
    servers = lab.servers(13)
    fleet = {"fleet": lab.fleet_settings(lease="2s")} if is_fleet else {}
    peers = Peers(lab, servers=servers[:12], warm_up="10ms", move_rate="1KiB", **fleet)
    items = fill(peers.clients[0], 2400)
    for proxy in peers.proxies:
        proxy.reload(backends=named([None] * 12 + servers[12:]))

    def sources(proxy):
        return {each["name"] for each in proxy.pool()["leaving"] if each["copied_from"]}
    wait_until(lambda: all(map(sources, peers.proxies)), "both to copy")
    assert not sources(peers.proxies[0]) & sources(peers.proxies[1])
    peers.proxies[1].kill()
    peers.proxies[1].close = lambda: None  # it has no clean exit to check
    peers.proxies[0].reload(move_rate="unlimited")
    wait_until(lambda: not peers.proxies[0].pool()["leaving"], "the old servers to go")
    assert found(lab.connect(servers[12]), items) == items


def test_pools_with_the_same_ring_wait_for_each_others_keys(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="10ms", pools={"few": {"backends": named(servers)}},
                      routes=[{"prefix": "few:", "pool": "few"}])
    client = lab.connect(proxy)
    items = fill(client, 10_000) | fill(client, 10, "few")
    proxy.drain("b0")
    wait_until_safe(proxy, "b0")
    servers[0].kill()
    assert found(client, items) == items


def test_a_server_is_not_safe_to_stop_while_another_pool_uses_it(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="10ms", pools={"other": {"backends": [each.address for each in servers]}},
                      routes=[{"prefix": "other:", "pool": "other"}])
    client = lab.connect(proxy)
    items = fill(client, 300) | fill(client, 300, "other")
    proxy.drain("b0")
    wait_until(lambda: proxy.backends()["b0"]["why_needed"] == "in pool other, it is not drained", "the other pool")
    proxy.drain(servers[0].address, pool="other")
    wait_until_safe(proxy, "b0")
    servers[0].kill()
    assert found(client, items) == items


def test_a_server_is_not_safe_to_stop_until_every_proxy_has_left_it(lab):
    peers = Peers(lab, warm_up="10ms")
    items = fill(peers.clients[0], 300)
    first, last = peers.proxies
    first.reload(backends=named([None, *peers.relays[1:]]))
    peers.relays[1].wait_for_probes(30)
    assert [each["safe_to_stop"] for each in first.pool()["leaving"]] == [0]
    last.reload(backends=named([None, *peers.relays[1:]]))
    wait_until(lambda: not first.pool()["leaving"] and not last.pool()["leaving"], "both to leave it")
    peers.servers[0].kill()
    assert all(found(client, items) == items for client in peers.clients)


def test_every_proxy_knows_of_items_that_one_has_left_behind(lab):
    peers = Peers(lab, count=3, servers=[lab.memcached("-X"), lab.memcached()], warm_up="10ms")
    peers.proxies[0].drain("b0")
    for proxy in peers.proxies:
        wait_until(lambda: "were not copied" in proxy.backends()["b0"]["why_needed"], "the warm-up to end")


def start_slow_drain(lab, count=1, **settings):
    peers = Peers(lab, count=count, move_rate=SLOW, **{"warm_up": "1h"} | settings)
    items = fill(peers.clients[0], 3000)
    peers.proxies[0].drain("b0")
    wait_until(lambda: any(proxy.pool()["move_items"] > 20 for proxy in peers.proxies), "some copies")
    return peers, items


@pytest.mark.parametrize("count", [1, 2])
def test_a_source_that_was_out_for_a_while_gives_the_rest(lab, count):
    peers, items = start_slow_drain(lab, count)
    proxy, (changed, *_) = peers.proxies[0], peers.keys_of("b0", 1)
    peers.relays[0].cut()
    wait_until(lambda: not proxy.pool()["is_moving"], "the outage")
    store(peers.clients[0], [changed], NEW)
    peers.relays[0].mend()
    wait_until(lambda: proxy.pool()["is_moving"], "the move to go on")
    for each in peers.proxies:
        each.reload(move_rate="unlimited", warm_up="10ms")
    wait_until_safe(proxy, "b0")
    peers.servers[0].kill()
    assert found(peers.clients[0], [*items, changed]) == items | {changed: NEW}


@pytest.mark.parametrize("cause", ["outage", "routes", "off"])
def test_a_drain_that_is_cut_short_is_not_safe_even_after_a_restart(lab, cause):
    routed = {"pools": {"other": {"backends": [lab.memcached().address]}}, "routes": [{"prefix": "o", "pool": "other"}]}
    peers, items = start_slow_drain(lab, warm_up="10ms", **routed)
    (proxy,) = peers.proxies
    {"outage": peers.relays[0].cut, "routes": lambda: proxy.reload(routes=[]),
     "off": lambda: proxy.reload(move_rate="off")}[cause]()
    wait_until(lambda: "b0" in proxy.pool()["move_left_behind"] and not proxy.pool()["warm_up_seconds_left"], "the end")
    peers.relays[0].mend()
    peers.restart(0)
    assert "were not copied" in proxy.backends()["b0"]["why_needed"]
    proxy.drain("b0", "undrain")
    if cause != "routes":  # which starts the pool's keys anew
        wait_until(lambda: found(peers.clients[0], items) == items, "the items to be back")


def test_with_no_warm_up_a_drained_server_is_needed_for_its_items_until_it_restarts(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="0s")
    client = lab.connect(proxy)
    items = fill(client, 100)
    proxy.drain("b0")
    assert proxy.backends()["b0"]["why_needed"].endswith("an undrain brings them back: warm_up is 0s")
    assert found(client, items) != items
    proxy.drain("b0", "undrain")
    wait_until(lambda: found(client, items) == items, "the items to be back")
    proxy.drain("b0")
    assert not proxy.backends()["b0"]["safe_to_stop"]
    servers[0].restart()
    wait_until_safe(proxy, "b0")


@pytest.mark.parametrize("replicas, frozen, is_safe", [(1, 1, False), (2, 1, True), (2, 2, False)])
def test_a_server_that_is_drained_while_it_is_out_is_needed_unless_replicas_have_all(lab, replicas, frozen, is_safe):
    servers = lab.servers(4)
    proxy = lab.proxy(servers, warm_up="10ms", timeout="200ms", replicas=replicas).wait_until_probed()
    client = lab.connect(proxy)
    items = fill(client, 100)
    for number in range(frozen):
        servers[number].freeze()
        proxy.wait_for(f"b{number}", "down")
    proxy.drain("b0")
    wait_until(lambda: not proxy.pool()["warm_up_seconds_left"], "any warm-up to end")
    assert proxy.backends()["b0"]["safe_to_stop"] == is_safe == (found(client, items) == items)
    for server in servers:
        server.thaw()
    proxy.drain("b0", "undrain")
    wait_until(lambda: found(client, items) == items, "the items to be back")


def test_with_no_warm_up_only_the_first_replica_to_be_drained_is_safe_to_stop(lab):
    servers = lab.servers(4)
    proxy = lab.proxy(servers, warm_up="0s", replicas=2).wait_until_probed()
    items = fill(lab.connect(proxy), 200)
    proxy.drain("b0")
    wait_until_safe(proxy, "b0")
    held = [set(found(lab.connect(each), items)) for each in servers]
    assert held[1] | held[2] | held[3] == set(items) != held[2] | held[3]
    proxy.drain("b1")
    assert proxy.backends()["b1"]["why_needed"].endswith("warm_up is 0s")


@pytest.mark.parametrize("warm_up", ["10ms", "1h"])
def test_a_restart_during_a_drain_is_reported_and_the_stop_loses_no_more(lab, warm_up):
    peers, items = start_slow_drain(lab, warm_up=warm_up)
    (proxy,), (client,) = peers.proxies, peers.clients
    peers.servers[0].restart()
    wait_until(lambda: "b0 has restarted before it had given" in proxy.log(), "the report")
    proxy.reload(move_rate="unlimited", warm_up="10ms")
    wait_until_safe(proxy, "b0")
    left = found(client, items)
    peers.servers[0].kill()
    assert found(client, items) == left != items


@pytest.mark.parametrize("count", [1, 2])
def test_a_source_that_returns_empty_is_safe_to_stop_at_once(lab, count):
    peers, items = start_slow_drain(lab, count)
    peers.servers[0].kill()
    wait_until(lambda: not any(each.pool()["is_moving"] for each in peers.proxies), "the outage")
    peers.servers[0].start()
    for each in peers.proxies:
        wait_until_safe(each, "b0")
    assert any("b0 has restarted before it had given" in each.log() for each in peers.proxies)
    left = found(peers.clients[0], items)
    peers.servers[0].kill()
    assert found(peers.clients[-1], items) == left != items


def test_a_target_that_stalls_without_being_ejected_gets_every_item(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="10ms", move_rate="64KiB", timeout="200ms", health={"failures": 100})
    client = lab.connect(proxy)
    items = fill(client, 1000)
    proxy.drain("b0")
    wait_until(lambda: proxy.pool()["move_items"] > 20, "some copies")
    servers[1].freeze()
    wait_until(lambda: proxy.backends()["b1"]["last_error"], "a timeout")
    servers[1].thaw()
    wait_until_safe(proxy, "b0")
    assert found(client, items) == items


@pytest.mark.parametrize("count", [1, 2])
def test_a_replica_that_stalls_while_another_is_refilled_keeps_its_items(lab, count):
    peers = Peers(lab, count=count, servers=2, replicas=2, move_rate=SLOW, timeout="200ms", warm_up="50ms")
    proxy, items = peers.proxies[0], fill(peers.clients[0], 2000)
    peers.servers[0].restart()
    wait_until(lambda: peers.servers[0].stat("curr_items") > 20, "some copies")
    peers.servers[1].freeze()
    peers.wait_for("b1", "down")
    peers.servers[1].thaw()
    for each in peers.proxies:
        each.reload(move_rate="unlimited")
    wait_until(lambda: proxy.pool()["has_all_copies"], "all copies")
    assert all(found(lab.connect(server), items) == items for server in peers.servers)


def test_a_dead_replica_that_is_drained_is_made_up_for(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, replicas=2)
    items = fill(lab.connect(proxy), 1000)
    servers[0].kill()
    proxy.wait_for("b0", "down")
    proxy.drain("b0")
    wait_until(lambda: proxy.pool()["has_all_copies"], "all copies")
    assert all(found(lab.connect(server), items) == items for server in servers[1:])


def test_a_dump_that_is_silent_for_long_is_waited_for(lab):
    old, new = lab.memcached("-o", "hashpower=23"), lab.memcached()
    proxy = lab.proxy([old, new], warm_up="10ms", timeout="100ms", health={"failures": 100})
    items = fill(lab.connect(proxy), 20)
    proxy.drain("b0")
    wait_until_safe(proxy, "b0")
    assert found(lab.connect(new), items) == items


def test_what_a_server_held_before_it_joined_is_neither_copied_nor_deleted(lab):
    first, shared = lab.servers(2)
    direct = lab.connect(shared)
    foreign = fill(direct, 200, "foreign")
    proxy = lab.proxy([first], warm_up="10ms").wait_until_probed()
    proxy.reload(backends=named([first, shared]))
    proxy.drain("b1")
    wait_until_safe(proxy, "b1")
    assert found(direct, foreign) == foreign and not found(lab.connect(first), foreign)


def test_a_reload_back_to_an_earlier_file_moves_the_items_back(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:1], warm_up="10ms")
    client = lab.connect(proxy)
    items = fill(client, 300)
    for count in (2, 3, 2, 1, 3):
        proxy.reload(backends=named(servers[:count]))
        wait_until(lambda: not proxy.pool()["warm_up_seconds_left"], "the warm-up to end")
        wait_until_moved(proxy)
    assert found(client, items) == items


def test_items_that_end_during_an_undrain_are_not_missed(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="10ms", timeout="200ms")
    client = lab.connect(proxy)
    keys = proxy.keys_of("b0", 1000)
    proxy.drain("b0")
    wait_until_safe(proxy, "b0")
    client.set_all(dict.fromkeys(keys, NEW))
    proxy.reload(move_rate=SLOW)
    proxy.drain("b0", "undrain")
    wait_until(lambda: proxy.pool()["move_items_left"] > 800, "the listing")
    client.expect("".join(f"delete {key}\r\n" for key in keys[::2]), "DELETED\r\n" * 500)
    proxy.reload(move_rate="unlimited")
    wait_until(lambda: not proxy.pool()["warm_up_seconds_left"], "the warm-up to end")
    assert "keeps idle items" not in proxy.log() and found(client, keys).keys() == set(keys[1::2])


def test_a_restarted_server_is_undrained_with_no_failed_write_before_every_proxy_has_probed_it(lab):
    peers = Peers(lab, warm_up="10ms", health={"interval": "1s"})
    with Load(peers.proxies[0], 1), Load(peers.proxies[1], 1, prefix="other"):
        for number, server in enumerate(peers.servers[:2]):
            peers.proxies[0].drain(f"b{number}")
            wait_until_safe(peers.proxies[0], f"b{number}")
            server.restart()
            peers.proxies[0].drain(f"b{number}", "undrain")
            peers.wait_for(f"b{number}", "up")
    assert not any("is down" in proxy.log() for proxy in peers.proxies)
