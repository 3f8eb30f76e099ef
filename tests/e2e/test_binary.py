"""The binary protocol."""

import io
import random
import struct

import pytest
from harness.binary import HEADER, ask, count, packet, read_reply, store


def test_text_and_binary_clients_read_each_others_values(lab, proxy, client, version):
    other = lab.connect(proxy)
    large = random.Random(1).randbytes(900_000)
    stored = ask(other, store("set", b"shared", large, flags=0xdeadbeef, opaque=0x01020304))
    assert (stored.status, stored.opaque) == (0, 0x01020304)
    if version < (1, 6, 10):  # whose stores tell no CAS
        stored = ask(other, packet("get", b"shared"))
    client.expect("gets shared\r\n", b"VALUE shared 3735928559 900000 %d\r\n%s\r\nEND\r\n" % (stored.cas, large))
    client.expect(f"cas shared 9 0 2 {stored.cas}\r\n41\r\n", "STORED\r\n")
    assert ask(other, store("set", b"shared", b"late", cas=stored.cas)).status == 2
    found = ask(other, packet("getk", b"shared"))
    assert (found.key, found.value, found.extras) == (b"shared", b"41", struct.pack("!I", 9))
    assert ask(other, count("incr", b"shared", cas=found.cas)).value == struct.pack("!Q", 42)
    has_base64 = version >= (1, 6, 10)
    assert ask(other, store("set", b"a b\n", b"x")).status == (0 if has_base64 else 0x86)
    client.expect("mg YSBiCg== b v\r\n", "VA 1\r\nx\r\n" if has_base64 else "EN\r\n")


def test_quiet_gets_over_many_backends_come_in_order(client):
    keys = [b"quiet:%d" % i for i in range(3000)]
    client.send(b"".join(store("setq", key, key) for key in keys[::2]))
    client.send(b"".join(packet("getkq", key, opaque=i) for i, key in enumerate(keys)) + packet("noop"))
    replies = [read_reply(client) for _ in range(1501)]
    assert [(reply.opaque, reply.value) for reply in replies[:-1]] == list(enumerate(keys))[::2]
    assert replies[-1].opcode == 0x0a


@pytest.mark.parametrize("request_, text", [
    (store("set", b" " * 187, b"v"), b"at most 186 bytes"),
    (store("set", b"k", b"v", expiry=1 << 31), b"after January 2038"),
])
def test_what_cannot_be_translated_is_refused_and_the_connection_goes_on(client, request_, text):
    refusal = ask(client, request_)
    assert refusal.status == 4 and text in refusal.value
    assert ask(client, packet("version")).value == b"1.6.18-ketamux"


@pytest.mark.parametrize("request_", [
    packet("get"), packet("get", b"k" * 251), packet("get", b"k", b"value"), packet("set", b"k", b"v"),
    packet("noop", b"k"), packet("noop") + b"get k\r\n" * 9, packet("quit"), packet("quitq"),
    HEADER.pack(0x80, 0, 9, 0, 0, 0, 2, 0, 0) + b"k" * 9, packet("stat", b"bogus") + packet("quit"),
], ids=lambda request: request[:12].hex())
def test_a_connection_ends_as_with_memcached(lab, client, request_):
    direct = lab.connect(lab.memcached())
    for each in (client, direct):
        each.send(request_)
    assert client.read() == direct.read()


def test_limits_and_failures_have_a_status(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], limits={"value_size": 100}, allow_flush_all=False)
    client = lab.connect(proxy)
    ask(client, store("set", b"k", b"old"))
    assert ask(client, packet("flushq")).status == 0x20
    assert ask(client, store("replace", b"k", b"v" * 101)).status == 3
    assert ask(client, packet("get", b"k")).value == b"old"
    assert ask(client, store("setq", b"k", b"v" * 500_000)).status == 3
    assert ask(client, packet("get", b"k")).status == 1
    server.kill()
    proxy.wait_for("b0", "down")
    assert ask(client, packet("get", b"k")).status == 1
    failure = ask(client, store("setq", b"k", b"v", opaque=5))
    assert (failure.status, failure.opaque, failure.value) == (0x86, 5, b"no backend is up")


def test_stats(proxy, client):
    client.send(packet("stat") + packet("quitq"))
    stream = io.BytesIO(client.read())
    replies = list(iter(lambda: read_reply(stream), None))
    assert {reply.key: reply.value for reply in replies}[b"pid"] == b"%d" % proxy.process.pid
    assert replies[-1].key == b""
