"""A key with several places acts as one item, because its writes all run at its primary."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from harness.fleet import Fleet
from harness.load import Background
from harness.modes import REPLICAS
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import wait_until

STORED, NOT_STORED = b"STORED\r\n", b"NOT_STORED\r\n"


def replicated_fleet(lab, servers, members):
    """With no relays, whose delays would make races rarer."""
    shared = lab.fleet_settings()
    proxies = [lab.proxy(servers, replicas=2, fleet=shared | {"member": f"m{i}"}) for i in range(members)]
    wait_until(lambda: all(proxy.stats()["fleet_serving"] for proxy in proxies), "the members to serve")
    return proxies


def test_copies_agree_after_two_members_set_a_key_at_once(lab):
    servers = lab.servers(2)
    clients = [lab.connect(member) for member in replicated_fleet(lab, servers, 2)]
    keys = [f"key:{i}" for i in range(300)]
    for key in keys:
        for number, client in enumerate(clients):
            client.send(f"set {key} 0 0 1\r\n{number}\r\n")
        assert [client.line() for client in clients] == [STORED, STORED]
    first, second = (lab.connect(server).get_all(keys) for server in servers)
    assert [key for key in keys if first[key] != second[key]] == []


def test_a_lock_that_three_members_take_and_release_has_one_holder(lab):
    clients = [lab.connect(member) for member in replicated_fleet(lab, lab.servers(2), 3)]
    holders, holders_at_each_win = set(), []

    def contend(client):
        while len(holders_at_each_win) < 600:
            reply = client.set("lock", "x", "add")
            assert reply in (STORED, NOT_STORED)
            if reply == STORED:
                holders.add(client)
                client.ask("mn")  # the holder's work
                holders_at_each_win.append(len(holders))
                holders.remove(client)
                assert client.ask("delete lock") == b"DELETED\r\n"

    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(contend, clients))
    assert max(holders_at_each_win) == 1


@pytest.mark.parametrize("second_place", ["a replica", "a new owner"])
def test_a_busy_counter_expires_though_the_servers_clocks_tick_apart(lab, second_place):
    first = lab.memcached()
    time.sleep(0.5)  # memcached's clock ticks once a second, from its start
    second = lab.memcached()
    if second_place == "a replica":
        proxy = lab.proxy([first, second], replicas=2)
    else:
        proxy = lab.proxy([first], warm_up="1h")
        proxy.reload(backends=named([None, second]))
    client = lab.connect(proxy)
    counters = [f"counter:{i}" for i in range(8)]  # so that either server comes first for some
    for counter in counters:
        client.expect(f"add {counter} 0 3 1\r\n0\r\nincr {counter} 1\r\n", "STORED\r\n1\r\n")
    latest_end = time.monotonic() + 3 + 1.5
    while counters:
        is_overdue = time.monotonic() > latest_end
        counters = [counter for counter in counters if client.ask(f"incr {counter} 1") != b"NOT_FOUND\r\n"]
        assert not (is_overdue and counters)
        time.sleep(0.15)


@pytest.mark.parametrize("is_read_before", [False, True], ids=["read in the warm-up", "read before it"])
def test_an_outdated_token_never_passes_in_a_warm_up(lab, is_read_before):
    """The new owner's counter starts behind the old one's, and so comes to the token's number."""
    old, new = lab.servers(2)
    proxy = lab.proxy([old], warm_up="1h")
    client = lab.connect(proxy)
    for _ in range(100):
        client.set_all({"key": OLD})

    def read_token():
        client.send("gets key\r\n")
        token = int(client.line().split()[4])
        assert (client.line(), client.line()) == (OLD + b"\r\n", b"END\r\n")
        return token

    token = read_token() if is_read_before else None
    proxy.reload(backends=named([None, new]))
    token = token or read_token()
    for _ in range(150):
        client.set_all({"key": NEW})
        assert client.ask(f"cas key 0 0 1 {token}\r\n1") == b"EXISTS\r\n"


class Counters(Background):
    """Each client increments a counter of its own, which must rise by one each time."""

    def __init__(self, proxy, count):
        super().__init__(count, usual_rounds=1)
        self.proxy = proxy
        with proxy.connect() as client:
            client.set_all({f"counter:{number}": "0" for number in range(count)})

    def _run(self, number):
        time.sleep(0.015 * number)  # so that a change finds the writes at different steps
        with self.proxy.connect() as client:
            while not self.stopping.is_set():
                assert client.ask(f"incr counter:{number} 1") == b"%d\r\n" % (self.rounds[number] + 1)
                self.rounds[number] += 1


def test_busy_counters_on_distant_servers_survive_a_reload_that_adds_one(lab):
    relays = lab.relays(3)
    proxy = lab.proxy(relays[:2], replicas=2, threads=4)
    counters = Counters(proxy, 40)
    for relay in relays:
        relay.delay = 0.15
    with counters:
        proxy.reload(backends=named(relays))
        counters.go_on()


@pytest.mark.parametrize("etcd_is_down", [False, True], ids=["etcd is up", "etcd is down"])
def test_a_lock_has_one_winner_after_a_server_with_a_floor_restarts(lab, etcd_is_down):
    """The restart takes the server's counter back below its floor. One member would remember its own add."""
    fleet = Fleet(lab, members=2, etcd=lab.etcd(), warm_up="0s", health={"interval": "30ms", "failures": 1000})
    member, added = fleet.members[0], lab.memcached()
    relay = lab.relay(added)
    lab.connect(added).set_all({f"filler:{i}": OLD for i in range(1000)})
    fleet.roll_out(backends=named([*fleet.relays, relay]))
    clients, (key, lock, later_lock) = list(map(lab.connect, fleet.members)), member.keys_of("b3", 3)
    wait_until(lambda: clients[0].set(key, OLD) == STORED and lab.connect(added).get(key), "the server to gain keys")
    if etcd_is_down:
        fleet.etcd.kill()
    added.restart()
    replies, last_probe = [], relay.probes + 40

    def contend():
        replies.extend(client.set(lock, "x", "add") for client in clients)
        return relay.probes >= last_probe

    wait_until(contend, "some probes")
    assert replies.count(STORED) <= 1  # until the next view, writes may fail
    if etcd_is_down:
        fleet.etcd.start()
    wait_until(lambda: all(client.set(key, NEW) == STORED for client in clients), "writes to succeed")
    assert [client.set(later_lock, "x", "add") for client in clients] == [STORED, NOT_STORED]


class CheckedWrites(Background):
    """Each client sets, increments and locks keys of its own. Every write must succeed, and none may be lost."""

    KEYS = 6

    def __init__(self, proxy):
        super().__init__(3, usual_rounds=5)
        self.proxy = proxy

    def _run(self, number):
        values, counters = ([f"{kind}:{number}:{i}" for i in range(self.KEYS)] for kind in ("value", "counter"))
        locks = []
        with self.proxy.connect() as client:
            client.set_all(dict.fromkeys(values + counters, "0"))
            while not self.stopping.is_set():
                last, count = b"%d" % self.rounds[number], b"%d" % (self.rounds[number] + 1)
                assert client.get_all(values + counters) == dict.fromkeys(values + counters, last)
                for value, counter in zip(values, counters):
                    assert client.set(value, count) == STORED
                    assert client.ask(f"incr {counter} 1") == count + b"\r\n"
                    locks.append(f"lock:{number}:{len(locks)}")
                    assert client.set(locks[-1], "x", "add") == STORED
                self.rounds[number] += 1
            assert [lock for lock in locks if client.set(lock, "y", "add") != NOT_STORED] == []


@pytest.mark.parametrize("fault", ["kill", "freeze", "restart"])
def test_a_lone_proxy_with_replicas_neither_fails_nor_loses_a_write_when_a_primary_does(lab, fault):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, threads=2, replicas=2, timeout="1s", read_errors="error")
    with CheckedWrites(proxy) as load:
        getattr(servers[0], fault)()
        if fault != "restart":
            proxy.wait_for("b0", "down")
            load.go_on()
            servers[0].thaw() if fault == "freeze" else servers[0].start()
        load.go_on()
        proxy.wait_for("b0", "up")


@pytest.mark.parametrize("has_peer", [False, True], ids=["alone", "beside another proxy"])
@pytest.mark.parametrize("is_ejected", [False, True], ids=["quickly", "after an ejection"])
def test_held_locks_and_idle_counters_survive_the_restart_of_either_replica(lab, is_ejected, has_peer):
    """The server that restarts is the primary of half of the keys, and the follower of the others."""
    servers = lab.servers(2)
    proxy = replace(REPLICAS, has_peer=has_peer).start(
        lab, servers, health={"interval": "30ms", "failures": 2 if is_ejected else 1000})
    client = lab.connect(proxy)
    locks, counters = (proxy.keys_of("b0", 5, kind) + proxy.keys_of("b1", 5, kind) for kind in ("lock", "counter"))
    for lock, counter in zip(locks, counters):
        client.expect(f"add {lock} 0 0 1\r\nx\r\nadd {counter} 0 0 1\r\n7\r\nincr {counter} 1\r\n",
                      "STORED\r\nSTORED\r\n8\r\n")
    servers[0].kill()
    if is_ejected:
        proxy.wait_for("b0", "down")
    servers[0].start()
    proxy.wait_for("b0", "up")

    assert {client.ask(f"add {lock} 0 0 1\r\ny") for lock in locks} == {NOT_STORED}
    assert {client.ask(f"incr {counter} 0") for counter in counters} == {b"8\r\n"}


def lifetimes(lab, pool, key):
    """At b0 and then b1. Both must hold the key."""
    replies = [lab.connect(server).ask(f"mg {key} t") for server in pool.servers]
    assert all(reply.startswith(b"HD t") for reply in replies), replies
    return [int(reply[4:]) for reply in replies]


@pytest.mark.parametrize("has_peer", [False, True], ids=["alone", "beside another proxy"])
def test_a_followers_item_outlives_the_primarys_by_a_tick_at_most(lab, has_peer):
    pool = Pool(lab, count=2, mode=replace(REPLICAS, has_peer=has_peer))
    days_40 = 40 * 86400  # memcached takes more than 30 days only as a date
    lifetime_after = {
        "set {} 0 50 1\r\n2": 50, "replace {} 0 50 1\r\n2": 50, "ms {} 1 T50\r\n2": 50, "touch {} 50": 50,
        "mg {} T50 s": 50, "ma {} T50": 50, "incr {} 1": 900, "append {} 0 50 1\r\n2": 900, "add {} 0 50 1\r\n2": 900,
        f"touch {{}} {int(time.time()) + days_40}": days_40, "touch {} 0": -1, "set {} 0 0 1\r\n2": -1,
    }
    for (command, expected), key in zip(lifetime_after.items(), pool.proxy.keys_of("b0", len(lifetime_after))):
        pool.writer.expect(f"set {key} 0 900 1\r\n1\r\n", STORED)
        assert b"ERROR" not in pool.writer.ask(command.format(key))
        primary, follower = lifetimes(lab, pool, key)
        assert follower <= primary + 1, command
        assert [primary, follower] == pytest.approx([expected] * 2, abs=0 if expected == -1 else 20), command


def test_the_time_that_a_primarys_reply_takes_is_not_added_to_the_followers_lifetime(lab):
    pool = Pool(lab, count=2, replicas=2, timeout="20s", health={"interval": "1h"})
    key, = pool.proxy.keys_of("b0", 1)
    relay = pool.relays[0]
    relay.piece = 1
    pool.writer.expect(f"set {key} 0 900 1\r\n1\r\n", STORED)
    relay.holds_reply = lambda piece: piece == b"V"  # the start of the fetch's reply
    pool.writer.send(f"incr {key} 1\r\n")
    wait_until(relay.held.is_set, "the fetch")
    fetched = lifetimes(lab, pool, key)[0]
    direct = lab.connect(pool.servers[0])
    wait_until(lambda: int(direct.ask(f"mg {key} t")[4:]) <= fetched - 3, "three ticks")
    relay.release()
    assert pool.writer.line() == b"2\r\n"
    primary, follower = lifetimes(lab, pool, key)
    assert follower <= primary + 1


def test_a_write_that_may_have_run_fails_by_that_and_not_by_the_next_place(lab):
    pool = Pool(lab, count=2, replicas=2, timeout="500ms", health={"interval": "1h", "failures": 1000})
    key, = pool.proxy.keys_of("b0", 1)
    pool.writer.expect(f"set {key} 0 0 1\r\n1\r\n", STORED)
    pool.relays[0].holds = lambda data: b"incr" in data
    pool.servers[1].kill()
    assert pool.writer.ask(f"incr {key} 1") == b"SERVER_ERROR backend timeout\r\n"
