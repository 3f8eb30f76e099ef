"""Several proxies in no fleet. They have no promise, and must do no worse than twemproxy."""

import pytest
from harness.pool import NEW, OLD
from harness.servers import named
from harness.wire import wait_until


def two_proxies(lab, relays, waits=True, **settings):
    proxies = [lab.proxy(relays, **settings) for _ in range(2)]
    if waits:
        wait_until(lambda: all(proxy.pool()["has_other_proxies"] for proxy in proxies), "them to find each other")
    return proxies


def test_each_says_once_that_it_has_found_the_other(lab):
    relays = lab.relays(2)
    for proxy in two_proxies(lab, relays):
        relays[0].wait_for_probes(20)
        assert proxy.log().count("other proxies use the backends") == 1 and "Remedy: set 'fleet'" in proxy.log()


def test_a_proxy_does_not_take_itself_or_its_predecessor_for_another(lab):
    relays = lab.relays(2)
    proxy = lab.proxy(relays, pools={"twin": {"backends": named(relays)}})
    for renew in [proxy.take_over, proxy.restart, lambda: None]:
        relays[0].wait_for_probes(40)
        renew()
    assert "other proxies" not in proxy.log()


@pytest.mark.parametrize("command", ["add {} 0 0 1\r\nx", "ms {} 1 ME\r\nx", "incr {} 1", "decr {} 1", "touch {} 100"])
@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_command_that_failed_frees_no_lock(lab, command, fault):
    relays = lab.relays(1)
    unlucky, other = two_proxies(lab, relays, waits=False, on_failure="fail", timeout="200ms")
    locks = [f"lock:{i}" for i in range(20)]
    lab.connect(other).set_all(dict.fromkeys(locks, OLD))
    if fault == "cut":
        relays[0].cut_from(unlucky)
    else:
        relays[0].holds = lambda data: b"lock:" in data
    client = lab.connect(unlucky)
    client.send("".join(command.format(lock) + "\r\n" for lock in locks))
    assert all(client.line().startswith(b"SERVER_ERROR") for _ in locks)
    relays[0].mend()
    relays[0].release()
    unlucky.wait_for("b0", "up")
    wait_until(lambda: unlucky.backends()["b0"]["journal_keys"] == 0)
    assert len(lab.connect(other).get_all(locks)) == len(locks)


def test_a_value_that_one_could_not_delete_at_a_replica_does_not_come_back_through_the_other(lab):
    relays = lab.relays(2)
    unlucky, other = two_proxies(lab, relays, replicas=2)
    keys, client = other.keys_of("b0", 20), lab.connect(other)
    client.set_all(dict.fromkeys(keys, OLD))
    relays[1].cut_from(unlucky)
    lab.connect(unlucky).expect("".join(f"delete {key}\r\n" for key in keys), "DELETED\r\n" * len(keys))
    assert client.get_all(keys) == {}
    assert {client.ask(f"incr {key} 1") for key in keys} == {b"NOT_FOUND\r\n"}


def test_a_value_deleted_by_one_with_the_old_file_is_not_left_at_the_new_owner(lab):
    relays = lab.relays(2)
    early, late = two_proxies(lab, relays[:1])
    keys = [f"key:{i}" for i in range(40)]
    lab.connect(late).set_all(dict.fromkeys(keys, OLD))
    early.reload(backends=named(relays))
    lab.connect(early).get_all(keys)
    lab.connect(late).expect("".join(f"delete {key}\r\n" for key in keys), "DELETED\r\n" * len(keys))
    late.reload(backends=named(relays))
    assert lab.connect(early).get_all(keys) == lab.connect(late).get_all(keys) == {}


@pytest.mark.parametrize("change", ["added", "added with items", "moved", "removed", "ejected"])
def test_one_that_makes_a_change_later_respects_the_locks_taken_since(lab, change):
    relays = lab.relays(3)
    before = relays[:2] if change in ("added", "added with items", "moved") else relays
    early, late = two_proxies(lab, before, waits=False, warm_up="0s")
    after = {"moved": [relays[0], relays[2]], "removed": relays[:2]}.get(change, relays)
    locks = [f"lock:{i}" for i in range(50)]
    if change == "added with items":
        lab.connect(relays[2].server).set_all(dict.fromkeys(["leftover", *locks], OLD))

    def make_change(proxy):
        if change != "ejected":
            return proxy.reload(backends=named(after))
        relays[2].cut_from(proxy)
        proxy.wait_for("b2", "down")

    make_change(early)
    assert {lab.connect(early).set(lock, NEW, "add") for lock in locks} == {b"STORED\r\n"}
    make_change(late)
    assert {lab.connect(late).set(lock, OLD, "add") for lock in locks} == {b"NOT_STORED\r\n"}
    assert lab.connect(early).get_all(locks) == lab.connect(late).get_all(locks) == dict.fromkeys(locks, NEW)
