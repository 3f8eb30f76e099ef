"""Proxies in no fleet and with no state_dir, through outages of their servers and of each other."""

import random
import re

import pytest
from harness.items import dump, fill, found, wait_until_moved, wait_until_safe
from harness.peers import BOARD, NOT_STORED, STORED, BriefLoad, Peers, store, wait_until_cached
from harness.pool import NEW, OLD
from harness.servers import free_port, named
from harness.wire import Connection, wait_until


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("crashes", [False, True], ids=["stop", "crash"])
def test_restarts_during_an_outage_bring_back_no_old_value(lab, count, crashes):
    peers = Peers(lab, count)
    keys, others = peers.keys_of("b0"), peers.keys_of("b1")
    peers.cache(keys + others, OLD)
    peers.relays[0].cut()
    peers.wait_for("b0", "down")
    store(peers.clients[0], keys, NEW)
    for number in range(count):
        peers.restart(number, crashes)
    peers.relays[0].mend()
    assert OLD not in peers.values(keys)
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    assert OLD not in peers.values(keys) and peers.all_hit(others, OLD)
    peers.cache(keys, NEW)


def test_the_keys_of_a_dead_server_are_cached_again(lab):
    peers = Peers(lab, count=3)
    keys = peers.keys_of("b0")
    peers.cache(keys, OLD)
    peers.servers[0].kill()
    peers.wait_for("b0", "down")
    peers.cache(keys, NEW)


def test_one_that_froze_as_a_server_was_lost_is_not_waited_for_and_thaws_with_no_old_value(lab):
    peers = Peers(lab)
    keys, (live, frozen) = peers.keys_of("b0"), peers.clients
    peers.cache(keys, OLD)
    peers.proxies[1].freeze()
    peers.relays[0].cut_from(peers.proxies[0])
    wait_until(lambda: [other["state"] for other in peers.proxies[0].pool()["proxies"]] == ["silent"], "its silence")
    wait_until_cached(live, [live], keys, NEW)
    frozen.send(f"get {' '.join(keys)}\r\n")
    peers.proxies[1].thaw()
    assert OLD not in dict(frozen.values()[0]).values()
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    assert OLD not in peers.values(keys)
    peers.cache(keys, NEW)


def test_while_one_is_cut_from_a_server_all_go_on_caching_its_keys(lab):
    peers = Peers(lab, count=3)
    keys, (unlucky, *others) = peers.keys_of("b0"), peers.clients
    peers.cache(keys, OLD)
    peers.relays[0].cut_from(peers.proxies[0])
    store(unlucky, keys, NEW)
    assert OLD not in peers.values(keys)
    wait_until_cached(others[0], peers.clients, keys, b"300")
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    assert peers.values(keys) <= {b"300"}


@pytest.mark.parametrize("order", [1, -1], ids=["in one order", "in two"])
def test_two_pools_over_the_same_servers_show_each_other_no_old_value(lab, order):
    relays, port = lab.relays(3), free_port()
    twin = {"backends": named(relays)[::order], "listen": f"127.0.0.1:{port}"}
    proxy = lab.proxy(relays, pools={"twin": twin})
    keys, writer, reader = proxy.keys_of("b0", 50), lab.connect(proxy), lab.keep(Connection(port))
    wait_until_cached(writer, [writer, reader], keys, OLD)
    relays[0].cut()
    proxy.wait_for("b0", "down")
    store(writer, keys[:25], NEW)
    relays[0].mend()

    def is_back():
        assert OLD not in reader.get_all(keys[:25]).values()
        return {proxy.backends(pool)["b0"]["state"] for pool in ("default", "twin")} == {"up"}
    wait_until(is_back)
    wait_until(lambda: is_back() and reader.get_all(keys[25:]) == dict.fromkeys(keys[25:], OLD))


@pytest.mark.parametrize("count, restarted", [(3, [2]), (3, [0, 1, 2]), (1, [0, 0])], ids=["idle", "all", "alone"])
def test_a_server_that_returns_keeps_the_keys_that_nobody_changed(lab, count, restarted):
    peers = Peers(lab, count)
    keys = peers.keys_of("b0", 40)
    peers.cache(keys, OLD)
    peers.relays[0].cut()
    peers.wait_for("b0", "down")
    store(peers.clients[0], keys[:15], NEW)
    store(peers.clients[1 % count], keys[15:30], NEW)
    for number in restarted:
        peers.restart(number)
        peers.wait_until_agreed()
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    assert OLD not in peers.values(keys[:30])
    wait_until(lambda: peers.all_hit(keys[30:], OLD), "the unchanged keys to hit")


def test_a_frozen_server_keeps_its_keys_when_a_doubt_passes_from_proxy_to_proxy_in_a_rolling_restart(lab):
    peers = Peers(lab, timeout="300ms")
    for number in range(2):
        peers.restart(number, state_dir=str(lab.folder / f"state{number}"))
    peers.wait_until_agreed()
    doubted, *unchanged = peers.keys_of("b0")
    peers.cache([doubted, *unchanged], OLD)
    peers.servers[0].freeze()
    assert peers.clients[0].set(doubted, NEW) != STORED
    peers.wait_for("b0", "down")
    peers.proxies[0].close()
    wait_until(lambda: peers.proxies[1].backends()["b0"]["journal_keys"], "the other to take the journal")
    peers.proxies[0].start()
    peers.clients[0] = lab.connect(peers.proxies[0])
    peers.restart(1)
    peers.servers[0].thaw()
    peers.wait_for("b0", "up")
    wait_until(lambda: peers.all_hit(unchanged, OLD), "the unchanged keys to hit")


@pytest.mark.parametrize("count, restarts, mode", [(1, False, {}), (1, True, {"threads": 2}), (2, False, {}),
                                                   (2, True, {"ring": {"distribution": "modula"}})])
def test_a_server_that_returns_keeps_the_unchanged_keys_that_a_drain_gave_it(lab, count, restarts, mode):
    peers = Peers(lab, count, warm_up="100ms", **mode)
    keys = peers.keys_of("b0", 120)
    peers.cache(keys, OLD)
    peers.proxies[0].drain("b0")
    for proxy in peers.proxies:
        wait_until_safe(proxy, "b0")
    moved = [key for key in keys if peers.proxies[0].locate(key)["backend"] == "b1"]
    changed, deleted, unchanged = moved[:10], moved[10], moved[11:]
    peers.relays[1].cut()
    peers.wait_for("b1", "down")
    store(peers.clients[-1], changed, NEW)
    wait_until(lambda: peers.clients[0].ask(f"delete {deleted}") == b"NOT_FOUND\r\n", "the delete")
    if restarts:
        peers.restart(0)
        peers.wait_until_agreed()
    peers.relays[1].mend()
    peers.wait_for("b1", "up")
    peers.wait_until_agreed()
    assert OLD not in peers.values([*changed, deleted])
    wait_until(lambda: unchanged and peers.all_hit(unchanged, OLD), "the unchanged keys to hit")


@pytest.mark.parametrize("count", [1, 2])
def test_token_reads_find_a_returned_servers_keys_and_writes_leave_nothing_that_is_listed(lab, command, count):
    peers = Peers(lab, count, servers=2, move_rate="off")
    unchanged, changed, deleted = peers.keys_of("b0", 3)
    peers.cache([unchanged, changed, deleted], OLD)
    peers.relays[0].cut()
    peers.wait_for("b0", "down")
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    store(peers.clients[0], [changed], NEW)
    peers.clients[0].set(changed, NEW, "replace")  # a lone proxy's set needs no intent
    peers.clients[0].ask(f"delete {deleted}")
    stand_in = lab.connect(peers.servers[1])
    wait_until(lambda: any("intent" in row["key"] for row in dump(stand_in)[0]), "the writes' intents")
    peers.clients[-1].send(f"gets {unchanged} {changed} {deleted}\r\n")
    assert peers.clients[-1].values()[0] == [(unchanged, OLD), (changed, NEW)]
    listing = command(peers.proxies[0], "keys").stdout
    assert changed in listing and "ketamux:" not in listing


@pytest.mark.parametrize("is_lost", [False, True], ids=["kept", "lost"])
def test_a_large_journal_waits_on_a_server_for_the_next_proxy(lab, is_lost):
    peers = Peers(lab, count=1, servers=2, warm_up="0s")
    unchanged, changed = peers.keys_of("b0", 2)
    peers.cache([unchanged, changed], OLD)
    peers.relays[0].cut()
    peers.wait_for("b0", "down")
    store(peers.clients[0], [changed], NEW)
    draw = random.Random(1)
    peers.clients[0].set_all({draw.randbytes(100).hex(): NEW for _ in range(8000)})
    peers.proxies[0].close()
    holder = lab.connect(peers.servers[1])
    parts = [f"ketamux:journal:{int(each):x}" for each in re.findall(rb'"hash":(\d+),"holder"', holder.get(BOARD))]
    assert len(parts) > 1 and all(map(holder.get, parts))
    if is_lost:
        holder.set(parts[-1], "something else")
    peers.relays[0].mend()
    peers.restart(0)
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    assert peers.clients[0].get_all([unchanged, changed]) == ({} if is_lost else {unchanged: OLD})


@pytest.mark.parametrize("fault", ["kill", "restart"])
def test_with_replicas_every_key_lock_and_counter_outlives_a_server(lab, fault):
    peers = Peers(lab, replicas=2)
    keys, locks, counters = ([f"{kind}:{i}" for i in range(30)] for kind in ("key", "lock", "counter"))
    peers.cache(keys + counters, OLD)
    assert {peers.clients[0].set(lock, OLD, "add") for lock in locks} == {STORED}
    getattr(peers.servers[0], fault)()
    assert peers.all_hit(keys, OLD)
    if fault == "restart":
        wait_until(lambda: all(proxy.backends()["b0"]["restarts"] for proxy in peers.proxies))
    peers.wait_for("b0", "down" if fault == "kill" else "up")
    peers.wait_until_agreed()
    assert peers.all_hit(keys, OLD)
    for count, client in enumerate(peers.clients, int(OLD) + 1):
        assert {client.set(lock, NEW, "add") for lock in locks} == {NOT_STORED}
        assert {client.ask(f"incr {counter} 1") for counter in counters} == {b"%d\r\n" % count}


@pytest.mark.parametrize("replicas", [1, 2])
def test_no_read_is_stale_through_cuts_crashes_and_changes(lab, replicas):
    peers = Peers(lab, count=3, servers=4, replicas=replicas, timeout="300ms")
    first, second, third = peers.proxies
    with BriefLoad(peers.proxies) as load:
        for step in [lambda: peers.relays[0].cut_from(first), lambda: peers.restart(1, crashes=True),
                     peers.relays[0].mend, peers.relays[1].cut, lambda: peers.restart(0), peers.relays[1].mend,
                     lambda: third.reload(backends=named(peers.relays[:3])), lambda: peers.restart(2, crashes=True),
                     lambda: third.reload(backends=named(peers.relays))]:
            step()
            load.go_on(2)
    peers.wait_until_agreed()


@pytest.mark.parametrize("command", ["add {} 0 0 1\r\nx", "ms {} 1 ME\r\nx", "incr {} 1", "decr {} 1", "touch {} 100"])
@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_command_that_failed_frees_no_lock(lab, command, fault):
    peers = Peers(lab, servers=1, on_failure="fail", timeout="200ms")
    (relay,), unlucky, (client, other) = peers.relays, peers.proxies[0], peers.clients
    locks = [f"lock:{i}" for i in range(20)]
    store(other, locks, OLD)
    if fault == "cut":
        relay.cut_from(unlucky)
    else:
        relay.holds = lambda data: b"lock:" in data
    client.send("".join(command.format(lock) + "\r\n" for lock in locks))
    assert all(client.line().startswith(b"SERVER_ERROR") for _ in locks)
    relay.mend()
    relay.release()
    peers.wait_for("b0", "up")
    wait_until(lambda: unlucky.backends()["b0"]["journal_keys"] == 0)
    wait_until(lambda: len(other.get_all(locks)) == len(locks), "the locks to be held still")


def test_a_value_that_one_could_not_delete_at_a_replica_does_not_come_back_through_the_other(lab):
    peers = Peers(lab, servers=2, replicas=2)
    keys, (unlucky, other) = peers.keys_of("b0", 20), peers.clients
    peers.cache(keys, OLD)
    peers.relays[1].cut_from(peers.proxies[0])
    unlucky.expect("".join(f"delete {key}\r\n" for key in keys), "DELETED\r\n" * len(keys))
    assert other.get_all(keys) == {}
    assert {other.ask(f"incr {key} 1") for key in keys} == {b"NOT_FOUND\r\n"}


def test_an_added_server_that_restarted_with_the_proxy_keeps_its_items_through_the_outage_of_another(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:2], warm_up="10ms").wait_until_probed()

    def digests():
        return {line for line in lab.connect(servers[0]).get(BOARD).splitlines() if b"is_digest" in line}
    proxy.reload(backends=named(servers))
    wait_until(digests, "the first ring to be digested")
    wait_until_moved(proxy)
    proxy.close()
    servers[2].restart()
    proxy.start()
    items = found(lab.connect(servers[2]), fill(lab.connect(proxy.wait_until_probed()), 60))
    servers[1].kill()
    proxy.wait_for("b1", "down")
    earlier = digests()
    servers[1].start()
    proxy.wait_for("b1", "up")
    wait_until(lambda: digests() - earlier, "the outage to be digested")
    wait_until_moved(proxy)
    assert items and found(lab.connect(proxy), items) == items
