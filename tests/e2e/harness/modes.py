"""The ways in which a proxy may run, for the tests whose promise holds in all of them."""

from dataclasses import dataclass

import pytest
from harness.servers import Stunnel, free_port, named, shared_part_of
from harness.wire import wait_until


@dataclass(frozen=True)
class Mode:
    name: str
    threads: int = 2
    replicas: int = 1
    warms_up: bool = False
    has_peer: bool = False  # another proxy, which has no clients and follows every reload
    is_in_fleet: bool = False
    is_secured: bool = False  # TLS on both sides, and a login for clients
    caches_near: bool = False
    has_extras: bool = False  # a spare, and a mirror of all keys

    @property
    def spreads_keys(self):
        """Whether a key can have more than one place."""
        return self.replicas > 1 or self.warms_up

    def first_backends(self, servers):
        """What `start` begins with. Before a warm-up the last has nearly all keys, so all the others' keys move."""
        *others, last = named(servers)
        return [*others, last | {"weight": 100} if self.warms_up else last]

    def start(self, lab, servers, **settings):
        """A proxy whose backends b0, b1 and so on are `servers`."""
        settings = {"threads": self.threads, "replicas": self.replicas,
                    "warm_up": "1h" if self.warms_up else "0s"} | settings
        if self.caches_near:
            settings = {"near_cache": {"prefixes": [""], "ttl": "1h", "memory": "256KiB"}} | settings
        if self.is_in_fleet:
            settings |= {"fleet": lab.fleet_settings(), "state_dir": str(lab.folder / f"state-{free_port()}")}
        if self.is_secured:
            fronts = lab.keep(Stunnel(lab.folder, lab.authority.local, servers)).addresses
            return lab.secure_proxy(fronts, with_login=True, backend_tls={"ca": lab.authority.file}, **settings)
        backends = self.first_backends(servers)
        if self.has_extras:
            backends.append({"name": "spare", "address": lab.memcached().address, "spare": True})
            settings |= {"mirror": {"pool": "mirror"}, "pools": {"mirror": {"backends": [lab.memcached().address]}}}
        proxy = lab.proxy([], backends=backends, **settings)
        if self.has_peer:
            proxy.peer = lab.proxy([], backends=backends, **shared_part_of(settings))
            wait_until(lambda: proxy.pool()["other_proxies"] and not proxy.pool()["is_settling"], "the other proxy")
        if self.warms_up:
            proxy.reload(backends=named(servers))
            assert proxy.pool()["warm_up_seconds_left"] > 0
        return proxy


PLAIN = Mode("plain", threads=1)
THREADS = Mode("threads")
REPLICAS = Mode("replicas", replicas=2)
WARM_UP = Mode("warm-up", warms_up=True)
PEER = Mode("peer", has_peer=True)
FLEET = Mode("fleet", is_in_fleet=True)
TLS = Mode("tls", is_secured=True)
NEAR_CACHE = Mode("near-cache", caches_near=True)
EXTRAS = Mode("spare-and-mirror", has_extras=True)
MODES = [PLAIN, THREADS, REPLICAS, WARM_UP, PEER, FLEET, TLS, NEAR_CACHE, EXTRAS]


def only_in(*modes):
    """Takes the place of the `mode` fixture."""
    return pytest.mark.parametrize("mode", modes, ids=lambda mode: mode.name)


def first_in_every_mode(names, first, *others):
    """Parameters for a test that is slow: the first case runs in every mode, and the others with threads alone."""
    cases = [(mode, first) for mode in MODES] + [(THREADS, case) for case in others]
    rows = [(mode, *(case if "," in names else [case])) for mode, case in cases]
    return pytest.mark.parametrize(f"mode, {names}", rows, ids=lambda value: getattr(value, "name", None))
