"""Requests with the exact bytes that memcached answers."""

import json
from pathlib import Path

import pytest

CASES = json.loads((Path(__file__).parent.parent / "data" / "wire_cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(client, case):
    client.send(case["send"])
    assert (client.read() if case["closes"] else client.finish()).decode("latin-1") == case["expect"]


def test_cases_sent_a_byte_at_a_time(lab):
    proxy = lab.proxy(lab.servers(3))
    for case in CASES:
        if not case["closes"]:
            with proxy.connect() as client:
                for byte in case["send"]:
                    client.send(byte)
                assert client.finish().decode("latin-1") == case["expect"], case["name"]
