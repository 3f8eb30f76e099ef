"""Reloads, killed backends and clients that come and go, with every reply checked. `make soak` runs it for longer."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness.servers import named

SECONDS = float(os.environ.get("SOAK_SECONDS", 5))


class Client:
    """It has keys of its own, and knows for each the values that a read may still give."""

    def __init__(self, proxy, number):
        self.proxy, self.random = proxy, random.Random(number)
        self.possible = {f"soak:{number}:{i}": set() for i in range(200)}
        self.writes = self.hits = self.misses = self.connections = 0

    def run(self, stopping):
        while not stopping.is_set():
            with self.proxy.connect() as connection:
                self.connections += 1
                for _ in range(self.random.randrange(20)):
                    self.pipeline(connection)
                if self.random.random() < 0.3:  # it leaves with replies under way
                    connection.send(f"get {' '.join(self.possible)}\r\n")

    def pipeline(self, connection):
        makers = self.random.choices([self.set, self.delete, self.get, self.meta_get], [6, 1, 6, 4], k=16)
        commands = [make(connection, self.random.choice(list(self.possible))) for make in makers]
        connection.send(b"".join(next(command) for command in commands))
        for command in commands:
            next(command, None)

    def set(self, connection, key):
        self.writes += 1
        value = b"%s=%d;" % (key.encode(), self.writes) * self.random.choice([1] * 30 + [40, 3000])
        yield b"set %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value)
        self.wrote(key, {value}, connection.line(), b"STORED")

    def delete(self, connection, key):
        yield b"delete %s\r\n" % key.encode()
        self.wrote(key, set(), connection.line(), (b"DELETED", b"NOT_FOUND"))

    def wrote(self, key, values, reply, success):
        assert reply.startswith(success) or reply.startswith(b"SERVER_ERROR"), reply
        self.possible[key] = values if reply.startswith(success) else self.possible[key] | values

    def get(self, connection, key):
        keys = [key, *self.random.sample(list(self.possible), self.random.choice([0, 0, 10]))]
        yield b"get %s\r\n" % " ".join(keys).encode()
        waiting = iter(keys)
        self.misses += len(keys)
        while (words := connection.line().split())[0] == b"VALUE":
            assert words[1].decode() in waiting, "a key that was not asked for, or out of order"
            self.read(words[1].decode(), connection, int(words[3]))
        assert words[0] in (b"END", b"SERVER_ERROR"), words

    def meta_get(self, connection, key):
        yield b"mg %s v k\r\n" % key.encode()
        self.misses += 1
        words = connection.line().split()
        assert words[0] == b"SERVER_ERROR" or (words[0] in (b"VA", b"EN") and words[-1] == b"k" + key.encode()), words
        if words[0] == b"VA":
            self.read(key, connection, int(words[1]))

    def read(self, key, connection, size):
        assert connection.read(size + 2)[:-2] in self.possible[key], f"a stale or foreign value for {key}"
        self.hits, self.misses = self.hits + 1, self.misses - 1


def test_no_reply_is_wrong_and_nothing_leaks(lab):
    servers, chance = lab.servers(5), random.Random(1)
    proxy = lab.proxy(servers, threads=2, timeout="200ms", warm_up="1s")
    clients, stopping, samples = [Client(proxy, number) for number in range(6)], threading.Event(), []

    def reload():
        left_out = chance.choice([None, *servers])
        proxy.reload(backends=named([None if each is left_out else each for each in servers]),
                     replicas=chance.choice([1, 1, 2]))

    def kill(server):
        server.kill()
        time.sleep(chance.uniform(0, 0.4))
        server.start()

    def freeze(server):
        server.freeze()
        time.sleep(chance.uniform(0, 0.8))
        server.thaw()

    with ThreadPoolExecutor(len(clients)) as threads:
        runs = [threads.submit(client.run, stopping) for client in clients]
        try:
            end = time.monotonic() + SECONDS
            while (time.monotonic() < end or len(samples) < 6) and not any(run.done() for run in runs):
                reload()
                chance.choice([kill, freeze])(chance.choice(servers))
                time.sleep(0.3)  # the length of a fault or a calm is part of the load
                samples.append((proxy.status("VmRSS"), proxy.descriptors()))
        finally:
            stopping.set()
        for run in runs:
            run.result()

    third = len(samples) // 3
    (memory, descriptors), (memory_after, descriptors_after) = (
        map(median, zip(*part)) for part in (samples[third:2 * third], samples[2 * third:]))
    totals = {name: sum(getattr(client, name) for client in clients)
              for name in ("hits", "misses", "writes", "connections")}
    print(f"\n{len(samples)} reloads and faults; {totals}; from the second third to the last: "
          f"{memory / 1e6:.1f} to {memory_after / 1e6:.1f} MB, {descriptors} to {descriptors_after} descriptors")
    assert totals["hits"] > 1000
    assert descriptors_after <= descriptors + 12
    assert memory_after <= memory + (4 << 20) or SECONDS < 60  # the pools take a while to fill
