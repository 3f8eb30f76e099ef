"""Requests with the exact bytes that memcached answers."""

import json
from pathlib import Path

import pytest
from harness.dialect import TOO_OLD

CASES = json.loads((Path(__file__).parent.parent / "data" / "wire_cases.json").read_text())


def check(case, version, received):
    if case["name"] == "base64-longest-key" and version < (1, 6, 10):
        assert received.startswith(TOO_OLD.encode() + b"\r\nEN")
    else:
        assert received.decode("latin-1") == case["expect"], case["name"]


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
