"""Ejection and rejoining, and what clients get in between."""

import pytest
from harness.pool import QUICK_PROBES
from harness.servers import free_port
from harness.wire import wait_until

ITEMS = {f"item:{i}": b"%d" % i for i in range(200)}
NEVER_EJECT = {"interval": "1h", "failures": 1000}


@pytest.mark.parametrize("distribution", ["ketama", "rendezvous", "modula"])
def test_a_killed_backend_is_ejected_with_no_traffic_and_rejoins(lab, distribution):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, threads=2, ring={"distribution": distribution}, read_errors="error")
    clients = [lab.connect(proxy), lab.connect(proxy)]
    assert [b["share"] for b in proxy.backends().values()] == pytest.approx([1 / 3] * 3, abs=0.02)

    servers[1].kill()
    proxy.wait_for("b1", "down")
    assert [b["share"] for b in proxy.backends().values()] == pytest.approx([0.5, 0, 0.5], abs=0.02)
    clients[0].set_all(ITEMS)
    assert clients[1].get_all(ITEMS) == ITEMS
    lost = proxy.backends()["b1"]
    assert (lost["ejections"], lost["requests"]) == (1, 0)
    assert "Connection refused" in lost["last_error"]

    servers[1].start()
    proxy.wait_for("b1", "up")
    clients[1].set_all(ITEMS)
    assert clients[0].get_all(ITEMS) == ITEMS
    assert len(lab.connect(servers[1]).get_all(ITEMS)) > 40
    wait_until(lambda: "is up" in proxy.log())
    assert proxy.log().count(f"b1 ({servers[1].address}) is down: cannot connect") == 1
    assert proxy.log().count("is up") == 1


def test_a_frozen_backend_is_ejected(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, timeout="200ms")
    servers[0].freeze()
    proxy.wait_for("b0", "down")
    wait_until(lambda: "is down: backend timeout" in proxy.log())
    lab.connect(proxy).set_all(ITEMS)
    servers[0].thaw()
    proxy.wait_for("b0", "up")


def test_failed_requests_eject_after_exactly_the_set_number(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, health={"interval": "1h", "failures": 4})
    wait_until(lambda: servers[0].stat("bytes_written") > 0, "the first probe")
    client, key = lab.connect(proxy), proxy.keys_of("b0", 1)[0]
    servers[0].kill()
    for _ in range(4):
        assert proxy.backends()["b0"]["state"] == "up"
        assert client.set(key, "x") == b"SERVER_ERROR cannot connect to backend\r\n"
    proxy.wait_for("b0", "down")
    assert client.set(key, "x") == b"STORED\r\n"


def test_a_backend_that_answers_only_probes_is_ejected(lab):
    proxy = lab.proxy([lab.fake()], timeout="100ms")
    client = lab.connect(proxy)
    assert [client.get("k") for _ in range(3)] == [None] * 3
    wait_until(lambda: proxy.backends()["b0"]["ejections"] == 1)


@pytest.mark.parametrize("incident", ["stall", "reset"])
def test_one_incident_counts_once_however_many_threads_see_it(lab, incident):
    relay, = lab.relays(1)
    proxy = lab.proxy([relay], threads=4, timeout="1s", health={"interval": "30ms", "failures": 3})
    clients, held = [lab.connect(proxy) for _ in range(4)], []
    assert [client.get("k") for client in clients] == [None] * 4
    assert proxy.backends()["b0"]["connections"] == 4
    relay.holds = lambda data: not held.append(data)
    for client in clients:
        client.send("get k\r\n")
    wait_until(lambda: held.count(b"get k\r\n") == 4 and len(held) > 4, "every worker and the probe to be held")
    if incident == "reset":
        relay.holds = lambda data: False
        relay.drop_connections()
    assert [client.line() for client in clients] == [b"END\r\n"] * 4
    relay.release()
    relay.wait_for_probes(3)
    assert proxy.backends()["b0"]["ejections"] == 0


@pytest.mark.parametrize("outage", ["stall", "cut"])
def test_a_backend_that_keeps_failing_stays_out_longer_each_time(lab, outage):
    relay, other = lab.relays(2)
    proxy = lab.proxy([relay, other], timeout="200ms", warm_up="0s", health=QUICK_PROBES | {"successes": 4})
    begin, end = (relay.server.freeze, relay.server.thaw) if outage == "stall" else (relay.cut, relay.mend)
    relay.wait_for_probes(3)  # a server that has never answered is not held to account
    for needed in [4, 8, 16, 32]:
        begin()
        proxy.wait_for("b0", "down")
        before = relay.probes
        end()
        proxy.wait_for("b0", "up")
        assert relay.probes - before >= needed - 1  # one may have been under way


def test_a_data_connection_that_died_in_silence_is_replaced_before_a_client_needs_it(lab):
    relay, = lab.relays(1)
    proxy = lab.proxy([relay], timeout="300ms", read_errors="error")
    client = lab.connect(proxy)
    client.expect("set k 0 0 1\r\n2\r\n", "STORED\r\n")
    assert client.ask("decr k 1") == b"1\r\n"  # no probe sends that
    wait_until(lambda: relay.connections_with(b"decr", b"stats"), "the connection to ask which process it has reached")
    assert client.get("k") == b"1"
    relay.forget(b"decr")
    wait_until(relay.swallowed.is_set, "the idle connection to be tried")
    wait_until(lambda: proxy.backends()["b0"]["dead_connections"] == 1)
    client.expect("set k 0 0 1\r\n5\r\nincr k 1\r\nget k\r\n", "STORED\r\n6\r\nVALUE k 0 1\r\n6\r\nEND\r\n")
    assert (proxy.stats()["failed_requests"], proxy.backends()["b0"]["ejections"]) == (0, 0)


def test_on_failure_fail_keeps_the_ring(lab):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, on_failure="fail")
    client = lab.connect(proxy)
    lost, kept = proxy.keys_of("b0", 1)[0], proxy.keys_of("b1", 1)[0]
    servers[0].kill()
    proxy.wait_for("b0", "down")
    assert client.set(lost, "x") == client.ask("flush_all") == b"SERVER_ERROR backend is down\r\n"
    assert client.set(kept, "x") == b"STORED\r\n"
    assert client.get_all([lost, kept]) == {kept: b"x"}
    assert lab.connect(servers[1]).get(lost) is None
    servers[0].start()
    proxy.wait_for("b0", "up")
    assert client.set(lost, "x") == b"STORED\r\n"


@pytest.mark.parametrize("read_errors", ["miss", "error"])
def test_what_each_command_gets_from_a_dead_backend(lab, read_errors):
    client = lab.connect(lab.proxy([f"127.0.0.1:{free_port()}"], health=NEVER_EJECT, read_errors=read_errors))
    error = "SERVER_ERROR cannot connect to backend\r\n"
    for read, miss in [("get a b", "END\r\n"), ("gats 0 a", "END\r\n"), ("me a", "EN\r\n"), ("mg a v q", ""),
                       ("mg a Oo v s k", "EN Oo ka\r\n"), ("mg YQ== k b", "EN kYQ== b\r\n")]:
        client.expect(f"{read}\r\nmn\r\n", (miss if read_errors == "miss" else error) + "MN\r\n")
    for write in ["set a 0 0 1\r\nx", "delete a", "incr a 1", "touch a 0", "ms a 1 q\r\nx", "md a q", "ma a",
                  "flush_all"]:
        client.expect(f"{write}\r\nmn\r\n", error + "MN\r\n")
    client.expect("set a 0 0 1 noreply\r\nx\r\nflush_all noreply\r\nmn\r\n", "MN\r\n")


def test_it_starts_with_all_backends_down_and_recovers(lab):
    servers = lab.servers(2)
    for server in servers:
        server.kill()
    proxy = lab.proxy(servers)
    proxy.wait_for("b0", "down")
    proxy.wait_for("b1", "down")
    client = lab.connect(proxy)
    assert (proxy.http("/healthz")[0], proxy.http("/readyz")[0]) == (200, 503)
    assert client.ask("version") == b"VERSION 1.6.18-ketamux\r\n"
    assert client.stats()["curr_connections"] == "1"
    assert client.set("k", "x") == client.ask("flush_all") == b"SERVER_ERROR no backend is up\r\n"
    assert client.get("k") is None

    servers[1].start()
    proxy.wait_for("b1", "up")
    assert proxy.http("/readyz")[0] == 200
    client.set_all(ITEMS)
    assert client.get_all(ITEMS) == ITEMS


def test_it_is_not_ready_before_any_backend_has_answered(lab):
    proxy = lab.proxy([f"127.0.0.1:{free_port()}"], health=NEVER_EJECT)
    wait_until(lambda: proxy.http("/readyz")[0] == 503)
