"""A new process takes the ports and the clients from a running one."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness.load import Load
from harness.pool import Pool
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


def read_offer(successor):
    """Reading without room for descriptors discards them."""
    messages = []
    while (message := successor.recv(512)) != b"E":
        assert message, "the offer broke off"
        messages.append(message.decode())
    return messages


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


def test_a_client_in_the_middle_of_a_value_is_passed_on_after_it(lab):
    proxy = lab.proxy([lab.memcached()], limits={"value_size": 10})
    old, client = proxy.process, lab.connect(proxy)
    assert client.ask("set k 0 0 20\r\n12345678").startswith(b"SERVER_ERROR object too large")
    proxy.start("--takeover")
    client.send("version\r\n!\r\n")
    assert old.wait(PATIENCE) == 0
    assert client.ask("mn") == b"MN\r\n"


def test_the_first_release_names_the_backends_that_missed_writes_and_is_not_asked_for_more(lab):
    pool = Pool(lab)
    keys, others = pool.fill(10), pool.fill(10, owner="b1")
    pool.proxy.close()
    meeting = lab.keep(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    meeting.bind(meeting_point(pool.proxy))
    meeting.listen()

    def play_first_release():
        with meeting.accept()[0] as line:
            line.send(f"S{pool.relays[0].address}".encode())
            line.send(b"E")
            return line.recv(512)

    with ThreadPoolExecutor() as threads:
        answer = threads.submit(play_first_release)
        pool.proxy.start("--takeover")
    assert answer.result() == b"R"
    assert set(lab.connect(pool.proxy).get_all(keys + others)) == set(others)


def test_a_successor_that_asks_for_the_state_and_gives_up_leaves_the_ring_free_to_change(lab):
    pool = Pool(lab)
    with play_successor(lab, pool.proxy) as successor:
        read_offer(successor)
        successor.send(b"W")
        assert successor.recv(1 << 16).startswith(b"Tketamux state 1 ")
    pool.lose(0)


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


def test_a_successor_that_is_slow_to_read_the_offer_holds_nothing_up(lab):
    paths = [str(lab.folder / str(i)) for i in range(600)]  # more messages than the socket holds
    proxy = lab.proxy([lab.memcached()])
    proxy.reload(listen=paths)
    successor = play_successor(lab, proxy)
    assert successor.recv(512) == b"M"
    assert proxy.http("/healthz")[0] == 200
    assert set(read_offer(successor)) == {"K"} | {"L" + address for address in [*paths, proxy.config["admin"]]}


def test_a_successor_that_is_slow_to_take_clients_holds_no_worker_and_gets_them_all(lab):
    fake = lab.fake()
    proxy = lab.proxy([fake])
    busy, *idle = [lab.connect(proxy) for _ in range(601)]
    wait_until(lambda: proxy.stats()["clients"] == 601)
    busy.send("incr k 1\r\n")
    backend = fake.accept()
    successor = play_successor(lab, proxy)
    read_offer(successor)
    successor.send(b"R")
    assert successor.recv(512).startswith(b"C")
    backend.expect("", "incr k 1\r\n")
    backend.send("7\r\n")
    assert busy.line() == b"7\r\n"
    assert list(iter(lambda: successor.recv(512), b"")) == [f"C{proxy.config['listen']}".encode()] * len(idle)
    assert proxy.process.wait(PATIENCE) == 0


def test_a_successor_that_never_gets_ready_is_dismissed_and_makes_way(lab):
    proxy = lab.proxy([lab.memcached()], timeout="500ms")
    stalled = play_successor(lab, proxy)
    read_offer(stalled)
    assert stalled.recv(512) == b"D"
    proxy.take_over()


def test_a_successor_that_is_dismissed_does_not_serve_beside_the_running_process(lab):
    proxy = lab.proxy([lab.memcached()])
    proxy.close()
    path = lab.folder / "s"
    proxy.file.write_text(json.dumps(proxy.config | {"listen": str(path)}))
    listener, meeting = (lab.keep(socket.socket(socket.AF_UNIX, kind))
                         for kind in [socket.SOCK_STREAM, socket.SOCK_SEQPACKET])
    for each, address in [(listener, str(path)), (meeting, meeting_point(proxy))]:
        each.settimeout(PATIENCE)
        each.bind(address)
        each.listen()
    successor = subprocess.Popen([proxy.binary, "-c", proxy.file, "--takeover"], stderr=subprocess.PIPE, text=True)
    lab.stack.callback(successor.kill)
    with meeting.accept()[0] as line:
        socket.send_fds(line, [f"L{path}".encode()], [listener.fileno()])
        line.send(b"E")
        line.recv(1, socket.MSG_PEEK)  # its answer crosses the dismissal
        line.send(b"D")
    assert "cannot take over: the running ketamux gave up waiting" in successor.communicate(timeout=PATIENCE)[1]
    assert successor.returncode == 1 and path.exists()


def test_successors_give_up_on_a_frozen_process(lab):
    proxy = lab.proxy([lab.memcached()])
    proxy.freeze()
    for _ in range(3):  # the last finds the queue of connections full
        assert "cannot take over: the running ketamux" in second_copy(proxy, "--takeover").stderr
    proxy.thaw()
    wait_until(lambda: "this one goes on" in proxy.log())
    proxy.take_over()
