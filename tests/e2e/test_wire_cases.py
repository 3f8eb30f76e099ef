"""Requests with the exact bytes that memcached answers, but for the group `unlike-memcached`, where it reads on."""

import base64
import json
import re
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parent.parent / "data" / "wire_cases.json").read_text())


def check(case, version, received):
    expected = case["expect"]
    if case["name"] in ("base64-longest-key", "base64-write-plain-read") and version < (1, 6, 10):
        # Its keys are stored as text, and `k` returns a key as it is stored.
        expected = re.sub(r" k(\S+) b", lambda echo: " k" + base64.b64decode(echo[1]).decode("latin-1"), expected)
    assert received.decode("latin-1") == expected, case["name"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(client, version, case):
    client.send(case["send"])
    check(case, version, client.read() if case["closes"] else client.finish())


def test_cases_sent_a_byte_at_a_time(lab, version):
    proxy = lab.proxy(lab.servers(3))
    for case in CASES:
        if not case["closes"]:
            with proxy.connect() as client:
                for byte in case["send"]:
                    client.send(byte)
                check(case, version, client.finish())
