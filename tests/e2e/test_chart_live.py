"""The chart, installed by helm on a real API server with the real controllers. harness/node.py runs its pods."""

import base64
import json
import secrets
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from bench.api_server import Refusal
from harness.chart import CHART, IMAGE, example, helm, sidecar_example
from harness.node import Node
from harness.wire import PATIENCE, Connection

pytestmark = pytest.mark.slow

ITEMS = {f"idle:{number}": f"{number:0200}".encode() for number in range(2000)}


class Tier:
    """The release `cache`, in a namespace at the `restricted` level of pod security. Only its waits are shortened."""

    def __init__(self, api, lab, dns, **values):
        self.api, self.space = api, f"tier-{secrets.token_hex(4)}"
        self.core, self.apps = f"/api/v1/namespaces/{self.space}", f"/apis/apps/v1/namespaces/{self.space}"
        api.call("POST", "/api/v1/namespaces", {"metadata": {
            "name": self.space, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
        self.node = lab.keep(Node(api, self.space, dns, lab.folder,
                                  {"ketamux": lab.binary, "memcached": lab.memcached_program}))
        self.values = [IMAGE, {"config": {"dns": dns.settings("500ms"), "warm_up": "2s", "shutdown_delay": "1s"}}]
        self.upgrade(**values)

    def helm(self, *words, values=()):
        result = helm(*words, f"--kubeconfig={self.api.kubeconfig()}", f"--namespace={self.space}", values=values)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def upgrade(self, **values):
        self.values.append(values)
        self.helm("upgrade", "--install", "cache", CHART, values=self.values)
        self.wait_for_rollout()

    def wait_until(self, condition, what):
        deadline = time.monotonic() + 10 * PATIENCE
        while not condition():
            pods = self.node.pods("proxy") + self.node.pods("memcached")
            assert time.monotonic() < deadline, f"gave up waiting for {what}\n" + "\n".join(
                f"{pod.name}: {each.log()[-1500:]}" for pod in pods for each in pod.containers.values())
            time.sleep(0.2)

    def is_rolled_out(self, workload):
        found = self.api.call("GET", f"{self.apps}/{workload}")
        status, counts = found["status"], ["replicas", "readyReplicas", "updatedReplicas"]
        return status.get("observedGeneration") == found["metadata"]["generation"] and {
            status.get(each) for each in counts} == {found["spec"]["replicas"]}

    def wait_for_rollout(self):
        def is_done():
            if not all(map(self.is_rolled_out, ["deployments/cache", "statefulsets/cache-memcached"])):
                return False
            pods = self.api.call("GET", self.core + "/pods")["items"]
            return not any("deletionTimestamp" in pod["metadata"] for pod in pods)
        self.wait_until(is_done, "the rollout")

    def change_memcached(self, spec):
        """As `kubectl scale` and `kubectl rollout restart` do."""
        self.api.call("PATCH", f"{self.apps}/statefulsets/cache-memcached", {"spec": spec})
        self.wait_for_rollout()

    def restart_memcached(self):
        before = set(self.node.pods("memcached"))
        self.change_memcached({"template": {"metadata": {"annotations": {"restartedAt": secrets.token_hex(4)}}}})
        assert before.isdisjoint(self.node.pods("memcached"))

    def token(self):
        return base64.b64decode(self.api.call("GET", f"{self.core}/secrets/cache-admin")["data"]["token"]).decode()

    def http(self, path, token="", method="GET", pod=None):
        request = urllib.request.Request(f"http://{(pod or self.node.pods('proxy')[0]).address}:11280{path}",
                                         headers={"Authorization": f"Bearer {token}"} if token else {}, method=method)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def pool(self, pod=None):
        return json.loads(self.http("/stats", pod=pod)[1])["pools"]["default"]

    def wait_for_backends(self, count):
        def is_settled(pool):
            states = [each["state"] for each in pool["backends"].values()]
            return states == ["up"] * count and pool["has_all_copies"] and not pool["warm_up_seconds_left"]
        self.wait_until(lambda: all(is_settled(self.pool(pod)) for pod in self.node.pods("proxy")), "the ring")

    def connect(self, index=0):
        return Connection((self.node.pods("proxy")[index].address, 11211))

    def fill(self):
        self.wait_for_backends(len(self.node.pods("memcached")))
        with self.connect() as client:
            client.set_all(ITEMS)

    def lost_items(self):
        with self.connect(-1) as client:
            return len(ITEMS.items() - client.get_all(ITEMS).items())

    def copies(self):
        """Of the idle items, counted at the servers, so that no read through a proxy mends any."""
        count = 0
        for pod in self.node.pods("memcached"):
            with Connection((pod.address, 11211)) as server:
                count += len(server.get_all(ITEMS))
        return count

    @contextmanager
    def under_traffic(self, most_failures=0):
        """One proxy must show at once what another has stored."""
        is_done = threading.Event()

        def write_and_read():
            with self.connect(0) as writer, self.connect(1) as reader:
                turn = failures = 0
                while not is_done.wait(0.02):
                    key, value, turn = f"busy:{turn % 50}", str(turn).encode(), turn + 1
                    if (reply := writer.set(key, value)) == b"STORED\r\n":
                        assert reader.get(key) == value
                    else:
                        failures += 1
                        assert failures <= most_failures, reply
            return turn

        with ThreadPoolExecutor(1) as threads:
            traffic = threads.submit(write_and_read)
            try:
                yield
            finally:
                is_done.set()
            assert traffic.result() > 50

    def close(self):
        helm("uninstall", "cache", f"--kubeconfig={self.api.kubeconfig()}", f"--namespace={self.space}")


@pytest.fixture(scope="module")
def api(cluster):
    cluster.start_controllers()
    return cluster


@pytest.fixture
def install(api, lab, dns):
    return lambda **values: lab.stack.enter_context(closing(Tier(api, lab, dns, **values)))


def test_the_default_release_is_a_fleet_with_a_token_and_only_the_rights_that_it_uses(install, api):
    tier = install()
    tier.fill()
    assert tier.lost_items() == 0 and tier.copies() == 2 * len(ITEMS)
    fleet = json.loads(tier.http("/fleet")[1])
    assert fleet["trouble"] is None and [each["state"] for each in fleet["members"]] == ["serving"] * 3
    assert all(each.passes("liveness") and each.passes("startup") and each.starts == 1
               for pod in tier.node.all_pods.values() for each in pod.containers.values())
    token = tier.token()
    assert [tier.http("/reload", each, "POST")[0] for each in ["", "wrong", token]] == [401, 401, 200]

    proxies, servers = tier.node.pods("proxy"), tier.node.pods("memcached")
    tier.upgrade(config={"replicas": 3})
    tier.wait_until(lambda: tier.copies() == 3 * len(ITEMS), "the third copies")
    assert tier.node.pods("proxy") == proxies and tier.token() == token
    tier.upgrade(config={"threads": 2})
    assert set(proxies).isdisjoint(tier.node.pods("proxy")) and tier.node.pods("memcached") == servers
    assert json.loads(tier.http("/fleet")[1])["view"] > fleet["view"] and tier.lost_items() == 0

    role = api.call("GET", f"/apis/rbac.authorization.k8s.io/v1/namespaces/{tier.space}/roles/cache")
    granted = {(verb, rule["resources"][0]) for rule in role["rules"] for verb in rule["verbs"]}
    events = [event for event in api.audit() if event["user"]["username"].endswith(f":{tier.space}:cache")]
    used = {(event["verb"], event["objectRef"]["resource"]) for event in events}
    assert used | {("create", "leases")} == granted  # which the first patch of a Lease needs
    assert 403 not in {event.get("responseStatus", {}).get("code") for event in events}

    tier.helm("uninstall", "cache")
    tier.wait_until(lambda: not tier.node.pods("proxy") + tier.node.pods("memcached"), "the pods to end")
    assert [each["metadata"]["name"] for each in api.call("GET", tier.core + "/configmaps")["items"]] == []


@pytest.mark.parametrize("fleet", [True, False], ids=["fleet", "no fleet"])
def test_scaling_down_and_up_loses_no_item_even_with_one_copy(install, fleet):
    tier = install(fleet=fleet, config={"replicas": 1})
    tier.fill()
    leavers = tier.node.pods("memcached")[1:]
    with tier.under_traffic():
        tier.change_memcached({"replicas": 1})
        assert all("is drained, and safe to stop" in pod.containers["steward"].log() for pod in leavers)
        assert tier.copies() == len(ITEMS)
        tier.change_memcached({"replicas": 3})
        tier.wait_for_backends(3)
    assert tier.lost_items() == 0


def test_scaling_down_drains_also_with_replicas(install):
    tier = install()
    tier.fill()
    leaver = tier.node.pods("memcached")[-1]
    with tier.under_traffic():
        tier.upgrade(memcached={"count": 2})
    assert tier.copies() == 2 * len(ITEMS) and "safe to stop" in leaver.containers["steward"].log()


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_rolling_restart_of_memcached_loses_no_idle_item(install, replicas):
    tier = install(config={"replicas": replicas})
    tier.fill()
    before = tier.node.pods("memcached")
    # With no drain, a write can be under way at each server as it stops.
    with tier.under_traffic(most_failures=len(before) if replicas > 1 else 0):
        tier.restart_memcached()
    assert {"safe to stop" in pod.containers["steward"].log() for pod in before} == {replicas == 1}
    assert tier.copies() >= replicas * len(ITEMS)
    tier.wait_for_backends(3)
    assert tier.lost_items() == 0


def test_a_pod_that_was_lost_is_ready_only_when_it_has_its_copies_and_none_is_evicted_meanwhile(install, api):
    tier = install(memcached={"count": 2}, config={"move_rate": "48KiB"})
    tier.fill()
    survivor, lost = tier.node.pods("memcached")
    lost.is_lost = True
    tier.wait_until(lambda: set(tier.node.pods("memcached")) - {survivor, lost}, "its successor")
    budget = f"/apis/policy/v1/namespaces/{tier.space}/poddisruptionbudgets/cache-memcached"
    tier.wait_until(lambda: api.call("GET", budget)["status"]["disruptionsAllowed"] == 0, "the budget")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": survivor.name}}
    with pytest.raises(Refusal, match="disruption budget"):
        api.call("POST", survivor.path + "/eviction", eviction)
    tier.wait_for_rollout()
    assert tier.copies() == 2 * len(ITEMS)


def test_a_full_cache_holds_up_no_restart(install):
    tier = install(memcached={"count": 2, "memoryMiB": 8}, config={"replicas": 1})
    tier.wait_for_backends(2)
    with tier.connect() as client:
        client.set_all({f"key:{number}": "x" * 10000 for number in range(3000)})
    last = tier.node.pods("memcached")[-1]
    tier.restart_memcached()
    assert "stops without having given all of its items away" in last.containers["steward"].log()
    tier.wait_for_backends(2)


def test_with_replicas_a_restart_needs_no_room_for_a_drain(install):
    """The servers are 70% full."""
    tier = install(memcached={"memoryMiB": 256})
    tier.wait_for_backends(3)
    items = {f"key:{number}": b"x" * 10000 for number in range(24000)}
    with tier.connect() as client:
        client.set_all(items)
        tier.restart_memcached()
        tier.wait_for_backends(3)
        assert sum(client.get(key) != value for key, value in items.items()) == 0


def test_an_upgrade_of_the_image_restarts_both_kinds_at_once_and_loses_no_item(install):
    tier = install(config={"replicas": 1})
    tier.fill()
    before = set(tier.node.all_pods.values())
    tier.upgrade(image={"tag": "next"})
    assert all(pod.has_ended for pod in before)
    tier.wait_for_backends(3)
    assert tier.lost_items() == 0


def test_tls_and_logins_as_in_the_manual_and_a_token_that_is_replaced(install, api, lab):
    tier = install(memcached={"count": 1}, proxy={"count": 1})
    pair = {f"tls.{ending}": Path(lab.authority.local[key]).read_text()
            for key, ending in [("cert", "crt"), ("key", "key")]}
    for name, files in {"cache-tls": pair, "cache-users": {"users": "app:secret"}, "mine": {"token": "first"}}.items():
        api.call("POST", tier.core + "/secrets", {"metadata": {"name": name}, "stringData": files})
    tier.upgrade(**example("memcached:") | {"memcached": {"count": 2}, "adminTokenSecret": "mine"})
    ports = api.call("GET", tier.core + "/services/cache")["spec"]["ports"]
    assert [each["port"] for each in ports] == [11211, 11212]
    context = lab.authority.client_context()
    context.check_hostname = False
    with Connection((tier.node.pods("proxy")[0].address, 11212), context) as client:
        assert client.log_in() == client.set("k", "x") == b"STORED\r\n"
    api.call("PATCH", tier.core + "/secrets/mine", {"stringData": {"token": "second"}})
    tier.wait_until(lambda: tier.http("/audit", "second")[0] == 200, "the new token")
    leaver = tier.node.pods("memcached")[-1]
    tier.change_memcached({"replicas": 1})
    assert "is drained, and safe to stop" in leaver.containers["steward"].log()


def test_the_sidecar_of_the_manual_shares_the_cache_with_the_tier(install, api):
    tier = install(config={"replicas": 1})
    # The pods have no loopback of their own here.
    tier.upgrade(sidecar={"namespaces": [tier.space], "config": {"listen": "0.0.0.0:11211"}})
    tier.fill()
    deployment = sidecar_example()
    template = deployment["spec"]["template"]
    template["metadata"]["labels"]["app.kubernetes.io/component"] = "application"
    template["spec"]["containers"][0] |= {"command": ["sleep", "infinity"],
                                          "securityContext": template["spec"]["initContainers"][0]["securityContext"]}
    api.call("POST", tier.apps + "/deployments?fieldValidation=Strict", deployment)
    tier.wait_until(lambda: tier.is_rolled_out("deployments/application"), "the application")
    tier.change_memcached({"replicas": 2})
    tier.wait_for_backends(2)
    for pod in tier.node.pods("application"):
        assert pod.containers["ketamux"].passes("liveness")
        with Connection((pod.address, 11211)) as client:
            assert client.get_all(ITEMS) == ITEMS
