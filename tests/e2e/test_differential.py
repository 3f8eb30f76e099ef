"""The same random commands go to the proxy over three servers and to one server directly."""

import io
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.binary import packet, random_packets, read_reply
from harness.commands import Commands

SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", 24))


def exchange(server, stream, cuts):
    with server.connect() as client, ThreadPoolExecutor(1) as reader:
        received = reader.submit(client.read)
        for start, end in zip([0, *cuts], [*cuts, len(stream)]):
            client.send(stream[start:end])
        return received.result()


def replies(server, stream, cuts):
    ending = b"\r\n" * 1000 + b"quit\r\n"  # the blank lines end a body that a bad length left open
    return exchange(server, stream + ending, cuts).split(b"\r\n")


def binary_replies(server, stream, cuts):
    received = io.BytesIO(exchange(server, stream + packet("quit"), cuts))
    return [reply._replace(cas=reply.cas != 0) for reply in iter(lambda: read_reply(received), None)]


@pytest.fixture(scope="module")
def reference(module_lab):
    return module_lab.memcached()


@pytest.fixture(scope="module")
def replicated(module_lab):
    return module_lab.proxy(module_lab.servers(3), threads=2, replicas=2)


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


@pytest.mark.parametrize("seed", range(SEEDS))
def test_binary(proxy, reference, seed):
    generator = random.Random(seed)
    stream = random_packets(generator, b"binary%d" % seed, 1500)
    expected = binary_replies(reference, stream, [])
    assert len(expected) > 800
    assert binary_replies(proxy, stream, sorted(generator.sample(range(len(stream)), 200))) == expected


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_replicas_answer_as_one_server(replicated, reference, seed):
    compare(replicated, reference, seed, "replicas")
