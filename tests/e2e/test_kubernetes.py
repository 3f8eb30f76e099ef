"""Faults of the API of Kubernetes: scripted, and in `make test-kubernetes` those that a real one shows on demand."""

import re
import time
from datetime import datetime
from pathlib import Path

import pytest
from bench.api_server import PATHS
from harness.fleet import Fleet
from harness.pool import NEW
from harness.scripted_api import ScriptedApi, failure
from harness.servers import named
from harness.wire import wait_until

DRAIN = "/pools/default/backends/b0/drain"


@pytest.fixture
def api(lab):
    return lab.keep(ScriptedApi(lab))


def fleet_on(lab, api, members=1, lease="2s"):
    fleet = Fleet(lab, members=members, servers=2, cluster=api, lease=lease, health={"interval": "200ms"})
    wait_until(lambda: len(api.watches) == members, "the watches")
    return fleet


def refusing(verb, status, message, headers=()):
    return lambda request: request.verb.startswith(verb) and (status, failure(status, message), headers)


def wait_for_trouble(member, *words):
    wait_until(lambda: all(each in (member.fleet()["trouble"] or "") for each in words), f"/fleet to say {words}")


def wait_for_no_trouble(member):
    wait_until(lambda: member.fleet()["trouble"] is None and member.stats()["fleet_has_lease"], "the trouble to end")


def assert_serves(lab, member):
    assert member.http("/readyz")[0] == 200 and lab.connect(member).set("k", NEW) == b"STORED\r\n"


def test_a_pod_finds_the_api_by_its_environment(lab, api):
    settings = api.new_namespace()
    del settings["server"]
    member = lab.proxy(lab.servers(1), fleet={"kubernetes": settings, "name": "Not_A.Label"},
                       wrapper=["env", "KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={api.port}"])
    wait_for_no_trouble(member)
    (name,), (lease,) = api.objects["configmaps"], api.objects["leases"].values()
    assert re.fullmatch("ketamux-[0-9a-f]{16}", name) and lease["spec"]["leaseDurationSeconds"] == 15


@pytest.mark.parametrize("last_events", [[], [{"type": "ERROR", "object": failure(410, "too old resource version")}]],
                         ids=["timeout", "410"])
def test_a_watch_that_ends_is_begun_again_and_is_no_trouble(lab, api, last_events):
    first, second = fleet_on(lab, api, members=2, lease="5s").members
    api.end_watches(*last_events)
    first.drain("b0")
    wait_until(lambda: len(api.watches) == 2 and second.fleet()["view"] == 2)
    assert api.count("watch configmaps") == 4 and "no fleet" not in first.log() + second.log()


def test_a_watch_that_is_refused_as_gone_is_no_trouble(lab, api):
    member, = fleet_on(lab, api).members
    api.refuses = refusing("watch", 410, "too old resource version")
    api.end_watches()
    wait_until(lambda: api.count("watch configmaps") >= 3)
    assert member.fleet()["trouble"] is None and not member.stats()["fleet_is_refused"]


def test_a_member_whose_watch_has_fallen_silent_follows_all_the_same_and_watches_anew(lab, api):
    first, second = fleet_on(lab, api, members=2).members
    api.silence_watches()
    first.drain("b0")
    wait_until(lambda: second.fleet()["view"] == 2 and api.watches)


def test_a_change_that_meets_a_conflict_is_made_again_on_the_newer_view(lab, api):
    fleet = Fleet(lab, members=2, cluster=api, health={"interval": "200ms"})
    first, second = fleet.members

    def let_the_other_write_first(request):
        if request.verb == "update configmaps":
            api.refuses = lambda request: None
            second.drain("b1")

    api.refuses = let_the_other_write_first
    first.drain("b0")
    assert api.count("update configmaps") == 3
    wait_until(lambda: first.fleet()["view"] == second.fleet()["view"] == 3)
    for name in ["b0", "b1"]:
        fleet.wait_for(name, "drained")


@pytest.mark.parametrize("verb, status", [("patch", 429), ("watch", 429), ("patch", 503)])
def test_a_member_asks_for_nothing_until_retry_after_has_passed(lab, api, verb, status):
    member, = fleet_on(lab, api).members
    refused = []

    def refuse_once(request):
        if request.verb.startswith(verb) and not refused:
            refused.append(request.time)
            return status, "Please try again later.\n", {"Retry-After": 2}

    api.refuses = refuse_once
    api.end_watches()
    wait_until(lambda: "asked for fewer requests" in member.log() or member.stats()["fleet_is_refused"])
    assert_serves(lab, member)
    wait_until(lambda: api.requests[-1].time > refused[0] + 2)
    # One request of each of its three tasks may have been under way.
    assert sum(refused[0] < request.time < refused[0] + 2 for request in api.requests) <= 2
    wait_for_no_trouble(member)


@pytest.mark.parametrize("verb, status, message, words", [
    ("", 401, "Unauthorized", "fleet.kubernetes.token_file"),
    ("patch", 403, 'cannot patch resource "leases"', "Role"),
    ("watch", 403, 'cannot watch resource "configmaps"', "Role"),
    ("create", 404, 'namespaces "cache" not found', "fleet.kubernetes.namespace"),
    ("", 500, "etcdserver: request timed out", "the Kubernetes API at")])
def test_a_refusal_is_named_and_the_member_serves_meanwhile(lab, api, verb, status, message, words):
    api.refuses = refusing(verb, status, message)
    member = lab.proxy(lab.servers(1), fleet={"kubernetes": api.new_namespace(), "lease": "2s"})
    wait_for_trouble(member, words, message)
    assert_serves(lab, member)
    api.refuses = lambda request: None
    wait_for_no_trouble(member)


@pytest.mark.parametrize("body", ["<html>", "[]", '{"metadata": 1}', '{"binaryData": 1}'])
def test_a_server_that_is_not_the_api_is_named(lab, api, body):
    api.refuses = lambda request: (200, body)
    member = lab.proxy(lab.servers(1), fleet={"kubernetes": api.new_namespace()})
    wait_for_trouble(member, "is not that of the Kubernetes API")
    assert_serves(lab, member)


def test_a_new_token_is_used_at_once_and_the_last_one_while_its_file_is_gone(lab, api):
    member, = fleet_on(lab, api).members
    Path(lab.file("next", "second\n")).replace(api.token_file)
    wait_until(lambda: api.requests[-1].token == "second")
    Path(api.token_file).unlink()
    member.drain("b0")
    assert api.requests[-1].token == "second" and "no fleet" not in member.log() and "second" not in member.log()


def test_a_view_that_is_too_large_is_named_and_the_layout_stays(lab, api):
    fleet = fleet_on(lab, api)
    member, = fleet.members
    api.refuses = refusing("update", 422, 'ConfigMap "ketamux-ketamux" is invalid: []: Too long')
    member.edit(backends=named([*fleet.relays, lab.memcached()]))
    assert member.http("/reload", "POST")[0] == 200
    wait_for_trouble(member, "1 MiB")
    status, text = member.http(DRAIN, "POST")
    assert status == 503 and "1 MiB" in text and "b2" not in member.backends()
    assert_serves(lab, member)
    api.refuses = lambda request: None
    wait_until(lambda: "b2" in member.backends())


def test_idle_connections_that_the_api_has_closed_are_no_trouble(lab, api):
    api.drops_idle_connections = True
    member, = fleet_on(lab, api).members
    wait_until(lambda: api.count("patch leases") >= 4)
    member.drain("b0")
    assert "no fleet" not in member.log() and api.count("watch configmaps") == 1


def test_leases_go_by_the_clock_of_the_api_and_a_new_member_deletes_old_ones(lab, api):
    api.clock_lead = 3600
    fleet = fleet_on(lab, api)
    lease, = api.objects["leases"].values()
    assert abs(datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp() - time.time() - 3600) < 600
    api.objects["leases"]["old"] = {"metadata": lease["metadata"] | {"name": "old"},
                                    "spec": lease["spec"] | {"renewTime": "2020-01-01T00:00:00.000000Z"}}
    newcomer = fleet.join()
    wait_until(lambda: "old" not in api.objects["leases"])
    wait_until(lambda: [member["name"] for member in newcomer.fleet()["members"]] == ["m0", "m1"])


@pytest.mark.slow
@pytest.mark.parametrize("words", ["fleet.kubernetes.token_file", "Role", "no TLS"])
def test_a_mistake_in_the_setup_of_a_real_cluster_is_named(cluster, lab, words):
    mistake = {"fleet.kubernetes.token_file": {"token_file": lab.file("token", "wrong")},
               "Role": {"namespace": "default"}, "no TLS": {"ca": lab.authority.file}}[words]
    member = lab.proxy(lab.servers(1), fleet={"kubernetes": cluster.new_namespace() | mistake})
    wait_for_trouble(member, words)
    assert_serves(lab, member)


@pytest.mark.slow
def test_a_member_goes_on_with_a_new_token_when_a_real_cluster_has_revoked_the_old(cluster, lab):
    fleet = Fleet(lab, members=1, servers=2, cluster=cluster)
    (member,), settings = fleet.members, fleet.shared["kubernetes"]
    accounts = PATHS["ServiceAccount"].format(settings["namespace"])
    cluster.call("DELETE", accounts + "/ketamux")
    cluster.call("POST", accounts, {"metadata": {"name": "ketamux"}})
    wait_for_trouble(member, "fleet.kubernetes.token_file")
    Path(settings["token_file"]).write_text(cluster.new_token(settings["namespace"]))
    wait_for_no_trouble(member)
    member.drain("b0")


@pytest.mark.slow
def test_one_watch_of_a_real_cluster_lasts_and_brings_the_news(cluster, lab):
    fleet = Fleet(lab, members=1, servers=2, cluster=cluster)
    fleet.shared["lease"] = "5m"  # so it would not read the view again by itself
    watcher, space = fleet.join(), fleet.shared["kubernetes"]["namespace"]

    def count(verb):
        return sum((event["stage"], event["verb"], event["objectRef"]["namespace"]) == ("RequestReceived", verb, space)
                   for event in cluster.audit())

    wait_until(lambda: count("patch") >= 9, "some renewals")
    fleet.members[0].drain("b0")
    wait_until(lambda: watcher.fleet()["view"] == 2)
    assert count("watch") == 2


@pytest.mark.slow
def test_the_role_of_the_manual_has_all_that_a_fleet_uses_and_no_more(cluster, lab):
    fleet = Fleet(lab, members=2, servers=2, cluster=cluster)
    space = fleet.shared["kubernetes"]["namespace"]
    fleet.members[0].drain("b0")
    fleet.members[1].close()
    granted = {(verb, rule["resources"][0]) for rule in cluster.call("GET", PATHS["Role"].format(space))["items"][0]
               ["rules"] for verb in rule["verbs"]}
    used = {(event["verb"], event["objectRef"]["resource"]) for event in cluster.audit()
            if event["objectRef"]["namespace"] == space}
    assert used | {("create", "leases")} == granted  # which the first patch of a Lease needs
    wait_for_no_trouble(fleet.members[0])
    assert len(cluster.call("GET", PATHS["Lease"].format(space))["items"]) == 1
