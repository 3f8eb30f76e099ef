"""What of packaging/ needs no tools of Debian or Kubernetes to be tested."""

import json
import re
from pathlib import Path

import pytest
import yaml
from harness.servers import free_port

PACKAGING = Path(__file__).parents[2] / "packaging"


@pytest.fixture
def account(lab, monkeypatch):
    """What stands in for a pod's service account. Its API server is a closed port on loopback."""
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(free_port()))
    return {"namespace": "shop", "ca": str(lab.authority.file), "token_file": lab.file("token", "abc\n")}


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
    assert arguments[:2] == ["-c", "/etc/ketamux/ketamux.yml"]
    config = yaml.safe_load((PACKAGING / "container.yml").read_text())
    del config["listen"], config["admin"]
    config |= {"state_dir": str(lab.folder / "state"), "dns": dns.settings()}
    assert lab.connect(lab.proxy([], flags=arguments[2:], **config)).set("k", "x") == b"STORED\r\n"


def test_the_program_the_chart_the_changelog_and_the_manual_have_one_version(run):
    top, chart = PACKAGING.parent, yaml.safe_load((PACKAGING / "chart/Chart.yaml").read_text())
    latest = re.search(r"^## (\d\S*)", (top / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    examples = (top / "docs/kubernetes.md").read_text() + (PACKAGING / "sidecar.yaml").read_text()
    tags = re.findall(r"REGISTRY/ketamux:(\S+)", examples)
    assert {chart["version"], chart["appVersion"], latest, *tags} == {run("--version").stdout.split()[1]}
