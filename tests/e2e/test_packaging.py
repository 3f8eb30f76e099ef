"""The configs in packaging/ serve, with the arguments and probes that stand beside them."""

import json
import re
from pathlib import Path

import pytest
import yaml
from harness.servers import free_port
from harness.wire import wait_until

PACKAGING = Path(__file__).parents[2] / "packaging"


def serve(lab, dns, text, arguments):
    """With ports, a folder and a name server of the test's own."""
    config = {key: value for key, value in yaml.safe_load(text).items() if key not in ("listen", "admin")}
    assert arguments[:2] == ["-c", "/etc/ketamux/ketamux.yml"]
    config |= {"state_dir": str(lab.folder / "state"), "dns": dns.settings(), "shutdown_delay": "0s"}
    proxy = lab.proxy([], flags=arguments[2:], **config)
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
    return proxy


def objects_in(manifest):
    return {each["kind"]: each for each in yaml.safe_load_all((PACKAGING / "kubernetes" / manifest).read_text())}


@pytest.fixture
def account(lab, monkeypatch):
    """What stands in for a pod's service account. Its API server is a closed port on loopback."""
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(free_port()))
    return {"namespace": "shop", "ca": str(lab.authority.file), "token_file": lab.file("token", "abc\n")}


@pytest.mark.parametrize("manifest", ["sidecar.yml", "tier.yml"])
def test_a_manifest(lab, dns, run, monkeypatch, account, manifest):
    objects = objects_in(manifest)
    pod, text = objects["Deployment"]["spec"]["template"]["spec"], objects["ConfigMap"]["data"]["ketamux.yml"]
    text = text.replace("kubernetes: true", "kubernetes: " + json.dumps(account))
    container, = (each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == "ketamux")
    service = next(yaml.safe_load_all((PACKAGING / "kubernetes/memcached.yml").read_text()))
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], "shop")
    dns.offer(f"_{service['spec']['ports'][0]['name']}._tcp.{service['metadata']['name']}.shop.svc.cluster.local",
              [("memcached-0.test", lab.memcached().port)])
    dns.point(**{"memcached-0": "127.0.0.1"})
    summary = run("check", "--expand-env", "-c", lab.file("k.yml", text)).stdout
    assert all(f"0.0.0.0:{port['containerPort']}\n" in summary for port in container["ports"])
    assert pod["volumes"][0]["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    proxy = serve(lab, dns, text, container["args"])
    assert {proxy.http(container[key]["httpGet"]["path"])[0] for key in container if key.endswith("Probe")} == {200}
    if "fleet" in proxy.config:
        wait_until(lambda: "the Kubernetes API at 127.0.0.1:" in (proxy.fleet()["trouble"] or ""))


def test_the_tier_runs_with_a_role_for_its_own_fleet():
    objects = objects_in("tier.yml")
    name = {kind: each["metadata"]["name"] for kind, each in objects.items()}
    assert objects["Deployment"]["spec"]["template"]["spec"]["serviceAccountName"] == name["ServiceAccount"]
    assert objects["RoleBinding"]["subjects"] == [{"kind": "ServiceAccount", "name": name["ServiceAccount"]}]
    assert objects["RoleBinding"]["roleRef"]["name"] == name["Role"]
    view = "ketamux-" + yaml.safe_load(objects["ConfigMap"]["data"]["ketamux.yml"])["fleet"]["name"]
    assert [rule.get("resourceNames") for rule in objects["Role"]["rules"] if "update" in rule["verbs"]] == [[view]]
    assert view != name["ConfigMap"]


@pytest.mark.parametrize("variables, token, cause", [
    ({"HOST": None}, "abc", "this is no pod"),
    ({"HOST": ""}, "abc", "this is no pod"),
    ({"PORT": "65979"}, "abc", "KUBERNETES_SERVICE_PORT: '65979' is not a whole number"),
    ({}, "", "it must hold one token"),
    ({}, "Bearer secret", "it must hold one token"),
])
def test_what_a_pod_lacks_is_named(lab, run, monkeypatch, account, variables, token, cause):
    for name, value in variables.items():
        monkeypatch.delenv("KUBERNETES_SERVICE_" + name)
        if value is not None:
            monkeypatch.setenv("KUBERNETES_SERVICE_" + name, value)
    lab.file("token", token)
    result = run("check", "-c", lab.file("k.yml", json.dumps({"backends": ["a"], "fleet": {"kubernetes": account}})))
    assert result.returncode == 1 and cause in result.stderr and "Bearer secret" not in result.stderr


def test_the_images_own_config(lab, dns, monkeypatch):
    monkeypatch.setenv("MEMCACHED", f"cache.test:{lab.memcached().port}")
    dns.point(cache="127.0.0.1")
    arguments = json.loads(re.search("^CMD (.*)", (PACKAGING / "Dockerfile").read_text(), re.MULTILINE)[1])
    serve(lab, dns, (PACKAGING / "container.yml").read_text(), arguments)
