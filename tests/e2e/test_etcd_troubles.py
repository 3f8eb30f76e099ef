"""A member names what is wrong with its etcd, and serves on meanwhile."""

import base64
import json
import os
import shutil
from pathlib import Path

import pytest
from harness.fleet import Fleet
from harness.pool import NEW, OLD
from harness.servers import EtcdByFile, named
from harness.wire import wait_until


def with_logins(lab, authority=None):
    """The user `app` has no rights."""
    etcd = lab.etcd(authority, "--bcrypt-cost", "4")
    for name in ["root", "app"]:
        etcd.post("auth/user/add", name=name, password="secret")
    etcd.post("auth/user/grant", user="root", role="root")
    assert "error" not in etcd.post("auth/enable")
    return {"etcd": [f"http{'s' * bool(authority)}://{etcd.address}"]}


def login(lab, user):
    return {"auth_file": lab.file("login", f"{user}:secret")}


def certificate(lab, **details):
    return {"ca": lab.authority.file, **lab.authority.issue(**details)}


def asking_for_certificates(lab, **details_of_its_own):
    own = lab.authority.issue(**details_of_its_own)
    security = {"cert-file": own["cert"], "key-file": own["key"], "client-cert-auth": True,
                "trusted-ca-file": lab.authority.file}
    etcd = EtcdByFile(lab.folder, "https", **{"enable-grpc-gateway": True, "client-transport-security": security})
    return {"etcd": [lab.keep(etcd).url]}


NO_GATEWAY = {"enable-grpc-gateway": False}  # the default of etcd 3.4, with --config-file
MISTAKES = {
    "set fleet.auth_file": with_logins,
    "may not read and write": lambda lab: with_logins(lab) | login(lab, "app"),
    "refuses the user or password": lambda lab: with_logins(lab) | login(lab, "nobody"),
    "common name": lambda lab: with_logins(lab, lab.authority) | certificate(lab, subject="/CN=app"),
    "(CN)": lambda lab: with_logins(lab, lab.authority) | certificate(lab, subject="/CN=app") | login(lab, "root"),
    "enable-grpc-gateway": lambda lab: {"etcd": [lab.keep(EtcdByFile(lab.folder, **NO_GATEWAY)).url]},
    "client port": lambda lab: {"etcd": [f"http://127.0.0.1:{lab.shared_etcd().peer_port}"]},
    "etcd's own certificate": lambda lab: asking_for_certificates(lab, usage="serverAuth") | certificate(lab),
    "lacks clientAuth": lambda lab: asking_for_certificates(lab) | certificate(lab, usage="serverAuth"),
    "write https://": lambda lab: {"etcd": [f"http://{lab.etcd(lab.authority).address}"]},
    "write http://": lambda lab: {"etcd": [f"https://{lab.shared_etcd().address}"]},
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_in_the_setup_is_named(lab, words):
    proxy = lab.proxy(lab.servers(1), fleet=MISTAKES[words](lab))
    wait_until(lambda: words in (proxy.fleet()["trouble"] or ""))
    assert proxy.http("/readyz")[0] == 200 and lab.connect(proxy).set("k", NEW) == b"STORED\r\n"
    assert not proxy.stats()["fleet_has_lease"] and "secret" not in proxy.log()


def test_a_full_etcd_is_named_once_and_stops_no_failover(lab):
    etcd = lab.etcd(None, "--quota-backend-bytes", "1000000")
    fleet = Fleet(lab, members=1, servers=2, etcd=etcd, lease="2s")
    member, = fleet.members
    wait_until(lambda: "code" in etcd.call("put", key=b"filler", value=os.urandom(100_000)), "etcd to be full")
    fleet.relays[0].cut()
    member.wait_for("b0", "down")
    wait_until(lambda: "NOSPACE" in member.log())
    assert member.stats()["fleet_is_refused"] and "alarm disarm" in member.fleet()["trouble"]
    status, text = member.http("/pools/default/backends/b0/drain", "POST")
    assert status == 503 and "NOSPACE" in text
    assert lab.connect(member).set(member.keys_of("b0", 1)[0], NEW) == b"STORED\r\n"
    fleet.relays[1].wait_for_probes(30)
    assert member.log().count("NOSPACE") == 1 and member.http("/readyz")[0] == 200

    etcd.post("kv/compaction", revision=etcd.call("deleterange", key=b"filler")["header"]["revision"], physical=True)
    etcd.post("maintenance/defragment")
    etcd.post("maintenance/alarm", action="DEACTIVATE", **etcd.post("maintenance/alarm")["alarms"][0])
    wait_until(lambda: member.fleet()["trouble"] is None and not member.stats()["fleet_is_refused"])
    member.drain("b0")


def test_an_etcd_that_is_restored_from_before_a_scale_up_brings_back_no_old_value(lab):
    fleet = Fleet(lab, members=2, servers=2, etcd=lab.etcd(), lease="2s", warm_up="0s")
    etcd, keys, backup = fleet.etcd, [f"key:{i}" for i in range(100)], lab.folder / "backup"
    lab.connect(fleet.members[0]).set_all(dict.fromkeys(keys, OLD))
    older = fleet.stored_view()
    etcd.freeze()
    shutil.copytree(etcd.folder, backup)
    etcd.thaw()
    backends = named([*fleet.relays, *lab.servers(2)])
    fleet.roll_out(backends=backends[:3])
    fleet.wait_for("b2", "up")
    lab.connect(fleet.members[0]).set_all(dict.fromkeys(keys, NEW))
    etcd.kill()
    etcd.folder = backup
    etcd.start()
    wait_until(lambda: fleet.stored_view() != older, "the members to put their view back")
    for member in fleet.members:
        assert lab.connect(member).get_all(keys) == dict.fromkeys(keys, NEW)
    fleet.roll_out(backends=backends)
    fleet.wait_for("b3", "up")
    assert OLD not in lab.connect(fleet.members[1]).get_all(keys).values()


def watches_through(way):
    """Gives a list that grows with each watch that begins."""
    watches = []
    way.holds = lambda data: watches.extend([data] * (b"/watch" in data))
    return watches


def test_a_member_whose_watch_has_fallen_silent_follows_all_the_same_and_watches_anew(lab):
    fleet = Fleet(lab, members=2, servers=2, lease="2s")
    (first, deaf), way = fleet.members, fleet.ways_to_store[1]
    watches = watches_through(way)
    way.holds_reply = lambda data: b'"events"' in data and not watches
    wait_until(lambda: fleet.store_view(fleet.stored_view()) or way.held.is_set())
    fleet.relays[0].cut()
    fleet.wait_for("b0", "down")
    first.drain("b0")
    first.drain("b0", "undrain")
    wait_until(lambda: watches and deaf.fleet()["view"] == first.fleet()["view"] > 2)


def test_a_quiet_watch_is_not_taken_for_a_silent_one(lab):
    fleet = Fleet(lab, members=1, servers=1, lease="1s")
    (way,), requests = fleet.ways_to_store, []
    way.holds = requests.append
    wait_until(lambda: sum(b"/kv/range" in each for each in requests) >= 3, "a few checks")
    assert not any(b"/watch" in each for each in requests)


def test_the_records_of_format_1_open_whole(lab):
    """Their fleet had added c to a and b, and drained b. Its servers' sockets were in its working folder."""
    fleet = lab.fleet_settings()
    root = f"ketamux/{fleet['name']}/".encode()
    for key, value in json.loads((Path(__file__).parent.parent / "data/etcd-1.json").read_text()).items():
        lab.shared_etcd().call("put", key=root + key.encode(), value=base64.b64decode(value))
    for name in "abc":
        lab.memcached(path=str(lab.folder / name))
    backends = [{"name": name, "address": f"/proc/self/cwd/{name}"} for name in "abc"]
    expected = {"a": "up", "b": "drained", "c": "up"}
    # The second has a file from before c, and reads only what the first has stored.
    for listed in [backends, backends[:2]]:
        member = lab.proxy([], backends=listed, fleet=fleet, wrapper=["env", "-C", lab.folder])
        wait_until(lambda: {name: each["state"] for name, each in member.backends().items()} == expected, "the layout")
        assert member.stats()["fleet_file_is_behind"] == (listed != backends)
        wait_until(lambda: lab.shared_etcd().contents(root + b"view"), "a view of format 2")
        lab.shared_etcd().call("deleterange", key=root + b"agreed/view")
    member.drain("b", "undrain")
    member.wait_for("b", "up")
