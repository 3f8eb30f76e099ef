"""A bare client of the binary protocol, and random streams of its packets."""

import struct
from collections import namedtuple

HEADER = struct.Struct("!BBHBBHIIQ")
OPCODES = {name: number for number, name in enumerate(
    "get set add replace delete incr decr quit flush getq noop version getk getkq append prepend stat setq addq "
    "replaceq deleteq incrq decrq quitq flushq appendq prependq verbosity touch gat gatq unused "
    "sasl_list sasl_auth sasl_step gatk gatkq".split())}
Reply = namedtuple("Reply", "opcode status opaque cas extras key value")


def packet(name, key=b"", value=b"", extras=b"", cas=0, opaque=0):
    body = extras + key + value
    return HEADER.pack(0x80, OPCODES.get(name, name), len(key), len(extras), 0, 0, len(body), opaque, cas) + body


def store(name, key, value, flags=0, expiry=0, **fields):
    return packet(name, key, value, struct.pack("!II", flags, expiry), **fields)


def count(name, key, step=1, first=0, expiry=0xffffffff, **fields):
    return packet(name, key, extras=struct.pack("!QQI", step, first, expiry), **fields)


def read_reply(stream):
    """None at the end of the stream."""
    if not (header := stream.read(HEADER.size)):
        return None
    magic, opcode, key_size, extras_size, _, status, size, opaque, cas = HEADER.unpack(header)
    assert magic == 0x81
    extras, key, value = (stream.read(each) for each in (extras_size, key_size, size - extras_size - key_size))
    return Reply(opcode, status, opaque, cas, extras, key, value)


def ask(client, request):
    client.send(request)
    return read_reply(client)


def random_packets(random, prefix, number, version):
    """Their replies do not depend on the clock or on CAS numbers."""
    keys = [prefix + b":%d" % i for i in range(15)] + [prefix + b" \r\nEN\r\n\0", prefix + b"\xff\r"]
    keys += [prefix.ljust(250, b"k"), prefix.ljust(186, b" ")]
    if version < (1, 6, 10):  # which has no base64 keys
        keys = [key for key in keys if b" " not in key and b"\r" not in key]
    packets = []
    for opaque in random.sample(range(1 << 32), number):
        name = random.choice(["get", "getk", "gat", "gatk", "set", "set", "add", "replace", "append", "prepend",
                              "delete", "incr", "decr"]) + random.choice(["", "q"])
        key, expiry = random.choice(keys), random.choice([0, 0, 9000, 40 * 24 * 3600])
        size = random.choice([20000, 200000] if random.random() < 0.01 else [0, 1, 30])
        value = random.choice([b"5000000", b"v" * size, b"z\r\nEND\r\n" + b"\0" * size])
        fields = {"opaque": opaque, "cas": 1 << 60 if random.random() < 0.1 else 0}
        if version < (1, 6, 13) and name.startswith("delete"):  # whose `md` cannot compare
            fields["cas"] = 0
        if version < (1, 6, 10) and "pend" in name:  # as a classic command, it cannot compare
            fields["cas"] = 0
        if random.random() < 0.05:
            packets.append(packet(random.choice(["noop", "verbosity", "sasl_list", 0x70]), opaque=opaque))
        elif name.startswith("gat"):
            packets.append(packet(random.choice([name, "touch"]), key, extras=struct.pack("!I", expiry), **fields))
        elif name.startswith(("set", "add", "replace")):
            packets.append(store(name, key, value, random.choice([0, 7, 0xffffffff]), expiry, **fields))
        elif name.startswith(("incr", "decr")):
            step, expiry = random.choice([0, 1, 20]), random.choice([0xffffffff, 0])
            packets.append(count(name, key, step, 7000000, expiry, **fields))
        else:
            packets.append(packet(name, key, value[:1000] if "pend" in name else b"", **fields))
    return b"".join(packets)
