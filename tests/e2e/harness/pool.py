"""A proxy over real memcached that can be cut off, for tests of freshness."""

from contextlib import contextmanager

from harness.modes import THREADS
from harness.wire import wait_until

OLD, NEW = b"100", b"200"
# For many outages in a row, since each doubles the probes that a return takes.
QUICK_PROBES = {"interval": "5ms"}


class Pool:
    """Two clients, so that with two threads one worker writes and the other reads. Moved keys miss, unless asked."""

    def __init__(self, lab, count=3, options=(), servers=(), mode=THREADS, **settings):
        self.servers = list(servers) or lab.servers(count, *options)
        self.relays = [lab.relay(server) for server in self.servers]
        self.proxy = mode.start(lab, self.relays, **settings).wait_until_probed()
        self.writer, self.reader = lab.connect(self.proxy), lab.connect(self.proxy)

    def lose(self, number):
        self.relays[number].cut()
        self.wait_for(number, "down")

    def regain(self, number):
        self.relays[number].mend()
        self.wait_for(number, "up")

    def wait_for(self, number, state):
        self.proxy.wait_for(f"b{number}", state)
        wait_until(lambda: not self.proxy.pool()["is_settling"], "the floors")

    @contextmanager
    def outage(self, number):
        self.lose(number)
        yield
        self.regain(number)

    def fill(self, count, value=OLD, owner="b0"):
        keys = self.proxy.keys_of(owner, count)
        self.store(keys, value)
        return keys

    def store(self, keys, value):
        self.writer.expect(b"".join(b"set %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value) for key in keys),
                           "STORED\r\n" * len(keys))

    def delete(self, keys):
        self.writer.send("".join(f"delete {key}\r\n" for key in keys))
        assert {self.writer.line() for _ in keys} <= {b"DELETED\r\n", b"NOT_FOUND\r\n"}

    def winners(self, clients, keys, value=NEW):
        """For each key, how many of the clients win it with `add`."""
        for client in clients:
            client.send(b"".join(b"add %s 0 0 %d\r\n%s\r\n" % (key.encode(), len(value), value) for key in keys))
        return [sum(client.line() == b"STORED\r\n" for client in clients) for _ in keys]

    def read(self, keys):
        return set(self.reader.get_all(keys).values())

    def hits(self, keys):
        return len(self.reader.get_all(keys))

    def on_server(self, number, keys):
        with self.servers[number].connect() as direct:
            return direct.get_all(keys)
