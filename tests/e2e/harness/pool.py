"""A proxy over real memcached that can be cut off, for tests of freshness."""

from contextlib import contextmanager

OLD, NEW = b"100", b"200"


class Pool:
    """Two clients, so that with two threads one worker writes and the other reads. Moved keys miss, unless asked."""

    def __init__(self, lab, count=3, options=(), warm_up="0s", **settings):
        self.relays = lab.relays(count, *options)
        self.servers = [relay.server for relay in self.relays]
        self.proxy = lab.proxy(self.relays, threads=2, warm_up=warm_up, **settings)
        self.writer, self.reader = lab.connect(self.proxy), lab.connect(self.proxy)

    def lose(self, number):
        self.relays[number].cut()
        self.proxy.wait_for(f"b{number}", "down")

    def regain(self, number):
        self.relays[number].mend()
        self.proxy.wait_for(f"b{number}", "up")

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
        self.writer.expect(b"".join(b"set %s 0 0 3\r\n%s\r\n" % (key.encode(), value) for key in keys),
                           "STORED\r\n" * len(keys))

    def read(self, keys):
        return set(self.reader.get_all(keys).values())

    def hits(self, keys):
        return len(self.reader.get_all(keys))

    def on_server(self, number, keys):
        with self.servers[number].connect() as direct:
            return direct.get_all(keys)
