"""What /stats and /fleet say is wrong, which is what the dashboard shows."""

from harness.fleet import Fleet
from harness.wire import wait_until


def titles(document, level=None):
    """The oldest releases of memcached always need a fallback."""
    assert all(each["advice"] for each in document["findings"])
    return [each["title"] for each in document["findings"]
            if level in (None, each["level"]) and not each["title"].startswith("Fallback")]


def test_status_fails_exactly_while_there_is_a_problem(lab, command):
    servers = lab.servers(2)
    proxy = lab.proxy(servers).wait_until_probed()
    assert titles(proxy.stats()) == [] and command(proxy, "status").returncode == 0
    servers[1].kill()
    proxy.wait_for("b1", "down")
    assert titles(proxy.stats(), "problem") == ["b1 is down"] and command(proxy, "status").returncode == 1
    assert proxy.stats()["findings"][0]["backends"] == [{"pool": "default", "name": "b1"}]
    servers[1].start()
    wait_until(lambda: titles(proxy.stats()) == ["b1 has restarted"])
    result = command(proxy, "status")
    assert result.returncode == 0 and "warning: b1 has restarted" in result.stdout


def test_a_restart_between_two_probes_is_a_warning_unless_the_backend_is_drained(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="0s", health={"interval": "30ms", "failures": 100}).wait_until_probed()
    proxy.drain("b0")
    for server in servers:
        server.restart()
    wait_until(lambda: all(each["restarts"] for each in proxy.backends().values()))
    wait_until(lambda: titles(proxy.stats()) == ["b1 has restarted"])
    assert proxy.backends()["b1"]["ejections"] == 0


def test_trouble_of_the_last_seconds_is_counted(lab):
    proxy = lab.proxy(lab.servers(1), limits={"clients": 1})
    assert lab.connect(proxy).get("k") is None
    lab.connect(proxy)
    wait_until(lambda: "Clients are turned away" in titles(proxy.stats(), "warning"))
    assert "1 connection in the last 10 s" in [each["detail"] for each in proxy.stats()["findings"]]


def test_a_finished_change_blames_only_the_member_that_lags(lab, command):
    first, second, third = Fleet(lab, servers=1, lease="1s").members
    first.reload(warm_up="1h")
    wait_until(lambda: third.fleet()["waiting_for"] == ["m1", "m2"])
    assert titles(third.fleet()) == ["A fleet change waits"]
    second.reload(warm_up="1h")
    wait_until(lambda: [each["file_is_behind"] for each in first.fleet()["members"]] == [False, False, True])
    assert (first.fleet()["waiting"], first.fleet()["waiting_for"]) == (None, [])
    wait_until(lambda: titles(first.fleet()) == ["m2 has an outdated file"])
    assert "warning: m2 has an outdated file" in command(first, "status").stdout
    third.file.write_text("backends: [")
    third.http("/reload", "POST")
    wait_until(lambda: "m2 refused a reload" in titles(first.fleet()))
    third.reload(warm_up="1h")
    wait_until(lambda: titles(first.fleet()) == [])


def test_a_member_that_crashes_is_missed_and_one_that_stops_is_not(lab):
    first, second, third = Fleet(lab, servers=2, lease="1s", timeout="500ms").members
    wait_until(lambda: first.pool()["other_proxies"] == 2)
    second.close()
    third.freeze()  # a crash in the moment after a notice can pass for a stop
    try:
        wait_until(lambda: [each["name"] for each in first.fleet()["missing"]] == ["m2"])
        third.kill()
        first.drain("b0")  # or the next roll call would be many seconds away
        wait_until(lambda: first.fleet()["missing"] == [{"name": "m2", "state": "lost"}])
        assert "Proxy m2 is lost" in titles(first.stats(), "warning")
    finally:
        third.kill()
        third.start()
    wait_until(lambda: first.stats()["lost_proxies"] == first.fleet()["missing"] == [])
