"""What the chart renders. test_chart_live.py runs it."""

import pytest
import yaml
from harness.chart import CHART, IMAGE, example, helm, rendered, sidecar_example

pytestmark = pytest.mark.slow

WORKLOADS = [("Deployment", "cache"), ("StatefulSet", "cache-memcached")]


def pod_of(objects, workload):
    return objects[workload]["spec"]["template"]


def config_in(objects, name="cache-config"):
    return yaml.safe_load(objects["ConfigMap", name]["data"]["ketamux.yml"])


def test_helm_finds_no_fault():
    result = helm("lint", "--strict", CHART, values=[IMAGE])
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("workload", WORKLOADS)
def test_each_kind_of_pod_has_resources_probes_a_budget_and_is_spread(workload):
    objects = rendered()
    pod = pod_of(objects, workload)
    own = {"matchLabels": pod["metadata"]["labels"]}
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    for container in containers:
        resources = container["resources"]
        assert resources["requests"]["cpu"] and resources["requests"]["memory"] == resources["limits"]["memory"]
    assert {"startupProbe", "readinessProbe", "livenessProbe"} <= {key for each in containers for key in each}
    assert objects["PodDisruptionBudget", workload[1]]["spec"]["selector"] == own
    assert objects["Service", workload[1]]["spec"]["selector"] == own["matchLabels"]
    spread = {each["topologyKey"]: each["labelSelector"] for each in pod["spec"]["topologySpreadConstraints"]}
    assert spread == {"topology.kubernetes.io/zone": own, "kubernetes.io/hostname": own}


def test_only_proxies_and_the_sidecar_of_the_manual_reach_memcached():
    objects = rendered(sidecar={"namespaces": ["shop"]})
    policy = objects["NetworkPolicy", "cache-memcached"]["spec"]
    proxy, memcached = (pod_of(objects, each)["metadata"]["labels"] for each in WORKLOADS)
    tier, sidecar = policy["ingress"][0]["from"]
    application = sidecar_example()["spec"]["template"]["metadata"]["labels"]
    assert policy["podSelector"]["matchLabels"] == memcached and tier == {"podSelector": {"matchLabels": proxy}}
    assert sidecar["podSelector"]["matchLabels"].items() <= application.items()
    assert sidecar["namespaceSelector"]["matchLabels"] == {"kubernetes.io/metadata.name": "shop"}
    assert objects["ConfigMap", "cache-sidecar"]["metadata"]["namespace"] == "shop"
    assert ("NetworkPolicy", "cache-memcached") not in rendered(networkPolicy=False)


def test_with_no_fleet_only_the_steward_has_a_right_in_the_cluster():
    objects = rendered(fleet=False)
    assert {name for kind, name in objects if kind in ("Role", "RoleBinding", "ServiceAccount")} == {"cache-steward"}
    assert "volumeMounts" not in pod_of(objects, WORKLOADS[1])["spec"]["initContainers"][0]
    assert [pod_of(objects, each)["spec"]["automountServiceAccountToken"] for each in WORKLOADS] == [False, False]
    assert "fleet" not in config_in(objects)


def test_the_token_is_random_or_from_a_secret_of_the_user():
    first, second = (rendered()["Secret", "cache-admin"]["data"] for _ in range(2))
    objects = rendered(adminTokenSecret="mine")
    assert first != second and "Secret" not in {kind for kind, _ in objects}
    for workload in WORKLOADS:
        assert {"name": "token", "secret": {"secretName": "mine"}} in pod_of(objects, workload)["spec"]["volumes"]


def test_a_sidecar_has_the_ring_of_the_tier_and_none_of_its_secrets():
    values = example("memcached:")
    values["config"] |= {"ring": {"distribution": "rendezvous"}, "fleet": {"lease": "30s"}}
    objects = rendered(sidecar={"namespaces": ["shop"]}, **values)
    tier, sidecar = config_in(objects), config_in(objects, "cache-sidecar")
    assert all(tier[key] == sidecar[key] for key in ["backends", "ring", "replicas", "warm_up"])
    assert not {"tls", "users_file", "fleet", "admin_token_file"} & sidecar.keys()
    assert tier["fleet"] == {"kubernetes": True, "name": "cache", "lease": "30s"}
    assert sidecar["listen"] == "127.0.0.1:11211"


@pytest.mark.parametrize("size", [4096, "4096"])
def test_memcached_gets_room_for_its_items(size):
    objects = rendered(memcached={"memoryMiB": size, "extraArgs": ["-I", 2097152]})
    container, = pod_of(objects, WORKLOADS[1])["spec"]["initContainers"]
    assert "--memory-limit=4096" in container["command"] and container["command"][-2:] == ["-I", "2097152"]
    assert container["resources"]["limits"] == {"memory": "5184Mi"}


def test_further_fields_reach_the_pods():
    extras = {"podSpec": {"nodeSelector": {"pool": "cache"}}, "podAnnotations": {"example.test/port": 11280}}
    objects = rendered(proxy=extras, memcached=extras, imagePullSecrets=[{"name": "login"}])
    for pod in (pod_of(objects, each) for each in WORKLOADS):
        assert pod["spec"]["nodeSelector"] == {"pool": "cache"} and pod["spec"]["imagePullSecrets"]
        assert pod["metadata"]["annotations"]["example.test/port"] == "11280"


@pytest.mark.parametrize("values, restarted", [
    ({"config": {"timeout": "2s"}, "proxy": {"count": 5}, "memcached": {"count": 5}}, []),
    ({"config": {"threads": 2}}, ["cache"]),
    ({"config": {"dns": {"servers": ["127.0.0.1"]}}}, ["cache"]),
    ({"config": {"fleet": {"lease": "30s"}}}, ["cache"]),
    ({"config": {"watch_config": False}}, ["cache"]),
    ({"image": {"tag": "next"}}, ["cache", "cache-memcached"]),
    ({"image": {"tag": "next"}, "steward": {"image": "registry.test/ketamux:pinned"}}, ["cache"]),
])
def test_which_pods_a_change_restarts(values, restarted):
    before, after = rendered(steward=values.get("steward", {"image": ""})), rendered(**values)
    assert [each[1] for each in WORKLOADS if pod_of(before, each) != pod_of(after, each)] == restarted


@pytest.mark.parametrize("name, values, words", [
    ("cache", {"image": {"repository": ""}}, "set image.repository"),
    ("cache", {"memcached": {"replicas": 5}}, "'replicas' not allowed"),
    ("cache", {"memcached": {"memoryMiB": "4Gi"}}, "memoryMiB"),
    ("cache", {"proxy": {"count": 0}}, "count"),
    ("cache", {"config": {"backends": ["other"]}}, "the chart sets 'backends' itself"),
    ("cache", {"config": {"admin_tls": True}}, "the chart sets 'admin_tls' itself"),
    ("c" * 41, {}, "up to 40"),
    ("my.cache", {}, "up to 40"),
])
def test_a_mistake_is_named(name, values, words):
    result = helm("template", name, CHART, values=[IMAGE, values])
    assert result.returncode == 1 and words in result.stderr
