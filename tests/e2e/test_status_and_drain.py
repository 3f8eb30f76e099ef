"""The commands by which an operator makes a change, as in the manual's recipes."""

import json

from harness.items import fill, found, wait_until_safe
from harness.servers import named
from harness.wire import wait_until


def test_a_server_is_replaced(lab, command):
    old, other, new = lab.servers(3)
    proxy = lab.proxy([old, other], warm_up="300ms", move_rate="64KiB")
    client = lab.connect(proxy)
    items = fill(client, 1000)
    proxy.reload(backends=named([old, other, new]))
    result = command(proxy, "drain", "b0", "--wait")
    assert (result.returncode, result.stdout) == (0, "b0 is drained, and safe to stop\n") and result.stderr
    old.kill()
    status = command(proxy, "status")
    assert status.returncode == 0 and "safe to stop" in status.stdout and "nothing is wrong" in status.stdout
    proxy.reload(backends=named([None, other, new]))
    assert found(client, items) == items


def test_with_no_replicas_each_server_is_drained_for_its_restart(lab, command):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, warm_up="50ms")
    client = lab.connect(proxy)
    items = fill(client, 1000)
    for server in servers:
        assert command(proxy, "drain", server.address, "--wait").returncode == 0
        server.restart()
        assert command(proxy, "undrain", server.address).returncode == 0
    assert command(proxy, "status", "--wait").returncode == 0
    assert found(client, items) == items


def test_with_replicas_status_waits_between_restarts(lab, command):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, replicas=2, health={"interval": "1s"})
    client = lab.connect(proxy)
    items = fill(client, 1000)
    for server in servers:
        server.restart()
        assert "all copies in place" in command(proxy, "status", "--wait").stdout
    assert found(client, items) == items


def test_a_drain_that_leaves_items_behind_says_so_and_fails(lab, command):
    proxy = lab.proxy([lab.memcached("-X"), lab.memcached()], warm_up="500ms").wait_until_probed()
    result = command(proxy, "drain", "b0", "--wait")
    assert result.returncode == 1 and "keep it running" in result.stdout
    assert "keeps idle items" in result.stderr and "metadump not allowed" in result.stderr


def test_status_fails_and_says_what_is_wrong(lab, command):
    servers = lab.servers(2)
    proxy = lab.proxy(servers).wait_until_probed()
    servers[1].kill()
    proxy.wait_for("b1", "down")
    result = command(proxy, "status")
    assert result.returncode == 1 and "wrong: b1 is down" in result.stdout
    assert any("b1 is down" in each for each in json.loads(command(proxy, "status", "--json").stdout)["problems"])


def test_a_drain_of_an_unknown_or_the_last_backend_is_refused(lab, command):
    proxy = lab.proxy(lab.servers(1))
    assert "no backend is named" in command(proxy, "drain", "b1").stderr
    assert command(proxy, "drain", "b0").returncode == 1 and proxy.backends()["b0"]["state"] == "up"


def test_status_does_not_wait_for_copies_that_nobody_makes(lab, command):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, replicas=2, move_rate="off").wait_until_probed()
    servers[0].restart()
    result = command(proxy, "status", "--wait")
    assert result.returncode == 1 and "no copier is at work" in result.stdout


def test_a_server_that_is_slow_to_come_back_from_its_restart_loses_nothing(lab):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, warm_up="50ms", health={"interval": "200ms"})
    client = lab.connect(proxy)
    items = fill(client, 1000)
    proxy.drain("b0")
    wait_until_safe(proxy, "b0")
    servers[0].kill()
    proxy.drain("b0", "undrain")
    proxy.drain("b1")
    wait_until_safe(proxy, "b1")
    servers[0].start()
    servers[1].restart()
    proxy.drain("b1", "undrain")
    wait_until(lambda: proxy.pool()["has_all_copies"] and not proxy.pool()["warm_up_seconds_left"], "the end")
    assert found(client, items) == items
