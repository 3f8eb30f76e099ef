"""A new process takes the ports and the clients from a running one."""

import json
import select
import socket
import subprocess
import time

import pytest
from harness.fleet import Fleet, SharedLoad
from harness.load import Load
from harness.modes import NEAR_CACHE, REPLICAS, THREADS, WARM_UP, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import free_port
from harness.wire import PATIENCE, Connection, wait_until


def second_copy(proxy, *flags):
    return subprocess.run([proxy.binary, "-c", proxy.file, *flags], capture_output=True, text=True, timeout=PATIENCE)


def meeting_point(proxy):
    return f"\0ketamux {proxy.config['admin']}"


def play_successor(lab, proxy):
    successor = lab.keep(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    successor.settimeout(PATIENCE)
    successor.connect(meeting_point(proxy))
    return successor


def read_up_to(line, kind):
    """Gives the messages. Reading without room for descriptors discards them."""
    messages = [line.recv(1 << 16)]
    while not messages[-1].startswith(kind):
        assert messages[-1], "the line broke off"
        messages.append(line.recv(1 << 16))
    return messages


def play_predecessor(lab, proxy):
    """Starts a successor of a proxy that has been closed. Gives it, and the line to it."""
    meeting = lab.keep(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    meeting.settimeout(PATIENCE)
    meeting.bind(meeting_point(proxy))
    meeting.listen()
    successor = subprocess.Popen([proxy.binary, "-c", proxy.file, "--takeover"], stderr=subprocess.PIPE, text=True)
    lab.stack.callback(successor.kill)
    line = lab.keep(meeting.accept()[0])
    line.settimeout(PATIENCE)
    return successor, line


def test_no_connection_is_refused_or_closed(lab):
    path = str(lab.folder / "s")
    proxy = lab.proxy(lab.servers(2), read_errors="error")
    proxy.reload(listen=[proxy.config["listen"], path])
    idle = lab.connect(proxy)
    with Load(proxy, clients=3) as steady, Load(proxy, clients=1, reconnects=True, prefix="churn") as churn:
        for threads in [2, 1, 2]:
            proxy.take_over(threads=threads)
            steady.go_on()
    assert sum(steady.misses + churn.misses) == 0
    assert idle.stats()["pid"] == str(proxy.process.pid)
    assert lab.keep(Connection(path)).get("k") is None


@only_in(THREADS, REPLICAS, WARM_UP, NEAR_CACHE)
def test_takeovers_under_writes_undo_none_and_show_no_old_value(lab, mode):
    proxy = mode.start(lab, lab.servers(3))
    with SharedLoad([proxy]) as load, Load(proxy, clients=2) as pipelines:
        for _ in range(6):
            proxy.take_over()
            load.go_on(10)
    load.assert_flawless()
    assert sum(pipelines.misses) == 0


@only_in(REPLICAS, WARM_UP, NEAR_CACHE)
def test_the_new_process_serves_only_when_the_old_one_has_ended_its_writes(lab, mode):
    pool = Pool(lab, mode=mode)
    key, = pool.fill(1)
    pool.relays[0].holds = lambda data: b"\r\n200\r\n" in data
    pool.writer.send(f"set {key} 0 0 3\r\n200\r\n")
    assert pool.relays[0].held.wait(PATIENCE)
    with pool.proxy.taking_over():
        late = lab.connect(pool.proxy)
        late.send(f"get {key}\r\n" if mode.caches_near else f"set {key} 0 0 3\r\n300\r\n")
        is_served_meanwhile = select.select([late.socket], [], [], 0.3)[0] != []
        pool.relays[0].release()
        assert pool.writer.line() == b"STORED\r\n"
    late.values() if mode.caches_near else late.line()
    last = NEW if mode.caches_near else b"300"
    assert late.get(key) == pool.on_server(0, [key])[key] == last
    assert not is_served_meanwhile


@pytest.mark.parametrize("before, after, replies", [
    ("se", "t k 0 0 2\r\nab\r\n", "STORED\r\n"),
    ("set k 0 0 4\r\nmn", "\r\n\r\n", "STORED\r\n"),
    ("set k 0 0 20\r\n12345678", "version\r\n!\r\n\r\n", "SERVER_ERROR object too large for cache\r\n"),
], ids=["line", "value", "refused value"])
def test_a_client_goes_on_in_the_middle_of_a_command(lab, before, after, replies):
    proxy = lab.proxy([lab.memcached()], limits={"value_size": 10})
    client = lab.connect(proxy)
    client.send(before)
    wait_until(lambda: proxy.stats()["bytes_read"] == len(before))
    proxy.take_over()
    client.expect(after + "mn\r\n", replies + "MN\r\n")


def test_a_client_that_does_not_read_holds_nothing_up_and_loses_no_reply(lab):
    proxy = lab.proxy([lab.memcached()])
    client, value = lab.connect(proxy), b"v" * 50_000
    client.set_all({"large": value, "count": b"0"})
    client.send("get large\r\nincr count 1\r\n" * 1000)
    wait_until(lambda: proxy.stats()["bytes_written"] > len(value))
    proxy.take_over()
    assert int(lab.connect(proxy).get("count")) < 1000
    for count in range(1, 1001):
        assert (client.values(), client.line()) == (([("large", value)], b"END\r\n"), b"%d\r\n" % count)


@pytest.mark.parametrize("threads", [1, 2])
def test_memory_that_uploads_hold_is_not_given_to_those_that_wait_for_it(lab, threads):
    limit, value = 16 << 20, b"v" * 900_000
    proxy = lab.proxy([lab.memcached()], limits={"memory": "16MB"}, threads=threads)
    clients = [lab.connect(proxy) for _ in range(24)]
    younger, older = clients[12:], clients[:12]  # which are handed over first
    line = b"set k 0 0 %d\r\n" % len(value)
    for client in younger:
        client.send(line + value[:-1])
    wait_until(lambda: proxy.stats()["bytes_read"] == 12 * (len(line) + len(value) - 1))
    for client in older:
        client.send(line)
    wait_until(lambda: proxy.stats()["memory_waits"] >= 8)
    proxy.take_over()
    wait_until(lambda: proxy.stats()["clients"] == 24 and proxy.stats()["memory_waits"] >= 8)
    assert proxy.stats()["buffered_bytes"] < limit
    for client in younger:
        client.expect("v\r\n", "STORED\r\n")
    for client in older:
        client.expect(value + b"\r\n", "STORED\r\n")


def test_more_listeners_and_clients_than_the_line_holds_are_all_passed_on(lab):
    paths = [str(lab.folder / str(i)) for i in range(300)]
    proxy = lab.proxy([lab.memcached()], threads=2)
    proxy.reload(listen=paths)
    clients = [lab.keep(Connection(path)) for path in paths]
    wait_until(lambda: proxy.stats()["clients"] == len(paths))
    proxy.take_over()
    assert {client.ask("mn") for client in clients} == {b"MN\r\n"}


def test_the_last_release_is_not_taken_over(lab):
    proxy = lab.proxy([lab.memcached()])
    proxy.close()
    successor, line = play_predecessor(lab, proxy)
    line.send(b"M")
    assert "stop it, and then start this one" in successor.communicate(timeout=PATIENCE)[1]
    assert successor.returncode == 1 and line.recv(512) == b""


@pytest.mark.parametrize("step, ending", [("offer", "dies"), ("offer", "stalls"), ("pause", "dies"),
                                          ("state", "dies"), ("state", "stalls")])
def test_the_running_process_goes_on_whenever_its_successor_fails(lab, step, ending):
    pool = Pool(lab, timeout="10s")
    key, = pool.fill(1)
    if step == "pause":
        pool.relays[0].holds = lambda data: data.startswith(b"incr")
        pool.reader.send(f"incr {key} 0\r\n")
        assert pool.relays[0].held.wait(PATIENCE)
    successor = play_successor(lab, pool.proxy)
    read_up_to(successor, b"O")
    if step != "offer":
        successor.send(b"W")
        wait_until(lambda: "finishing the requests in flight" in pool.proxy.log())
    if step == "state":
        read_up_to(successor, b"T")
    pool.writer.send(f"set {key} 0 0 3\r\n200\r\n")
    if ending == "dies":
        successor.close()
    wait_until(lambda: "this one goes on" in pool.proxy.log())
    pool.relays[0].release()
    assert pool.writer.line() == b"STORED\r\n" and lab.connect(pool.proxy).get(key) == NEW
    pool.lose(1)
    pool.proxy.take_over()
    assert pool.writer.get(key) == NEW


def test_a_member_is_taken_over_while_its_store_is_down(lab):
    fleet = Fleet(lab)
    member = fleet.members[0]
    client = lab.connect(member)
    assert client.set("k", OLD) == b"STORED\r\n"
    member.take_over(fleet=member.config["fleet"] | {"etcd": [f"http://127.0.0.1:{free_port()}"]})
    assert client.get("k") == OLD and client.set("k", NEW) == b"STORED\r\n"
    assert lab.connect(fleet.members[1]).get("k") == NEW


def test_a_second_copy_by_accident_is_a_plain_error(proxy, client):
    result = second_copy(proxy)
    assert result.returncode == 1 and "address already in use" in result.stderr
    assert client.ask("mn") == b"MN\r\n"


def test_a_successor_that_fails_leaves_the_running_process_alone(lab):
    proxy = lab.proxy([lab.memcached()])
    proxy.file.write_text(json.dumps(proxy.config | {"admin_token_file": "/absent"}))
    assert second_copy(proxy, "--takeover").returncode == 1
    proxy.file.write_text(json.dumps(proxy.config | {"admin": f"127.0.0.1:{free_port()}"}))
    assert "cannot take over: no ketamux" in second_copy(proxy, "--takeover").stderr
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n"
    proxy.reload()
    proxy.take_over()


def test_a_successor_that_is_dismissed_does_not_serve_beside_the_running_process(lab):
    path = lab.folder / "s"
    proxy = lab.proxy([lab.memcached()])
    proxy.reload(listen=str(path))
    with play_successor(lab, proxy) as line:
        version, *_, offer = read_up_to(line, b"O")
        line.send(b"W")
        state = read_up_to(line, b"T")
    proxy.close()
    listener = lab.keep(socket.socket(socket.AF_UNIX))
    listener.bind(str(path))
    listener.listen()
    client = lab.keep(Connection(str(path)))
    client.send("mn\r\n")

    successor, line = play_predecessor(lab, proxy)
    line.send(version)
    socket.send_fds(line, [f"L{path}".encode()], [listener.fileno()])
    line.send(offer)
    assert line.recv(512) == b"W"
    for message in state:
        line.send(message)
    assert line.recv(512) == b"R"
    line.close()
    assert "cannot take over: the running ketamux does not hand over" in successor.communicate(timeout=PATIENCE)[1]
    assert successor.returncode == 1 and path.exists() and select.select([client.socket], [], [], 0)[0] == []


def test_successors_give_up_on_a_frozen_process(lab):
    proxy = lab.proxy([lab.memcached()])
    proxy.freeze()
    for _ in range(3):  # the last finds the queue of connections full
        assert "cannot take over: the running ketamux" in second_copy(proxy, "--takeover").stderr
    proxy.thaw()
    wait_until(lambda: "this one goes on" in proxy.log())
    proxy.take_over()


def test_a_member_leaves_its_fleet_though_its_successor_was_slow(lab):
    """It waits for the successor for longer than a call to etcd may take. Else the fleet would have to expel it."""
    fleet = Fleet(lab, members=1, servers=2, lease="6s", timeout="20s")
    member, relay = fleet.members[0], fleet.relays[0]
    client = lab.connect(member)
    key, = member.keys_of("b0", 1)
    relay.holds = lambda data: key.encode() in data
    client.send(f"set {key} 0 0 1\r\nx\r\n")
    wait_until(relay.held.is_set, "the write")
    with member.taking_over():
        member.freeze()
        relay.release()
        assert client.line() == b"STORED\r\n"
        time.sleep(1.7)  # a quarter of the lease, and some
        member.thaw()
    member.drain("b0")
