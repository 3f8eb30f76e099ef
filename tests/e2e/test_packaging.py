"""The configs in packaging/ serve, with the arguments and probes that stand beside them."""

import json
import re
from pathlib import Path

import pytest
import yaml

PACKAGING = Path(__file__).parents[2] / "packaging"


def serve(lab, dns, text, arguments):
    """With ports, a folder and a name server of the test's own."""
    config = {key: value for key, value in yaml.safe_load(text).items() if key not in ("listen", "admin")}
    assert arguments[:2] == ["-c", "/etc/ketamux/ketamux.yml"]
    config |= {"state_dir": str(lab.folder / "state"), "dns": dns.settings(), "shutdown_delay": "0s"}
    proxy = lab.proxy([], flags=arguments[2:], **config)
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
    return proxy


@pytest.mark.parametrize("manifest", ["sidecar.yml", "tier.yml"])
def test_a_manifest(lab, dns, run, monkeypatch, manifest):
    objects = {each["kind"]: each for each in yaml.safe_load_all((PACKAGING / "kubernetes" / manifest).read_text())}
    pod, text = objects["Deployment"]["spec"]["template"]["spec"], objects["ConfigMap"]["data"]["ketamux.yml"]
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


def test_the_images_own_config(lab, dns, monkeypatch):
    monkeypatch.setenv("MEMCACHED", f"cache.test:{lab.memcached().port}")
    dns.point(cache="127.0.0.1")
    arguments = json.loads(re.search("^CMD (.*)", (PACKAGING / "Dockerfile").read_text(), re.MULTILINE)[1])
    serve(lab, dns, (PACKAGING / "container.yml").read_text(), arguments)
