"""A fleet of proxies on real etcd."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.fleet import Fleet, SharedLoad
from harness.pool import NEW, OLD
from harness.servers import free_port, named
from harness.wire import PATIENCE, wait_until

SHAPES = pytest.mark.parametrize("mode", [{"warm_up": "0s"}, {}, {"replicas": 2, "threads": 2}],
                                 ids=["plain", "warm-up", "replicas"])
CUT_OFF = b"SERVER_ERROR proxy is cut off from its fleet\r\n"


def members_at(proxy):
    return {member["name"]: member for member in proxy.fleet()["members"]}


def is_ready(proxy):
    return proxy.http("/readyz")[0] == 200


@pytest.mark.parametrize("mode", [{}, {"replicas": 2, "threads": 2}], ids=["warm-up", "replicas"])
def test_planned_changes_fail_no_request_and_lose_no_lock_or_increment(lab, mode):
    fleet = Fleet(lab, warm_up="1h", read_errors="error", **mode)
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
def test_no_read_is_stale_through_failures_of_servers_and_members(lab, mode):
    fleet = Fleet(lab, lease="1s", timeout="200ms", **mode)
    with SharedLoad(fleet.members, patience=0.3) as load:
        fleet.relays[1].cut_from(fleet.members[2])
        load.go_on()
        fleet.relays[1].mend()
        fleet.relays[0].cut()
        fleet.wait_for("b0", "down")
        load.go_on()
        leader = fleet.leader()
        others = [member for member in fleet.members if member is not leader]
        leader.freeze()
        fleet.relays[0].mend()
        fleet.wait_for("b0", "up", others)
        load.go_on(10)
        leader.thaw()
        wait_until(lambda: is_ready(leader))
        load.go_on()
        fleet.servers[2].freeze()
        fleet.wait_for("b2", "down")
        others[0].kill()
        others[0].start()
        load.go_on()
        fleet.servers[2].thaw()
        fleet.wait_for("b2", "up")


def test_a_server_that_returns_keeps_the_keys_that_no_member_changed(lab):
    fleet = Fleet(lab, warm_up="0s")
    keys = fleet.members[0].keys_of("b0", 40)
    lab.connect(fleet.members[0]).set_all(dict.fromkeys(keys, OLD))
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    for key, member in zip(keys, fleet.members):
        assert lab.connect(member).set(key, NEW) == b"STORED\r\n"
    fleet.relays[0].mend()
    fleet.wait_for("b0", "up")
    for member in fleet.members:
        assert lab.connect(member).get_all(keys) == dict.fromkeys(keys[3:], OLD)


@pytest.mark.parametrize("ending", ["kill", "close"])
def test_a_server_returns_as_if_empty_when_a_journal_for_it_is_lost(lab, ending):
    fleet = Fleet(lab, lease="1s", warm_up="0s")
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


def test_one_member_that_cannot_reach_a_server_fails_its_keys_and_moves_nothing(lab):
    fleet = Fleet(lab, lease="1s", replicas=2)
    unlucky = fleet.leader()
    other = next(member for member in fleet.members if member is not unlucky)
    key, name = other.keys_of("b0", 1)[0], unlucky.config["fleet"]["member"]
    lab.connect(other).set(key, OLD)
    fleet.relays[0].cut_from(unlucky)
    wait_until(lambda: members_at(other)[name]["unreachable"] == ["b0"])
    assert lab.connect(unlucky).set(key, NEW, "add").startswith(b"SERVER_ERROR")
    assert lab.connect(unlucky).get(key) == OLD
    assert lab.connect(unlucky).ask(f"delete {key}").startswith(b"SERVER_ERROR")
    wait_until(lambda: other.fleet()["leader"] not in (name, None), "the leader to make way")
    assert all(member.backends()["b0"]["ejections"] == 0 for member in fleet.members)
    assert unlucky.log().count("this member cannot reach backend b0") == 1 and "cannot reach" not in other.log()
    fleet.relays[0].mend()
    wait_until(lambda: "this member reaches backend b0" in unlucky.log())


def test_a_layout_is_taken_only_when_most_ask_for_it(lab):
    fleet = Fleet(lab, lease="1s")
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
    wait_until(lambda: "b3" in third.backends())
    assert third.stats()["fleet_file_is_behind"] and "added backend b3" in third.log()
    key = first.keys_of("b3", 1)[0]
    lab.connect(third).set(key, NEW)
    assert lab.connect(first).get(key) == NEW


def test_a_proxy_with_none_of_the_fleets_servers_refuses_to_join(lab):
    fleet = Fleet(lab, members=1, servers=1, lease="1s")
    (member,), own = fleet.members, lab.servers(1)
    lab.connect(member).set("k", OLD)
    strangers = [lab.proxy(own, fleet=fleet.shared | {"member": name}) for name in ["s0", "s1"]]
    for stranger in strangers:
        assert "fleet.name" in stranger.fleet()["trouble"] and "fleet.name" in stranger.log()
        assert not is_ready(stranger) and lab.connect(stranger).get("k") is None
    wait_until(lambda: list(members_at(member)) == ["m0"])
    assert lab.connect(member).get("k") == OLD and not member.stats()["fleet_file_is_behind"]


@pytest.mark.parametrize("way", ["reload", "restart", "take_over"])
def test_a_fleet_can_replace_all_of_its_servers(lab, way):
    fleet = Fleet(lab, members=2, servers=1, lease="1s")
    lab.connect(fleet.members[0]).set("k", OLD)
    backends = [lab.memcached().address]
    for member in fleet.members:
        getattr(member, way)(backends=backends)
    wait_until(lambda: all(list(member.backends()) == backends for member in fleet.members), "the layout")
    assert lab.connect(fleet.members[1]).get("k") == OLD


def test_with_etcd_down_traffic_keeps_its_hits_and_a_member_can_restart(lab):
    fleet = Fleet(lab, etcd=lab.etcd(), lease="1s", read_errors="error")
    first, second, _ = fleet.members
    with SharedLoad(fleet.members[1:]) as load:
        wait_until(lambda: all(server.stat("curr_items") and has_mark(lab, server) for server in fleet.servers))
        fleet.etcd.kill()
        wait_until(lambda: not any(member.stats()["fleet_has_lease"] for member in fleet.members))
        assert lab.connect(second).ask("flush_all") == CUT_OFF
        assert second.http("/pools/default/backends/b0/drain", "POST")[0] == 503
        first.restart()
        load.proxies.append(first)
        renewals = second.log().count("\n")
        fleet.relays[0].wait_for_probes(3 * 60)  # for two leases
        assert "etcd at" in second.fleet()["trouble"] and second.log().count("\n") == renewals
        fleet.etcd.start()
        wait_until(lambda: all(member.stats()["fleet_has_lease"] for member in fleet.members))
        wait_until(lambda: second.http("/pools/default/backends/b0/drain", "POST")[0] == 200)
    load.assert_flawless()


def has_mark(lab, server):
    with server.connect() as direct:
        direct.send("lru_crawler metadump hash\r\n")
        return any(b"ketamux%3Aera" in line for line in iter(direct.line, b"END\r\n"))


def test_a_member_that_alone_is_cut_off_from_etcd_stops_serving_and_joins_again(lab):
    fleet = Fleet(lab, lease="1s", warm_up="0s")
    first, _, last = fleet.members
    key, client = first.keys_of("b0", 1)[0], lab.connect(last)
    client.set(key, OLD)
    fleet.ways_to_etcd[2].cut()
    status, text = first.http("/pools/default/backends/b0/drain", "POST")
    assert status == 503 and "/fleet" in text and first.fleet()["waiting_for"] == ["m2"]
    first.wait_for("b0", "drained")
    assert lab.connect(first).set(key, NEW) == b"STORED\r\n"
    assert client.get(key) is None and client.set(key, OLD) == CUT_OFF and not is_ready(last)
    fleet.ways_to_etcd[2].mend()
    wait_until(lambda: is_ready(last))
    assert client.get(key) == NEW


def test_a_fleet_goes_on_when_etcd_has_lost_its_keys(lab):
    fleet = Fleet(lab, members=2, etcd=lab.etcd(), lease="1s")
    with SharedLoad(fleet.members):
        fleet.members[0].drain("b1")
        fleet.etcd.kill()
        shutil.rmtree(fleet.etcd.folder)
        fleet.etcd.start()
        fleet.relays[0].cut()
        fleet.wait_for("b0", "down")
        fleet.wait_for("b1", "up")


def test_a_member_that_starts_without_etcd_says_so_and_serves_once_it_is_there(lab):
    etcd = lab.etcd()
    etcd.kill()
    dead = f"127.0.0.1:{free_port()}"
    proxy = lab.proxy(lab.servers(1), fleet={"etcd": [dead, f"HTTP://localhost:{etcd.port}/"]})
    assert not is_ready(proxy) and lab.connect(proxy).set("k", NEW) == CUT_OFF
    assert "serves nothing until it reaches the fleet; etcd at" in proxy.log()
    etcd.start()
    wait_until(lambda: is_ready(proxy))
    assert proxy.fleet()["leader"].endswith(f":{proxy.admin_port}")


def test_all_that_is_stored_has_a_format_and_a_newer_view_is_not_misread(lab):
    fleet = Fleet(lab, members=1)
    member, root = fleet.members[0], f"ketamux/{fleet.shared['name']}/".encode()
    member.drain("b0")
    contents = fleet.etcd.contents(root)
    assert {tuple(value.split(b" ")[:3:2]) for value in contents.values()} == {(b"ketamux", b"1")}
    newer = contents[root + b"agreed/view"].replace(b"view 1", b"view 2", 1)
    fleet.etcd.call("put", key=root + b"agreed/view", value=newer)
    wait_until(lambda: "a newer release wrote it, in format 2" in member.log())
    assert not is_ready(member)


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
