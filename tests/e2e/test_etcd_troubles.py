"""A member names what is wrong with its etcd, and goes on when that is mended."""

import os

import pytest
from harness.fleet import Fleet
from harness.servers import EtcdByFile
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


MISTAKES = {
    "set fleet.auth_file": with_logins,
    "may not read and write": lambda lab: with_logins(lab) | login(lab, "app"),
    "refuses the user or password": lambda lab: with_logins(lab) | login(lab, "nobody"),
    "common name": lambda lab: with_logins(lab, lab.authority) | certificate(lab, subject="/CN=app"),
    "(CN)": lambda lab: with_logins(lab, lab.authority) | certificate(lab, subject="/CN=app") | login(lab, "root"),
    "enable-grpc-gateway": lambda lab: {"etcd": [lab.keep(EtcdByFile(lab.folder)).url]},
    "client port": lambda lab: {"etcd": [f"http://127.0.0.1:{lab.shared_etcd().peer_port}"]},
    "etcd's own certificate": lambda lab: asking_for_certificates(lab, usage="serverAuth") | certificate(lab),
    "lacks clientAuth": lambda lab: asking_for_certificates(lab) | certificate(lab, usage="serverAuth"),
    "write https://": lambda lab: {"etcd": [f"http://{lab.etcd(lab.authority).address}"]},
    "write http://": lambda lab: {"etcd": [f"https://{lab.shared_etcd().address}"]},
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_in_the_setup_is_named(lab, words):
    proxy = lab.proxy(lab.servers(1), fleet=MISTAKES[words](lab))
    wait_until(lambda: words in proxy.fleet()["trouble"])
    assert proxy.http("/readyz")[0] == 503 and "secret" not in proxy.log()


def test_a_full_etcd_is_named_once_and_the_ring_moves_when_it_has_room_again(lab):
    etcd = lab.etcd(None, "--quota-backend-bytes", "1000000")
    fleet = Fleet(lab, members=1, servers=2, etcd=etcd, lease="2s")
    member, = fleet.members
    wait_until(lambda: "error" in etcd.call("put", key=b"filler", value=os.urandom(100_000)), "etcd to be full")
    fleet.relays[0].cut()
    wait_until(lambda: "NOSPACE" in member.log())
    assert member.stats()["fleet_is_refused"] and "alarm disarm" in member.fleet()["trouble"]
    fleet.relays[1].wait_for_probes(30)
    assert member.log().count("NOSPACE") == 1

    etcd.post("kv/compaction", revision=etcd.call("deleterange", key=b"filler")["header"]["revision"], physical=True)
    etcd.post("maintenance/defragment")
    etcd.post("maintenance/alarm", action="DEACTIVATE", **etcd.post("maintenance/alarm")["alarms"][0])
    member.wait_for("b0", "down")
    wait_until(lambda: member.fleet()["trouble"] is None and not member.stats()["fleet_is_refused"])


@pytest.mark.parametrize("watched", ["said", "agreed"])
def test_a_failover_follows_though_a_watch_of_the_leader_has_fallen_silent(lab, watched):
    fleet = Fleet(lab, members=1, servers=2, lease="2s")
    (member,), (way,) = fleet.members, fleet.ways_to_etcd
    way.holds_reply = lambda data: b'"value":"bGFzdA=="' in data and b'"events"' in data  # "last", in base64
    fleet.etcd.call("put", key=f"ketamux/{fleet.shared['name']}/{watched}/other".encode(), value=b"last")
    wait_until(way.held.is_set)
    fleet.relays[0].cut()
    member.wait_for("b0", "down")


def test_a_quiet_watch_is_not_taken_for_a_silent_one(lab):
    fleet = Fleet(lab, members=1, servers=1, lease="2s")
    (way,), checks, watches = fleet.ways_to_etcd, [], []
    way.holds = lambda data: checks.extend([1] * (b"sort_target" in data)) or watches.extend([1] * (b"/watch" in data))
    wait_until(lambda: fleet.etcd.call("put", key=b"elsewhere", value=b"x") and len(checks) >= 6, "a few checks")
    assert watches == []
