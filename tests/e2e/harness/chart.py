"""The Helm chart, by the real helm."""

import json
import re
import subprocess
from pathlib import Path

import yaml

TOP = Path(__file__).parents[3]
CHART = TOP / "packaging/chart"
IMAGE = {"image": {"repository": "registry.test/ketamux"}}


def helm(*words, values=()):
    """Later `values` are merged over earlier ones. With no --kubeconfig among the words, it knows of no cluster."""
    flags = [f"--set-json={key}={json.dumps(value)}" for each in values for key, value in flattened(each)]
    return subprocess.run(["helm", "--kubeconfig=/dev/null", *words, *flags], capture_output=True, text=True)


def flattened(values, path=""):
    for key, value in values.items():
        name = path + key.replace(".", r"\.")
        yield from flattened(value, name + ".") if isinstance(value, dict) and value else [(name, value)]


def rendered(**values):
    """The objects of the release `cache`, by kind and name."""
    result = helm("template", "cache", CHART, "--namespace=tier", values=[IMAGE, values])
    assert result.returncode == 0, result.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(result.stdout) if each}


def example(first_words):
    """The block of YAML in the manual that starts so."""
    blocks = re.findall(r"```yaml\n(.*?)```", (TOP / "docs/kubernetes.md").read_text(), re.DOTALL)
    block, = (each for each in blocks if each.startswith(first_words))
    return yaml.safe_load(block)


def sidecar_example():
    return yaml.safe_load((TOP / "packaging/sidecar.yaml").read_text())
