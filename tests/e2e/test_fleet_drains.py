"""A drain belongs to a server, in a fleet as at a proxy with none."""

import pytest
from harness.fleet import Fleet
from harness.servers import named
from harness.wire import wait_until


class Alone:
    """A proxy with no fleet, which shows what a fleet has to do."""

    def __init__(self, lab):
        self.relays = [lab.relay(server) for server in lab.servers(3)]
        self.members = [lab.proxy(self.relays)]

    def roll_out(self, **settings):
        self.members[0].reload(**settings)


@pytest.fixture(params=["alone", "fleet"])
def proxies(request, lab):
    return Alone(lab) if request.param == "alone" else Fleet(lab, members=2)


def add_pool(proxies, servers, **settings):
    proxies.roll_out(pools={"twin": {"backends": named(servers)} | settings},
                     routes=[{"prefix": "twin", "pool": "twin"}])


def wait_until_drained(proxies, expected):
    """`expected` has the names by pool. A drain of another server, which makes a new view, must not change them."""
    def drained_at(proxy):
        return {name: {backend for backend, each in pool["backends"].items() if each["state"] == "drained"}
                for name, pool in proxy.stats()["pools"].items()}

    def wait_for(names):
        wait_until(lambda: all(drained_at(proxy) == names for proxy in proxies.members), f"the drains {names}")

    wait_for(expected)
    pool = next(iter(expected))
    proxies.members[0].drain("b2", pool=pool)
    wait_for({name: backends | {"b2"} for name, backends in expected.items()})
    proxies.members[-1].drain("b2", "undrain", pool)
    wait_for(expected)


@pytest.mark.parametrize("change", ["renamed", "swapped", "replaced", "pool renamed"])
def test_a_drain_stays_with_its_server_and_passes_to_a_new_one_of_its_name(lab, proxies, change):
    first, second, third = proxies.relays
    proxies.members[0].drain("b0")
    wait_until_drained(proxies, {"default": {"b0"}})
    if change == "pool renamed":
        for member in proxies.members:
            del member.config["backends"]
        proxies.roll_out(routes=[{"prefix": "key", "pool": "new"}],
                         pools={"new": {"backends": named(proxies.relays), "cache_name": "default"}})
        return wait_until_drained(proxies, {"new": {"b0"}})
    backends, drained = {"renamed": ([None, second, third, first], "b3"),
                         "swapped": ([second, first, third], "b1"),
                         "replaced": ([lab.memcached(), second, third], "b0")}[change]
    proxies.roll_out(backends=named(backends))
    wait_until_drained(proxies, {"default": {drained}})


@pytest.mark.parametrize("naming", [{}, {"cache_name": "default"}], ids=["by servers", "by name"])
def test_a_drain_holds_in_all_pools_of_its_cache(proxies, naming):
    add_pool(proxies, proxies.relays, **naming)
    proxies.members[0].drain("b0")
    wait_until_drained(proxies, {"default": {"b0"}, "twin": {"b0"}})
    proxies.members[-1].drain("b0", "undrain", "twin")
    wait_until_drained(proxies, {"default": set(), "twin": set()})


def test_pools_that_become_one_cache_share_their_drains(lab, proxies):
    add_pool(proxies, [*proxies.relays, lab.memcached()])
    proxies.members[0].drain("b0", pool="twin")
    add_pool(proxies, proxies.relays)
    wait_until_drained(proxies, {"default": {"b0"}, "twin": {"b0"}})


def test_a_drain_ends_with_its_pool(lab):
    proxies = Alone(lab)
    add_pool(proxies, [proxies.relays[0], lab.memcached()])
    proxies.members[0].drain("b0", pool="twin")
    proxies.roll_out(pools={}, routes=[])
    add_pool(proxies, proxies.relays)
    wait_until_drained(proxies, {"default": set(), "twin": set()})


def test_a_fleet_keeps_a_drain_that_its_store_does_not_have(lab):
    fleet = Fleet(lab, members=1)
    outsider = lab.proxy(fleet.relays)
    outsider.drain("b0")
    wait_until_drained(fleet, {"default": {"b0"}})
    fleet.join()
    wait_until_drained(fleet, {"default": {"b0"}})
    fleet.members[0].drain("b0", "undrain")
    outsider.wait_for("b0", "up")
