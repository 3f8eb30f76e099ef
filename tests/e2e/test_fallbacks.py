"""The proxy says which backends cannot support it fully, why, and what to do."""

import pytest
from harness import awkward
from harness.dialect import Dialect
from harness.pool import Pool
from harness.wire import wait_until

CAUSES = {
    "CAS off": awkward.without_cas,
    "a proxy": awkward.proxy_over_two,
    "full": awkward.full,
    "extstore before 1.6.24": lambda lab: lab.keep(Dialect(awkward.with_extstore(lab), (1, 6, 23))),
    "1.6.9": lambda lab: lab.keep(Dialect(lab.memcached(), (1, 6, 9))),
    "1.6.12": lambda lab: lab.keep(Dialect(lab.memcached(), (1, 6, 12))),
    "flush_all off": lambda lab: lab.memcached("-F"),
}


def fallbacks_as_stand_in(lab, server):
    """After two outages and a new connection, each of which could repeat the warning."""
    pool = Pool(lab, servers=[lab.memcached(), server], health={"interval": "10ms"})
    for _ in range(2):
        with pool.outage(0):
            pool.relays[1].wait_for_probes(2)
    pool.relays[1].drop_connections()
    pool.lose(0)
    pool.relays[1].wait_for_probes(3)
    return pool.proxy, pool.proxy.backends()["b1"]["fallbacks"]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_fallback_is_named_in_the_figures_and_once_in_the_log(lab, cause):
    proxy, fallbacks = fallbacks_as_stand_in(lab, CAUSES[cause](lab))
    assert fallbacks
    for fallback in fallbacks:
        assert fallback["cause"] and fallback["remedy"]
        line, = (line for line in proxy.log().splitlines() if "b1" in line and fallback["cause"] in line)
        assert "warning" in line and fallback["remedy"] in line


def test_an_address_that_leads_to_several_servers_is_found_out(lab):
    balancer = lab.relay(lab.memcached())
    proxy = lab.proxy([balancer]).wait_until_probed()
    balancer.server = lab.memcached()  # for the next connection
    lab.connect(proxy).get("k")
    fallback, = wait_until(lambda: proxy.backends()["b0"]["fallbacks"])
    assert "several servers" in fallback["cause"] and "discover: dns" in fallback["remedy"]
    wait_until(lambda: fallback["cause"] in proxy.log())


def test_a_server_that_restarts_is_not_taken_for_several(lab):
    pool = Pool(lab, count=1, health={"interval": "30ms", "failures": 1000})
    for restarts in range(1, 4):
        pool.servers[0].restart()
        wait_until(lambda: pool.writer.set("k", "x") == pool.reader.set("k", "x") == b"STORED\r\n")
        wait_until(lambda: pool.proxy.backends()["b0"]["restarts"] == restarts)
        pool.relays[0].wait_for_probes(4)
    assert "several servers" not in pool.proxy.log()


@pytest.mark.parametrize("start, release", [(lambda lab: lab.memcached(), (1, 6, 18)),
                                            (awkward.with_extstore, (1, 6, 24))], ids=["stock", "extstore"])
def test_a_release_that_needs_no_fallback_shows_none(lab, version, start, release):
    server = start(lab)
    if version < release:
        server = lab.keep(Dialect(server, release))
    assert fallbacks_as_stand_in(lab, server)[1] == []


def test_the_version_is_learned_anew_with_each_connection(lab, version):
    upgraded, late = lab.keep(Dialect(lab.memcached(), (1, 6, 12))), lab.memcached()
    relay = lab.relay(upgraded)
    late.kill()
    proxy = lab.proxy([relay, late])
    wait_until(lambda: proxy.backends()["b0"]["version"] == "1.6.12" and proxy.backends()["b0"]["fallbacks"])
    assert proxy.backends()["b1"]["version"] is None
    upgraded.version = (1, 6, 24)
    relay.drop_connections()
    late.start()
    wait_until(lambda: [each["version"] for each in proxy.backends().values()] == ["1.6.24", "%d.%d.%d" % version])
    wait_until(lambda: proxy.backends()["b0"]["fallbacks"] == [])
