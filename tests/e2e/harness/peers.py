"""Several proxies in no fleet, over the same servers."""

from harness.fleet import SharedLoad
from harness.wire import wait_until

BOARD = "ketamux:board"
STORED, NOT_STORED = b"STORED\r\n", b"NOT_STORED\r\n"


def store(client, keys, value):
    """Each write may fail while the proxies come to agree, so it is repeated until it is confirmed."""
    for key in keys:
        wait_until(lambda: client.set(key, value) == STORED, f"a write of {key}")


def wait_until_cached(writer, readers, keys, value):
    def is_cached():
        store(writer, keys, value)
        return all(reader.get_all(keys) == dict.fromkeys(keys, value) for reader in readers)
    wait_until(is_cached, "the keys to be cached")


class BriefLoad(SharedLoad):
    def __init__(self, proxies):
        super().__init__(proxies, keys=20)
        self.usual_rounds = 4


class Peers:
    """Each proxy has a client. Each server has one relay, which all of them use."""

    def __init__(self, lab, count=2, servers=3, **settings):
        """`servers` is their number, or a list."""
        self.lab = lab
        self.servers = lab.servers(servers) if isinstance(servers, int) else servers
        self.relays = [lab.relay(server) for server in self.servers]
        self.settings = {"timeout": "1s"} | settings  # a longer one would lengthen the lease
        self.proxies = [lab.proxy(self.relays, **self.settings) for _ in range(count)]
        self.clients = [lab.connect(proxy) for proxy in self.proxies]
        self.wait_until_agreed()

    def wait_until_agreed(self):
        def agrees(pool):
            others = [other["state"] for other in pool["proxies"] if other["agrees"]]
            return others == ["serving"] * (len(self.proxies) - 1) and pool["has_lease"] and not pool["contested_share"]
        wait_until(lambda: all(agrees(proxy.pool()) for proxy in self.proxies), "the proxies to agree")

    def wait_for(self, name, state):
        for proxy in self.proxies:
            proxy.wait_for(name, state)

    def restart(self, number, crashes=False, **settings):
        proxy = self.proxies[number]
        proxy.kill() if crashes else proxy.close()
        proxy.edit(**settings)
        proxy.start()
        self.clients[number] = self.lab.connect(proxy)

    def keys_of(self, name, count=30):
        return self.proxies[0].keys_of(name, count)

    def cache(self, keys, value):
        wait_until_cached(self.clients[0], self.clients, keys, value)

    def values(self, keys):
        """All that any of them gives."""
        return {value for client in self.clients for value in client.get_all(keys).values()}

    def all_hit(self, keys, value):
        return all(client.get_all(keys) == dict.fromkeys(keys, value) for client in self.clients)
