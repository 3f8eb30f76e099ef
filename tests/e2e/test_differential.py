"""The same random commands go to the proxy over three servers and to one server directly."""

import io
import os
import random
import re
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


def replies(server, stream, cuts, version):
    lines = exchange(server, stream, cuts).split(b"\r\n")
    if version >= (1, 6, 18):
        return lines
    if version < (1, 6, 10):
        lines = map(as_since_1_6_10, lines)
    # Older ones echo no flags with EN, and may put in a space too many. The proxy gives the later form.
    return [b"EN" if line.startswith(b"EN ") else re.sub(rb"^(HD|NF|EX|NS) ( |$)", rb"\1\2", line) for line in lines]


def as_since_1_6_10(line):
    """A bare OK may also answer `verbosity`, so this is done to both sides."""
    return b"HD" + line[2:].replace(b"  ", b" ").rstrip(b" ") if re.match(b"OK( |$)", line) else line


def binary_replies(server, stream, cuts, version):
    """Before 1.6.14 not every store can tell the proxy its CAS."""
    received = io.BytesIO(exchange(server, stream + packet("quit"), cuts))
    return [reply._replace(cas=reply.cas != 0 and (version >= (1, 6, 14) or reply.value != b""))
            for reply in iter(lambda: read_reply(received), None)]


@pytest.fixture(scope="module")
def reference(module_lab):
    return module_lab.memcached()


@pytest.fixture(scope="module")
def replicated(module_lab):
    """With hedging, a server that a busy machine holds up could be passed over, and its item missed."""
    return module_lab.proxy(module_lab.servers(3), threads=2, replicas=2, hedge_after="off")


@pytest.fixture(scope="module")
def near_cached(module_lab):
    return module_lab.proxy(module_lab.servers(3), threads=2, near_cache={"prefixes": [""], "ttl": "1m"})


def compare(proxy, reference, version, seed, name):
    generator = random.Random(seed)
    commands = Commands(generator, f"{name}{seed}", version)
    stream, for_memcached = commands.stream(1500)
    cuts = sorted(generator.sample(range(len(stream)), 200))
    expected = replies(reference, for_memcached, [], version)
    assert len(expected) > 1500
    assert replies(proxy, stream, cuts, version) == expected, f"seed {seed}"


@pytest.mark.parametrize("seed", range(SEEDS))
def test_one_client(proxy, reference, version, seed):
    compare(proxy, reference, version, seed, "one")


def test_clients_that_share_backend_connections(proxy, reference, version):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda seed: compare(proxy, reference, version, seed, "many"), range(8)))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_binary(proxy, reference, version, seed):
    generator = random.Random(seed)
    stream = random_packets(generator, b"binary%d" % seed, 1500, version)
    expected = binary_replies(reference, stream, [], version)
    assert len(expected) > 800
    assert binary_replies(proxy, stream, sorted(generator.sample(range(len(stream)), 200)), version) == expected


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_replicas_answer_as_one_server(replicated, reference, version, seed):
    compare(replicated, reference, version, seed, "replicas")


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_a_near_cache_changes_no_answer(near_cached, reference, version, seed):
    compare(near_cached, reference, version, seed, "near")
    assert near_cached.stats()["near_hits"] > 0
