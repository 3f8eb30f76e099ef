"""Idle items outlast any number of changes of the ring, though the proxy remembers only a few earlier rings."""

import pytest
from harness.items import fill, found, wait_until_moved, wait_until_safe
from harness.modes import PEER, REPLICAS, THREADS
from harness.servers import named
from harness.wire import wait_until


def wait_until_warm(proxy):
    wait_until(lambda: not proxy.pool()["warm_up_seconds_left"], "the warm-up to end")


def test_idle_items_outlast_any_number_of_drains_and_added_servers(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, warm_up="10ms")
    client = lab.connect(proxy)
    items = fill(client, 500)
    for turn in range(12):
        servers.append(lab.memcached())
        for change in (lambda: proxy.reload(backends=named(servers)), lambda: proxy.drain(f"b{turn}"),
                       lambda: proxy.drain(f"b{turn}", "undrain")):
            change()
            wait_until_warm(proxy)
            wait_until_moved(proxy)
    assert found(client, items) == items and "may miss" not in proxy.log()


def test_idle_items_outlast_any_number_of_drains_beside_a_server_that_stays_drained(lab):
    proxy = lab.proxy(lab.servers(16), warm_up="10ms")
    items = fill(lab.connect(proxy), 500)
    for change in [("b0", "drain"), *[(f"b{i}", verb) for i in range(1, 16) for verb in ("drain", "undrain")]]:
        proxy.drain(*change)
        wait_until_warm(proxy)
        wait_until_moved(proxy)
    assert found(lab.connect(proxy), items) == items and "may miss" not in proxy.log()


def test_a_server_that_is_out_during_a_renewal_keeps_its_items(lab):
    servers = lab.relays(3)
    proxy = lab.proxy(servers, warm_up="10ms")
    client = lab.connect(proxy)
    items = fill(client, 300)
    servers[2].cut()
    proxy.wait_for("b2", "down")
    for weight in range(2, 10):
        proxy.reload(backends=[named(servers)[0] | {"weight": weight}, *named(servers)[1:]])
        wait_until_warm(proxy)
    servers[2].mend()
    proxy.wait_for("b2", "up")
    wait_until(lambda: "the renewal is over" in proxy.log(), "the renewal")
    kept = {key: items[key] for key in proxy.keys_of("b2", 10, "idle")}
    assert found(client, kept) == kept


def change_weights(proxy, servers):
    """More often than past rings are remembered."""
    for weight in range(2, 17):
        proxy.reload(backends=[named(servers)[0] | {"weight": weight}, *named(servers)[1:]])
        wait_until_warm(proxy)
        wait_until_moved(proxy)


@pytest.mark.parametrize("mode, drains", [(THREADS, True), (PEER, True), (REPLICAS, False)],
                         ids=["drains", "drains with a peer", "replicas"])
def test_idle_items_outlast_the_replacement_of_any_number_of_servers(lab, mode, drains):
    """b0 stays throughout."""
    servers = lab.servers(4)
    proxy = mode.start(lab, servers, warm_up="10ms")
    items = fill(lab.connect(proxy), 300)

    def reload():
        proxy.reload(backends=named(servers))
        for each in filter(None, [proxy, proxy.peer]):
            wait_until_warm(each)

    for oldest in range(1, 11):
        servers.append(lab.memcached())
        retired = servers[oldest]
        if drains:
            reload()
            proxy.drain(f"b{oldest}")
            wait_until_safe(proxy, f"b{oldest}")
            retired.kill()
        servers[oldest] = None
        reload()
        retired.kill()
    assert found(lab.connect(proxy), items) == items and "miss" not in proxy.log()


def test_idle_items_outlast_the_drains_of_many_servers_that_stay_in_the_file(lab):
    servers = lab.servers(16)
    proxy = lab.proxy(servers, warm_up="10ms")
    items = fill(lab.connect(proxy), 300)
    for i, server in enumerate(servers[:14]):
        proxy.drain(f"b{i}")
        wait_until_safe(proxy, f"b{i}")
        server.kill()
    assert found(lab.connect(proxy), items) == items


def test_idle_items_outlast_any_number_of_new_routes(lab):
    own, other = lab.servers(2)
    routes = [{"prefix": f"{i}:", "pool": "other"} for i in range(20)]
    proxy = lab.proxy([own], pools={"other": {"backends": [other.address]}}, routes=routes[:1])
    items = fill(lab.connect(proxy), 100)
    for count in range(2, len(routes)):
        proxy.reload(routes=routes[:count])
        wait_until(lambda: proxy.log().count("the old items are") == proxy.log().count("the renewal is over"))
    assert found(lab.connect(proxy), items) == items


def test_old_items_are_renewed_as_they_are_and_hidden_ones_stay_hidden(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="10ms")
    client = lab.connect(proxy)
    items, deleted = fill(client, 100), fill(client, 100, "deleted")
    # This leaves b1 with old values of the keys that it loses, and gets back in the end.
    proxy.reload(backends=[named(servers)[0] | {"weight": 50}, named(servers)[1]])
    wait_until_warm(proxy)
    for key in deleted:
        client.expect(f"delete {key}\r\n", "DELETED\r\n")
    marked = [f"marked{i}" for i in range(10)]
    for key in marked:
        client.expect(f"ms {key} 1\r\n1\r\nmd {key} I\r\n", "HD\r\n" * 2)
    client.expect("ms brief 1 F7 T1000\r\n1\r\n", "HD\r\n")
    change_weights(proxy, servers)
    assert found(client, items) == items and not found(client, deleted)
    _, flags, lifetime = client.ask("mg brief f t").split()
    assert flags == b"f7" and 900 < int(lifetime[1:]) <= 1000
    assert {tuple(client.ask(f"mg {key}").split()) for key in marked} - {(b"EN",)} == {(b"HD", b"X", b"W")}


@pytest.mark.parametrize("options, settings, report", [
    ([], {"move_rate": "off"}, "UTC may miss"),
    (["-X"], {}, "could not be renewed"),
    (["-M"], {}, "could not be renewed: it runs with -M"),
], ids=["no copier", "no listing", "no evictions"])
def test_old_items_that_cannot_be_renewed_are_reported(lab, options, settings, report):
    servers = [lab.memcached(*options) for _ in range(2)]
    proxy = lab.proxy(servers, warm_up="10ms", **settings)
    fill(lab.connect(proxy), 100)
    for weight in range(2, 17):
        proxy.reload(backends=[named(servers)[0] | {"weight": weight}, named(servers)[1]])
        wait_until_warm(proxy)
    wait_until(lambda: report in proxy.log(), "the report")
