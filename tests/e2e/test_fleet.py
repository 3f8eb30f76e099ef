"""A fleet of proxies on real etcd, and in `make test-kubernetes` on a real kube-apiserver."""

import functools
import json
import subprocess
from pathlib import Path

import pytest
from harness.fleet import Fleet, SharedLoad
from harness.pool import NEW, OLD
from harness.servers import free_port, named
from harness.wire import PATIENCE, wait_until

SHAPES = pytest.mark.parametrize("mode", [{"warm_up": "0s"}, {}, {"replicas": 2, "threads": 2}],
                                 ids=["plain", "warm-up", "replicas"])
STORED = b"STORED\r\n"
KEYS = [f"key:{i}" for i in range(30)]


@pytest.fixture(params=["etcd", pytest.param("kubernetes", marks=pytest.mark.slow)])
def new_fleet(request):
    cluster = request.getfixturevalue("cluster") if request.param == "kubernetes" else None
    return functools.partial(Fleet, request.getfixturevalue("lab"), cluster=cluster)


def members_at(proxy):
    return {member["name"]: member for member in proxy.fleet()["members"]}


def is_ready(proxy):
    return proxy.http("/readyz")[0] == 200


def write_once_it_works(lab, members, value, keys=KEYS):
    """Through the first, until all of them read it."""
    clients = [lab.connect(member) for member in members]
    wait_until(lambda: all(clients[0].set(key, value) == STORED for key in keys) and
               all(client.get_all(keys) == dict.fromkeys(keys, value) for client in clients), "writes to work")


def assert_none_is_old(lab, members, keys=KEYS):
    for member in members:
        assert OLD not in lab.connect(member).get_all(keys).values()


@pytest.mark.parametrize("mode", [{}, {"replicas": 2, "threads": 2}], ids=["warm-up", "replicas"])
def test_planned_changes_fail_no_request_and_lose_no_lock_or_increment(lab, new_fleet, mode):
    fleet = new_fleet(warm_up="1h", read_errors="error", **mode)
    first, second, third = fleet.members
    with SharedLoad(fleet.members) as load:
        fleet.roll_out(backends=named([*fleet.relays, lab.memcached()]))
        load.go_on()
        second.drain("b0")
        fleet.wait_for("b0", "drained")
        load.go_on()
        for member in fleet.members:
            member.take_over()
        third.drain("b0", "undrain")
        fleet.wait_for("b0", "up")
    load.assert_flawless()
    assert first.backends()["b3"]["requests"] > 0


@SHAPES
def test_no_read_is_stale_through_failures_of_servers_and_members(new_fleet, mode):
    fleet = new_fleet(lease="1s", timeout="200ms", **mode)
    with SharedLoad(fleet.members, patience=0.3) as load:
        fleet.relays[1].cut_from(fleet.members[2])
        load.go_on()
        fleet.relays[1].mend()
        fleet.relays[0].cut()
        fleet.wait_for("b0", "down")
        load.go_on()
        frozen, *others = fleet.members
        frozen.freeze()
        fleet.relays[0].mend()
        fleet.wait_for("b0", "up", others)
        load.go_on(10)
        frozen.thaw()
        wait_until(lambda: is_ready(frozen))
        load.go_on()
        fleet.servers[2].freeze()
        fleet.wait_for("b2", "down")
        others[0].kill()
        others[0].start()
        load.go_on()
        fleet.servers[2].thaw()
        fleet.wait_for("b2", "up")


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_server_that_returns_keeps_the_keys_that_no_member_changed(lab, new_fleet, restarts):
    fleet = new_fleet(warm_up="0s")
    keys = fleet.members[0].keys_of("b0", 40)
    lab.connect(fleet.members[0]).set_all(dict.fromkeys(keys, OLD))
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    for key, member in zip(keys, fleet.members):
        assert lab.connect(member).set(key, NEW) == STORED
    for member in fleet.members[:restarts]:
        member.restart()
    fleet.relays[0].mend()
    fleet.wait_for("b0", "up")
    assert_none_is_old(lab, fleet.members, keys[:3])
    for client in map(lab.connect, fleet.members):
        wait_until(lambda: client.get_all(keys[3:]) == dict.fromkeys(keys[3:], OLD), "the hits")


@pytest.mark.parametrize("ending", ["kill", "close"])
def test_a_server_returns_with_no_old_value_though_a_member_has_taken_its_journal_away(lab, new_fleet, ending):
    fleet = new_fleet(lease="1s", warm_up="0s")
    *others, last = fleet.members
    keys = last.keys_of("b0", 5)
    lab.connect(last).set_all(dict.fromkeys(keys, OLD))
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    lab.connect(last).set_all(dict.fromkeys(keys, NEW))
    getattr(last, ending)()
    fleet.relays[0].mend()
    fleet.wait_for("b0", "up", others)
    assert lab.connect(others[0]).get_all(keys) == {}
    last.start()
    assert lab.connect(last).get_all(keys) == {}


def test_writes_work_again_when_a_member_and_most_servers_die_together(lab, new_fleet):
    fleet = new_fleet(warm_up="0s")
    lost, *others = fleet.members
    write_once_it_works(lab, fleet.members, OLD)
    lost.kill()
    for relay in fleet.relays[:2]:
        relay.cut()
    write_once_it_works(lab, others, NEW)
    lost.start()
    for number, relay in enumerate(fleet.relays[:2]):
        relay.mend()
        fleet.wait_for(f"b{number}", "up")
    assert_none_is_old(lab, fleet.members)


def test_with_replicas_every_key_hits_and_is_written_when_the_oldest_member_and_a_server_die_together(lab, new_fleet):
    fleet = new_fleet(replicas=2)
    lost, *others = fleet.members
    write_once_it_works(lab, fleet.members, OLD)
    lost.kill()
    fleet.servers[0].kill()
    fleet.wait_for("b0", "down", others)
    for client in map(lab.connect, others):
        wait_until(lambda: client.get_all(KEYS) == dict.fromkeys(KEYS, OLD), "the hits")
    write_once_it_works(lab, others, NEW)
    lost.start()
    assert_none_is_old(lab, [lost])


def test_a_server_is_ejected_while_a_member_keeps_crashing(lab, new_fleet):
    fleet = new_fleet(warm_up="0s")
    crashing, *others = fleet.members
    key, client = crashing.keys_of("b0", 1)[0], lab.connect(others[0])
    write_once_it_works(lab, fleet.members, OLD, [key])

    def crash():
        crashing.kill()
        crashing.start()
        return True

    crash()
    fleet.relays[0].cut()
    wait_until(lambda: crash() and client.set(key, NEW) == STORED, "a write to work")
    assert others[0].backends()["b0"]["state"] == "down"
    fleet.relays[0].mend()
    wait_until(lambda: crash() and others[1].backends()["b0"]["state"] == "up", "the server to return")
    assert_none_is_old(lab, fleet.members, [key])


def test_one_member_that_cannot_reach_a_server_moves_nothing_and_its_failed_write_never_shows(lab, new_fleet):
    fleet = new_fleet(replicas=2)
    unlucky, other, _ = fleet.members
    key = other.keys_of("b0", 1)[0]
    write_once_it_works(lab, fleet.members, OLD, [key])
    fleet.relays[0].cut_from(unlucky)
    wait_until(lambda: members_at(other)["m0"]["unreachable"] == ["b0"])
    assert lab.connect(unlucky).get(key) == OLD
    for verb in ["add", "set"]:
        assert lab.connect(unlucky).set(key, "failed", verb).startswith(b"SERVER_ERROR")
    assert lab.connect(unlucky).get(key) in (OLD, None) and lab.connect(other).get(key) == OLD
    assert all(member.backends()["b0"]["ejections"] == 0 for member in fleet.members)
    assert unlucky.log().count("cannot reach backend b0") == 1 and "cannot reach" not in other.log()
    fleet.relays[0].mend()
    wait_until(lambda: members_at(other)["m0"]["unreachable"] == [])
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    assert {lab.connect(member).get(key) for member in fleet.members} <= {OLD, None}


def test_a_layout_is_taken_only_when_most_ask_for_it(lab, new_fleet):
    fleet = new_fleet(lease="1s")
    first, second, third = fleet.members
    backends = named([*fleet.relays, lab.memcached()])
    first.reload(backends=backends, pools={"extra": {"listen": f"127.0.0.1:{free_port()}", "backends": backends[:1]}})
    first.reload(backends=backends, pools={})
    wait_until(lambda: third.fleet()["waiting_for"] == ["m1", "m2"])
    members = members_at(third)
    assert [member["file_is_behind"] for member in members.values()] == [True, False, False]
    assert members["m0"]["config_hash"] != members["m1"]["config_hash"] == third.fleet()["config_hash"]
    assert "b3" not in first.backends()

    second.reload(backends=backends)
    wait_until(lambda: "added backend b3" in third.log())
    assert third.stats()["fleet_file_is_behind"] and "b3" in third.backends()
    key = first.keys_of("b3", 1)[0]
    write_once_it_works(lab, [third, first], NEW, [key])

    third.reload(backends=backends)
    wait_until(lambda: first.fleet()["waiting"] is None and first.fleet()["waiting_for"] == [])


def assert_apart(lab, member, stranger):
    wait_until(lambda: "fleet.name" in (stranger.fleet()["trouble"] or "") and "fleet.name" in stranger.log())
    write_once_it_works(lab, [member], OLD)
    assert is_ready(stranger) and lab.connect(stranger).get_all(KEYS) == {}
    write_once_it_works(lab, [stranger], NEW)
    assert lab.connect(member).get_all(KEYS) == dict.fromkeys(KEYS, OLD)
    assert not member.stats()["fleet_file_is_behind"] and not stranger.stats()["fleet_file_is_behind"]


def test_proxies_with_none_of_the_fleets_servers_do_not_join_it_and_serve_by_themselves(lab, new_fleet):
    fleet = new_fleet(members=1, servers=1, lease="1s")
    (member,), own = fleet.members, lab.servers(1)
    strangers = [lab.proxy(own, fleet=fleet.shared | {"member": name}) for name in ["s0", "s1"]]
    assert_apart(lab, member, strangers[1])
    wait_until(lambda: list(members_at(member)) == ["m0"])


def test_two_deployments_do_not_merge_when_the_stranger_is_the_first_at_an_emptied_store(lab, new_fleet):
    fleet = new_fleet(members=1, servers=1, lease="1s")
    fleet.cut_store()
    fleet.lose_view()
    founder = lab.proxy(lab.servers(1), fleet=fleet.shared | {"member": "s0"})
    wait_until(lambda: founder.stats()["fleet_has_lease"])
    fleet.mend_store()
    assert_apart(lab, founder, fleet.members[0])


@pytest.mark.parametrize("way", ["reload", "restart", "take_over"])
def test_a_fleet_can_replace_all_of_its_servers(lab, new_fleet, way):
    fleet = new_fleet(members=2, servers=1, lease="1s")
    lab.connect(fleet.members[0]).set("k", OLD)
    backends = [lab.memcached().address]
    for member in fleet.members:
        getattr(member, way)(backends=backends)
    wait_until(lambda: all(list(member.backends()) == backends for member in fleet.members), "the layout")
    assert lab.connect(fleet.members[1]).get("k") == OLD


def test_with_the_store_down_traffic_keeps_its_hits_and_a_member_can_restart(lab, new_fleet):
    fleet = new_fleet(lease="2s", read_errors="error")
    first, second, _ = fleet.members
    with SharedLoad(fleet.members[1:]) as load:
        fleet.cut_store()
        assert second.http("/pools/default/backends/b0/drain", "POST")[0] == 503
        first.restart()
        load.proxies.append(first)
        load.go_on()
        assert fleet.ways_to_store[1].address in second.fleet()["trouble"]
        assert second.log().count("goes on as a proxy with no fleet") == 1
        fleet.mend_store()
        wait_until(lambda: second.http("/pools/default/backends/b0/drain", "POST")[0] == 200)
    load.assert_flawless()


def test_with_the_store_down_a_dead_server_is_ejected_and_named_and_readiness_is_true(lab, new_fleet):
    fleet = new_fleet(members=2, servers=2, lease="1s", warm_up="0s")
    write_once_it_works(lab, fleet.members, OLD)
    fleet.cut_store()
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    write_once_it_works(lab, fleet.members, NEW)
    for member in fleet.members:
        down, = [line for line in member.http("/metrics")[1].splitlines()
                 if line.startswith("ketamux_backend_state{") and '"b0"' in line and '"down"' in line]
        assert down.endswith(" 1") and is_ready(member)
    fleet.relays[1].cut()
    wait_until(lambda: not any(map(is_ready, fleet.members)), "members with no server to say so")
    for relay in fleet.relays:
        relay.mend()
    fleet.wait_for("b0", "up")
    wait_until(lambda: all(map(is_ready, fleet.members)))
    assert_none_is_old(lab, fleet.members)


def test_a_member_that_alone_is_cut_off_from_the_store_serves_on_and_follows_a_drain(lab, new_fleet):
    fleet = new_fleet(lease="2s", warm_up="0s")
    first, _, last = fleet.members
    write_once_it_works(lab, fleet.members, OLD)
    fleet.ways_to_store[2].cut()
    wait_until(lambda: not last.stats()["fleet_has_lease"])
    first.drain("b0")
    fleet.wait_for("b0", "drained")
    write_once_it_works(lab, [last, first], NEW)
    assert is_ready(last) and "no fleet" in last.fleet()["trouble"]
    fleet.mend_store()
    wait_until(lambda: last.fleet()["trouble"] is None and last.fleet()["view"] == first.fleet()["view"])
    assert lab.connect(last).get_all(KEYS) == dict.fromkeys(KEYS, NEW)


def test_deletes_that_a_cut_off_member_refused_free_no_lock_when_it_is_back(lab, new_fleet):
    fleet = new_fleet(lease="1s", warm_up="0s", timeout="1s")
    first, _, last = fleet.members
    fleet.ways_to_store[2].cut()
    for relay in fleet.relays:
        relay.cut_from(last)
    wait_until(lambda: not last.pool()["has_lease"], "its lease to end")
    client, holder = lab.connect(last), lab.connect(first)
    assert all(client.ask(f"delete {key}").startswith(b"SERVER_ERROR") for key in KEYS) and not is_ready(last)
    for key in KEYS:
        wait_until(lambda: holder.set(key, NEW, "add") == STORED, "a lock")
    for relay in [*fleet.relays, *fleet.ways_to_store]:
        relay.mend()
    write_once_it_works(lab, [last, first], NEW, [f"other:{i}" for i in range(20)])
    wait_until(lambda: all(backend["journal_keys"] == 0 for backend in last.backends().values()))
    assert {each.set(key, OLD, "add") for key in KEYS for each in [client, holder]} == {b"NOT_STORED\r\n"}


@pytest.mark.parametrize("fault", ["lost", "older"])
def test_members_put_their_view_back_in_a_store_that_has_lost_it(lab, new_fleet, fault):
    fleet = new_fleet(members=2, warm_up="0s")
    backup = fleet.stored_view()
    fleet.roll_out(backends=named([*fleet.relays, lab.memcached()]))
    fleet.members[0].drain("b1")
    wait_until(lambda: len({member.fleet()["view"] for member in fleet.members}) == 1)
    fleet.lose_view() if fault == "lost" else fleet.store_view(backup)
    wait_until(lambda: fleet.stored_view() not in (b"", backup))
    newcomer = fleet.join()
    wait_until(lambda: "b3" in newcomer.backends())
    fleet.wait_for("b1", "drained")


def test_a_member_that_starts_without_its_store_serves_and_joins_later(lab):
    etcd = lab.etcd()
    etcd.kill()
    dead = f"127.0.0.1:{free_port()}"
    proxy = lab.proxy(lab.servers(1), fleet={"etcd": [dead, f"HTTP://localhost:{etcd.port}/"]})
    assert is_ready(proxy) and lab.connect(proxy).set("k", NEW) == STORED
    wait_until(lambda: "no fleet until its store works again; etcd at" in proxy.log())
    etcd.start()
    wait_until(lambda: proxy.fleet()["trouble"] is None and proxy.fleet()["members"])
    assert proxy.fleet()["members"][0]["name"].endswith(f":{proxy.admin_port}") and lab.connect(proxy).get("k") == NEW


def test_a_member_that_stops_leaves_the_list_at_once_and_one_that_crashes_after_its_lease(new_fleet):
    fleet = new_fleet(members=0, servers=1, lease="5m")
    stayer, leaver = fleet.join(), fleet.join()
    fleet.shared["lease"] = "1s"
    crasher = fleet.join()
    wait_until(lambda: list(members_at(stayer)) == ["m0", "m1", "m2"])
    leaver.close()
    crasher.kill()
    wait_until(lambda: list(members_at(stayer)) == ["m0"])
    crasher.start()


def test_a_view_of_a_newer_format_is_neither_misread_nor_replaced(lab, new_fleet):
    fleet = new_fleet(members=1, servers=1, lease="1s")
    member, = fleet.members
    assert fleet.stored_view().startswith(b"ketamux view 2 ")
    newer = fleet.stored_view().replace(b"view 2", b"view 3", 1)
    fleet.store_view(newer)
    wait_until(lambda: "a newer release wrote it, in format 3" in member.log())
    member.reload(backends=named([*fleet.relays, lab.memcached()]))
    wait_until(lambda: "b1" in member.backends())
    write_once_it_works(lab, [member], NEW)
    assert is_ready(member) and fleet.stored_view() == newer


def test_a_lone_proxy_has_no_fleet_page(proxy):
    assert proxy.http("/fleet") == (404, "this proxy is in no fleet\n")


def test_nobody_who_logged_out_of_a_php_session_is_logged_in_again(lab):
    fleet = Fleet(lab, lease="1s", replicas=2)
    users = [f"user{i}" for i in range(30)]

    def visit(member, action, names):
        """Those for whom it succeeded."""
        script = Path(__file__).parent / "clients" / "logins.php"
        return set(json.loads(subprocess.check_output(["php", script, str(member.port), action, *names],
                                                      timeout=PATIENCE)))

    def assert_only_others_are_logged_in():
        for member in fleet.members:
            logged_in = visit(member, "check", users)
            assert logged_in and not logged_in & logged_out

    first, second, third = fleet.members
    assert visit(first, "login", users) == set(users)
    fleet.relays[0].cut_from(first)
    logged_out = visit(first, "logout", users[:20])
    assert logged_out
    assert_only_others_are_logged_in()
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    logged_out |= visit(second, "logout", users[:25])
    assert logged_out == set(users[:25])
    third.restart()
    fleet.relays[0].mend()
    fleet.wait_for("b0", "up")
    assert_only_others_are_logged_in()
    fleet.relays[1].cut()
    fleet.wait_for("b1", "down")
    assert_only_others_are_logged_in()
