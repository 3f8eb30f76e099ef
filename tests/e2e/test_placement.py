"""The golden vectors, against the product and against a second implementation that follows docs/design.md."""

import bisect
import json
import math
import subprocess
from fractions import Fraction
from pathlib import Path

import pytest
from xxhash import xxh3_64_intdigest as xxh3

VECTORS = json.loads((Path(__file__).parent.parent / "data" / "placement.json").read_text())
each_vector = pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])


def ketama(members):
    points = {name: sorted(xxh3(b"%s-%d" % (name, i)) >> 32 for i in range(8192)) for name in members}

    def rank(name, position):
        distance = (points[name][bisect.bisect_left(points[name], position) % 8192] - position) % 2**32
        return Fraction(distance, members[name]), distance, name
    return lambda key: min(members, key=lambda name: rank(name, xxh3(key) >> 32))


def rendezvous(members):
    def cost(name, key):
        draw = xxh3(xxh3(name).to_bytes(8, "little") + xxh3(key).to_bytes(8, "little"))
        return -math.log2(draw / 2**64) / members[name]
    return lambda key: min(members, key=lambda name: cost(name, key))


def modula(members):
    slots = [name for name in sorted(members) for _ in range(members[name])]
    return lambda key: slots[xxh3(key) % len(slots)]


def hashed_part(key, tag):
    if not tag:
        return key
    inside, closed, _ = key.partition(tag[0])[2].partition(tag[1])
    return inside if inside and closed else key


def place_by_the_manual(config, keys):
    members = {backend.get("name", backend["address"]).encode(): backend.get("weight", 1)
               for backend in config["backends"]}
    ring = config.get("ring", {})
    owner = {"ketama": ketama, "rendezvous": rendezvous, "modula": modula}[ring.get("distribution", "ketama")](members)
    return {key: owner(hashed_part(key, ring.get("hash_tag")).encode()).decode() for key in keys}


@each_vector
def test_the_product_places_keys_as_it_always_has(binary, tmp_path, vector):
    (tmp_path / "c.json").write_text(json.dumps(vector["config"]))
    rows = subprocess.check_output([binary, "locate", "-c", tmp_path / "c.json"], input="\n".join(vector["owners"]),
                                   encoding="utf-8")
    assert dict(row.split("\t")[:2] for row in rows.splitlines()) == vector["owners"]


@each_vector
def test_the_manual_describes_that_placement(vector):
    assert place_by_the_manual(vector["config"], vector["owners"]) == vector["owners"]


def test_spares_share_a_drained_backends_keys_as_the_manual_says(binary, tmp_path):
    backends = [{"address": "a"}, {"address": "b", "drained": True}, {"address": "x", "spare": True},
                {"address": "y", "spare": True, "weight": 2}]
    (tmp_path / "c.json").write_text(json.dumps({"backends": backends}))
    keys = [b"key:%d" % i for i in range(500)]
    rows = subprocess.check_output([binary, "locate", "-c", tmp_path / "c.json"], input=b"\n".join(keys))
    home, spare = ketama({b"a": 1, b"b": 1}), rendezvous({b"x": 1, b"y": 2})
    assert [row.split(b"\t")[1] for row in rows.splitlines()] == [
        spare(key) if home(key) == b"b" else b"a" for key in keys]
