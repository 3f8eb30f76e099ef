"""A new process takes the ports and the clients from a running one."""

import json
import subprocess

from harness.load import Load
from harness.pool import NEW, OLD, Pool
from harness.servers import free_port
from harness.wire import PATIENCE, Connection


def take_over(proxy):
    old = proxy.process
    proxy.start("--takeover")
    assert old.wait(PATIENCE) == 0


def second_copy(proxy, *flags):
    return subprocess.run([proxy.binary, "-c", proxy.file, *flags], capture_output=True, text=True, timeout=PATIENCE)


def test_no_connection_is_refused_or_closed(lab):
    path = str(lab.folder / "s")
    proxy = lab.proxy(lab.servers(2), read_errors="error")
    proxy.reload(listen=[proxy.config["listen"], path])
    idle = lab.connect(proxy)
    with Load(proxy, clients=3) as steady, Load(proxy, clients=1, reconnects=True, prefix="churn") as churn:
        for threads in [2, 1, 2]:
            proxy.file.write_text(json.dumps(proxy.config | {"threads": threads}))
            take_over(proxy)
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


def test_a_backend_that_missed_writes_is_not_trusted_by_the_successor(lab):
    pool = Pool(lab)
    keys, others = pool.fill(10), pool.fill(10, owner="b1")
    pool.lose(0)
    pool.store(keys, NEW)
    take_over(pool.proxy)
    pool.regain(0)
    assert OLD not in pool.read(keys)
    assert pool.hits(others) == 10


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
    take_over(proxy)
