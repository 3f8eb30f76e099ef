"""The same random commands go to the proxy over three servers and to one server directly."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.commands import Commands

SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", 24))


def replies(server, stream, cuts):
    with server.connect() as client, ThreadPoolExecutor(1) as reader:
        received = reader.submit(client.read)
        for start, end in zip([0, *cuts], [*cuts, len(stream)]):
            client.send(stream[start:end])
        client.send("\r\n" * 1000 + "quit\r\n")  # the blank lines end a body that a bad length left open
        return received.result().split(b"\r\n")


@pytest.fixture(scope="module")
def reference(module_lab):
    return module_lab.memcached()


def compare(proxy, reference, seed, name):
    generator = random.Random(seed)
    stream = Commands(generator, f"{name}{seed}").stream(1500)
    cuts = sorted(generator.sample(range(len(stream)), 200))
    expected = replies(reference, stream, [])
    assert len(expected) > 1500
    assert replies(proxy, stream, cuts) == expected, f"seed {seed}"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_one_client(proxy, reference, seed):
    compare(proxy, reference, seed, "one")


def test_clients_that_share_backend_connections(proxy, reference):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: compare(proxy, reference, seed, "many"), range(8)))
