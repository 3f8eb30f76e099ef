"""Several copies of each key."""

import pytest
from harness.load import Load
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(100)]


def holders(pool, key):
    return [f"b{i}" for i in range(len(pool.servers)) if pool.on_server(i, [key])]


@pytest.mark.parametrize("ring", [{}, {"distribution": "rendezvous"}, {"distribution": "modula"},
                                  {"style": "twemproxy"}], ids=str)
def test_any_backend_can_be_killed_under_load(lab, ring):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, threads=2, replicas=2, ring=ring, read_errors="error", warm_up="0s")
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    with Load(proxy) as load:
        servers[1].kill()
        proxy.wait_for("b1", "down")
    assert sum(load.misses) == 0
    assert len(client.get_all(KEYS)) == len(KEYS)


def test_a_read_goes_to_the_next_copy_before_the_failure_is_detected(lab):
    pool = Pool(lab, replicas=2, health={"failures": 100000}, read_errors="error")
    pool.store(KEYS, OLD)
    pool.servers[0].kill()
    assert pool.hits(KEYS) == len(KEYS)
    assert pool.proxy.backends()["b0"]["state"] == "up"


def test_copies_are_where_locate_says_and_in_different_zones(lab):
    pool = Pool(lab, count=4, replicas=2)
    pool.proxy.reload(backends=[each | {"zone": "ab"[i // 2]} for i, each in enumerate(named(pool.relays))])
    pool.store(KEYS[:30], OLD)
    for key in KEYS[:30]:
        first, second = sorted(pool.proxy.locate(key)["copies"])
        assert holders(pool, key) == [first, second] and first < "b2" <= second


def test_copies_do_not_drift_and_a_lock_has_one_winner(lab):
    pool = Pool(lab, count=2, replicas=2)
    clients = [lab.connect(pool.proxy) for _ in range(6)]
    for number, client in enumerate(clients):
        client.send("".join(f"add {key} 3 0 1\r\n{number + 1}\r\nappend {key} 0 0 1 noreply\r\n{number}\r\n"
                            f"incr {key} 1 noreply\r\n" for key in KEYS))
    assert [sum(client.line() == b"STORED\r\n" for client in clients) for _ in KEYS] == [1] * len(KEYS)
    for client in clients:
        assert client.ask("mn") == b"MN\r\n"
    assert pool.on_server(0, KEYS) == pool.on_server(1, KEYS)
    assert min(map(len, pool.on_server(1, KEYS).values())) == 7


def test_a_token_of_one_copy_does_not_pass_at_another(lab):
    """Both servers count their CAS in step here, so the numbers would match."""
    pool = Pool(lab, count=2, replicas=2, on_failure="fail")
    key, = pool.fill(1)
    token = pool.reader.ask(f"mg {key} c").split()[1][1:].decode()
    pool.lose(0)
    pool.writer.expect(f"cas {key} 0 0 1 {token}\r\n1\r\n", "EXISTS\r\n")
    token = pool.reader.ask(f"mg {key} c").split()[1][1:].decode()
    pool.writer.expect(f"cas {key} 0 0 1 {token}\r\n1\r\n", "STORED\r\n")


@pytest.mark.parametrize("on_failure", ["rehash", "fail"])
def test_a_copy_that_missed_a_write_is_not_served_and_is_repaired(lab, on_failure):
    pool = Pool(lab, count=2, replicas=2, on_failure=on_failure)
    pool.store(KEYS, OLD)
    with pool.outage(0):
        pool.store(KEYS, NEW)
    assert pool.reader.get_all(KEYS) == dict.fromkeys(KEYS, NEW)
    pool.lose(1)
    assert pool.read(KEYS) == {NEW}


def test_a_replica_that_restarts_too_quickly_for_an_ejection_is_refilled(lab):
    pool = Pool(lab, count=2, replicas=2, health={"interval": "30ms", "failures": 1000}, move_rate="off")
    pool.store(KEYS, OLD)
    for number in range(2):
        pool.servers[number].restart()
        wait_until(lambda: pool.hits(KEYS) == len(pool.on_server(number, KEYS)) == len(KEYS), "reads to refill it")
    for backend in pool.proxy.backends().values():
        assert (backend["restarts"], backend["ejections"]) == (1, 0)
        assert backend["refill_seconds_left"] > 240


def test_in_a_steady_view_a_read_finds_the_other_copy_and_copies_nothing(lab):
    """A copy could cross another proxy's delete."""
    pool = Pool(lab, count=2, replicas=2)
    pool.store(KEYS, OLD)
    assert lab.connect(pool.servers[0]).ask("flush_all") == b"OK\r\n"
    assert pool.hits(KEYS) == len(KEYS)
    assert pool.on_server(0, KEYS) == {}


@pytest.mark.parametrize("before", [{"count": 2, "replicas": 2}, {"count": 4, "replicas": 1}], ids=str)
def test_a_read_during_warm_up_fills_the_new_copies(lab, before):
    servers = lab.servers(4)
    proxy = lab.proxy(servers[:before["count"]], replicas=before["replicas"])
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    proxy.reload(backends=named(servers), replicas=2)
    assert len(client.get_all(KEYS)) == len(KEYS)
    proxy.reload(warm_up="0s")
    servers[0].kill()
    assert len(client.get_all(KEYS)) == len(KEYS)


@pytest.mark.parametrize("command", ["gat 900 {}", "mg {} v T900"])
def test_a_write_whose_reply_nobody_takes_still_reaches_the_other_copy(lab, command):
    first, second = lab.relays(2)
    proxy = lab.proxy([first, second], replicas=2)
    key, = proxy.keys_of("b0", 1)
    client = lab.connect(proxy)
    client.set_all({key: OLD})
    first.holds = lambda data: b"900" in data
    leaver = lab.connect(proxy)
    leaver.send(command.format(key) + "\r\n")
    wait_until(first.held.is_set)
    leaver.reset()
    assert client.ask("mn") == b"MN\r\n"  # so the one thread has seen the reset
    first.release()
    direct = lab.connect(second.server)
    wait_until(lambda: direct.ask(f"mg {key} t").split()[1:] in [[b"t%d" % left] for left in range(880, 901)],
               "the other copy to get the new lifetime")


@pytest.mark.parametrize("command", ["mg {} T900 s", "touch {} 900", "incr {} 1", "add {} 0 0 1\r\n1"])
def test_a_write_that_leaves_the_value_as_it_is_fills_the_follower_all_the_same(lab, command):
    pool = Pool(lab, count=2, replicas=2)
    key, = pool.fill(1, b"text")
    lab.connect(pool.servers[1]).expect(f"delete {key}\r\n", "DELETED\r\n")
    assert not pool.writer.ask(command.format(key)).startswith(b"SERVER_ERROR")
    assert pool.on_server(1, [key]) == {key: b"text"}


def test_a_follower_stays_in_charge_of_an_item_that_cannot_be_copied_back(lab):
    """No copy can carry the mark that an item's recache token is out."""
    pool = Pool(lab, count=2, replicas=2, health={"interval": "30ms", "failures": 100000})
    key, = pool.proxy.keys_of("b0", 1)
    pool.relays[0].cut()
    assert pool.writer.ask(f"mg {key} N900") == b"HD W\r\n"
    pool.relays[0].mend()
    pool.relays[0].wait_for_probes(3)
    assert pool.writer.ask(f"mg {key} N900") == b"HD Z\r\n"
