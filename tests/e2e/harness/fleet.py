"""Several proxies over the same servers, and traffic that checks what they promise together."""

import base64
import itertools
import random
from contextlib import suppress

from harness.load import Background
from harness.wire import wait_until


class Fleet:
    """Members m0, m1 and so on. Each has its own way to the store, and each server a relay that all of them use.

    The store is the API of a Kubernetes `cluster`, or else an etcd."""

    def __init__(self, lab, members=3, servers=3, etcd=None, cluster=None, lease="5s", **settings):
        self.lab, self.cluster, self.etcd = lab, cluster, None if cluster else etcd or lab.shared_etcd()
        self.servers = lab.servers(servers)
        self.relays = [lab.relay(server) for server in self.servers]
        self.shared = {"kubernetes": cluster.new_namespace()} if cluster else lab.fleet_settings(self.etcd)
        self.shared["lease"], self.settings = lease, settings
        self.members, self.ways_to_store = [], []
        for _ in range(members):
            self.join()
        self.wait_until_in_touch()

    def join(self, **settings):
        name, way = f"m{len(self.members)}", self.lab.relay(self.cluster or self.etcd)
        if self.cluster:
            store = {"kubernetes": self.shared["kubernetes"] | {"server": f"https://{way.address}"}}
        else:
            store = {"etcd": [f"http://{way.address}"]}
        self.ways_to_store.append(way)
        self.members.append(self.lab.proxy(self.relays, fleet=self.shared | store | {"member": name},
                                           state_dir=str(self.lab.folder / name), **self.settings | settings))
        return self.members[-1]

    def wait_until_in_touch(self):
        wait_until(lambda: all(member.stats()["fleet_has_lease"] for member in self.members), "leases")

    def cut_store(self):
        for way in self.ways_to_store:
            way.cut()
        wait_until(lambda: not any(member.stats()["fleet_has_lease"] for member in self.members), "leases to end")

    def mend_store(self):
        for way in self.ways_to_store:
            way.mend()

    def stored_view(self):
        if self.cluster:
            return b"".join(base64.b64decode(each["binaryData"]["view"])
                            for each in self.cluster.call("GET", self._config_maps())["items"])
        return self.etcd.contents(self._view_key()).get(self._view_key(), b"")

    def store_view(self, value):
        if self.cluster:
            self.cluster.call("PUT", self._config_maps() + "/ketamux-ketamux", {
                "metadata": {"name": "ketamux-ketamux"}, "binaryData": {"view": base64.b64encode(value).decode()}})
        else:
            self.etcd.call("put", key=self._view_key(), value=value)

    def lose_view(self):
        if self.cluster:
            self.cluster.call("DELETE", self._config_maps() + "/ketamux-ketamux")
        else:
            self.etcd.call("deleterange", key=self._view_key())

    def _config_maps(self):
        return f"/api/v1/namespaces/{self.shared['kubernetes']['namespace']}/configmaps"

    def _view_key(self):
        return f"ketamux/{self.shared['name']}/view".encode()

    def wait_for(self, name, state, members=None):
        for member in members or self.members:
            member.wait_for(name, state)

    def roll_out(self, **settings):
        for member in self.members:
            member.reload(**settings)
        wait_until(lambda: not any(member.stats()["fleet_file_is_behind"] for member in self.members), "the layout")


class SharedLoad(Background):
    """Each key has one writer, which counts upwards through any proxy. Readers go through any too, and must never see
    a confirmed number that a later confirmed one had replaced. Two more clients share a counter and contest locks."""

    def __init__(self, proxies, keys=40, patience=5):
        self.steps = [self._write, self._read, self._read, self._contend, self._contend]
        super().__init__(len(self.steps), usual_rounds=40)
        self.proxies, self.patience = list(proxies), patience
        self.keys = [f"shared:{i}" for i in range(keys)]
        self.latest = dict.fromkeys(self.keys, 0)
        self.confirmed = set()
        self.stale, self.errors, self.counts, self.wins = [], [], [], []
        self.hits = self.misses = 0

    def __enter__(self):
        with self.proxies[0].connect() as client:
            client.set_all(dict.fromkeys([*self.keys, "counter"], "0"))
        self.confirmed |= {(key, 0) for key in self.keys}
        self.numbers, self.locks = itertools.count(1), [itertools.count(), itertools.count()]
        return super().__enter__()

    def __exit__(self, kind, *_):
        super().__exit__(kind)
        assert self.stale == [] and self.hits > 0

    def assert_flawless(self):
        assert self.errors == [] and self.misses == 0
        assert sorted(self.counts) == list(range(1, len(self.counts) + 1)), "an increment was lost"
        assert len(self.wins) == len(set(self.wins)) > 0, "a lock had two winners"

    def _run(self, number):
        choices = random.Random(number)
        while not self.stopping.is_set():
            # A proxy that is stopped or frozen is the test's own doing.
            with suppress(OSError), choices.choice(self.proxies).connect() as client:
                client.socket.settimeout(self.patience)
                for _ in range(5):
                    self.steps[number](client, choices, number)
            self.rounds[number] += 1

    def _reply(self, line):
        if not line:
            raise ConnectionError
        if b"ERROR" in line:
            self.errors.append(line)
        return line.strip()

    def _write(self, client, choices, _):
        key, number = choices.choice(self.keys), next(self.numbers)
        if self._reply(client.set(key, str(number))) == b"STORED":
            self.confirmed.add((key, number))
            self.latest[key] = number

    def _read(self, client, *_):
        before = dict(self.latest)
        client.send(f"get {' '.join(self.keys)}\r\n")
        hits, ending = client.values()
        self._reply(ending)
        self.hits += len(hits)
        self.misses += len(self.keys) - len(hits)
        self.stale += [(key, value) for key, value in hits
                       if int(value) < before[key] and (key, int(value)) in self.confirmed]

    def _contend(self, client, _, number):
        if (count := self._reply(client.ask("incr counter 1"))).isdigit():
            self.counts.append(int(count))
        lock = next(self.locks[number % 2])
        if self._reply(client.set(f"lock:{lock}", "x", "add")) == b"STORED":
            self.wins.append(lock)
