"""What Kubernetes and systemd need of the proxy."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import pytest
from harness.fleet import Fleet
from harness.load import Load
from harness.node import publish
from harness.pool import NEW, OLD, Pool
from harness.servers import accepts, free_port, named
from harness.wire import PATIENCE, Connection, wait_until


def test_watch_config_follows_a_swapped_link_and_the_files_that_the_config_names(lab):
    servers = lab.servers(2)
    proxy = lab.secure_proxy(servers[:1], with_tls=False, with_login=True, watch_config=True)
    grown = json.dumps(proxy.config | {"backends": named(servers)})
    publish(lab.folder, "..1", {proxy.file.name: grown, "users": "app:secret\n"})
    wait_until(lambda: "b1" in proxy.backends())
    publish(lab.folder, "..2", {proxy.file.name: "backends: [", "users": "app:secret\n"})
    wait_until(lambda: proxy.stats()["last_reload_failed"])
    publish(lab.folder, "..3", {proxy.file.name: grown, "users": "app:secret\n"})
    wait_until(lambda: not proxy.stats()["last_reload_failed"])
    lab.file("users", "app:changed\n")
    wait_until(lambda: proxy.stats()["reloads"] == 3)
    assert lab.keep(Connection(proxy.port)).log_in("app changed") == b"STORED\r\n"
    assert proxy.stats()["reload_failures"] == 1


@pytest.mark.parametrize("way", ["in place", "anew", "through a link"])
def test_watch_config_waits_for_a_writer_that_pauses_at_the_end_of_a_line(lab, way):
    servers, folder = lab.servers(3), lab.folder / "elsewhere"
    proxy = lab.proxy(servers[:2], watch_config=True)
    settings = "".join(f"{key}: {json.dumps(value)}\n" for key, value in proxy.config.items() if key != "backends")
    first, *rest = (f"  - {json.dumps(backend)}\n" for backend in named(servers))
    if way == "through a link":
        folder.mkdir()
        proxy.file.symlink_to(proxy.file.rename(folder / "real.yml"))
    assert proxy.http("/reload", "POST")[0] == 200
    if way == "anew":
        proxy.file.unlink()
    with proxy.file.open("w") as file:
        print(settings + "backends:\n" + first, end="", file=file, flush=True)
        assert proxy.http("/reload", "POST") == (400, f"{proxy.file} is still being written\n")
        start = proxy.stats()["uptime_seconds"]
        wait_until(lambda: proxy.stats()["uptime_seconds"] >= start + 2, "the watch to have looked several times")
        assert list(proxy.backends()) == ["b0", "b1"]
        file.writelines(rest)
    wait_until(lambda: list(proxy.backends()) == ["b0", "b1", "b2"])
    assert "removed" not in proxy.log()


def test_expand_env_serves_reloads_and_works_offline(lab, run, monkeypatch):
    server = lab.memcached()
    monkeypatch.setenv("SERVER", server.address)
    monkeypatch.setenv("ODD", "x}], threads: 9 # ${SERVER}")
    entries = [{"address": "${SERVER}", "name": "${UNSET:-first}", "zone": "${ODD}"}]
    proxy = lab.proxy([], backends=entries, threads="${UNSET:-2}", flags=["--expand-env"])
    proxy.reload()
    assert proxy.backends()["first"]["zone"] == os.environ["ODD"] and proxy.stats()["threads"] == 2
    for command in (["check", "-c"], ["ring", "-c"], ["locate", "k", "-c"], ["diff", proxy.file]):
        assert run(*command, proxy.file, "--expand-env").returncode == 0
        assert run("--expand-env", *command, proxy.file).returncode == 0
        assert run(*command, proxy.file).returncode == 1
    missing = run("check", "--expand-env", "-c", lab.file("k.yml", "backends:\n  - ${UNSET}\n"))
    assert "k.yml:2:5: the variable 'UNSET' is not set" in missing.stderr


def test_after_term_it_serves_for_the_delay_and_is_not_ready(lab):
    proxy = lab.proxy(lab.servers(1), shutdown_delay="1h")
    proxy.process.terminate()
    wait_until(lambda: proxy.http("/readyz") == (503, "stopping\n"))
    assert lab.connect(proxy).set("k", "x") == b"STORED\r\n" and proxy.http("/healthz")[0] == 200
    proxy.reload(shutdown_delay="50ms")
    proxy.process.terminate()
    assert proxy.process.wait(PATIENCE) == 0
    proxy.start()
    proxy.process.terminate()
    assert proxy.process.wait(PATIENCE) == 0


def test_it_is_not_ready_while_it_finishes_a_request(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], timeout="1h")
    server.freeze()
    lab.connect(proxy).send("get k\r\n")
    wait_until(lambda: proxy.stats()["gets"] == 1)
    proxy.process.terminate()
    wait_until(lambda: not accepts(proxy.port))
    assert proxy.http("/readyz")[0] == 503
    server.thaw()
    assert proxy.process.wait(PATIENCE) == 0


def test_readiness_for_one_pool(lab):
    proxy = lab.proxy(lab.servers(1), pools={"spare": {"backends": named([f"127.0.0.1:{free_port()}"])}})
    proxy.wait_for("b0", "down", "spare")
    statuses = [proxy.http("/readyz" + query)[0] for query in ("", "?pool=default", "?pool=spare", "?pool=other")]
    assert statuses == [503, 200, 503, 404]


def with_drain(relays, name):
    return [entry | {"drained": entry["name"] == name} for entry in named(relays)]


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_drain_in_the_file(lab, run, replicas):
    pool = Pool(lab, warm_up="1h", replicas=replicas, state_dir=str(lab.folder / "state"))
    proxy, keys, before = pool.proxy, pool.fill(20), lab.file("before.yml", pool.proxy.file.read_text())
    proxy.reload(backends=with_drain(pool.relays, "b0"))
    assert proxy.backends()["b0"]["state"] == "drained" and pool.read(keys) == {OLD}
    assert proxy.http("/pools/default/backends/b0/undrain", "POST")[0] == 409
    assert run("locate", "-c", proxy.file, keys[0]).stdout.split()[1] == proxy.locate(keys[0])["backend"] != "b0"
    assert 0.3 < json.loads(run("diff", "--json", before, proxy.file).stdout)["pools"]["default"]["moved"] < 0.37
    proxy.reload(warm_up="0s")
    pool.store(keys, NEW)
    proxy.restart()
    assert proxy.backends()["b0"]["state"] == "drained"
    proxy.reload(backends=named(pool.relays))
    proxy.wait_for("b0", "up")
    assert OLD not in lab.connect(proxy).get_all(keys).values()


def test_a_drain_in_the_files_of_a_fleet_needs_a_majority(lab):
    fleet = Fleet(lab)
    fleet.members[0].reload(backends=with_drain(fleet.relays, "b0"))
    assert fleet.members[0].stats()["fleet_file_is_behind"] and fleet.members[0].backends()["b0"]["state"] == "up"
    fleet.roll_out(backends=with_drain(fleet.relays, "b0"))
    fleet.wait_for("b0", "drained")
    fleet.roll_out(backends=named(fleet.relays))
    fleet.wait_for("b0", "up")


def test_json_logs_and_levels(lab, run):
    server, name = lab.memcached(), 'a "quoted\\ name \u00e9'
    proxy = lab.proxy([], backends=[{"address": server.address, "name": name}],
                      log={"format": "json", "level": "debug"})
    server.kill()
    wait_until(lambda: "is down" in proxy.log())
    proxy.reload(log={"format": "JSON", "level": "warning"})
    server.start()
    proxy.wait_for(name, "up")
    server.kill()
    wait_until(lambda: proxy.log().count("is down") == 2)
    lines = [json.loads(line) for line in proxy.log().splitlines()]
    assert {line["level"] for line in lines} == {"debug", "info", "warning"} and lines[0]["time"][:2] == "20"
    assert 'backend a "quoted\\ name' in lines[-1]["message"] and "is up" not in proxy.log()
    for line in (each for each in lines if re.search("is down|probe of", each["message"])):
        assert (line["pool"], line["backend"]) == ("default", r'a "quoted\ name \xc3\xa9')
        assert "connect" in line["cause"] and line["cause"] in line["message"]
    assert lines[0].keys() == {"time", "level", "message"}
    failed = run("-c", proxy.file)
    assert failed.returncode == 1 and json.loads(failed.stderr.splitlines()[-1])["level"] == "error"


def test_the_hash_is_that_of_the_config_in_effect(lab, run):
    proxy = lab.proxy(lab.servers(1))
    first = proxy.stats()["config_hash"]
    assert f"hash     {first}\n" in run("check", "-c", lab.file("k.yml", f"# tidy\n{proxy.file.read_text()}")).stdout
    proxy.edit(timeout="2s", threads=3)
    assert proxy.http("/reload", "POST")[0] == 400 and proxy.stats()["config_hash"] == first
    proxy.reload(threads=1)
    assert proxy.stats()["config_hash"] != first


def test_the_reload_command_fails_when_the_reload_does(lab, run):
    proxy = lab.proxy(lab.servers(1))
    proxy.edit(threads=3)
    refused = run("reload", str(proxy.process.pid))
    assert refused.returncode == 1 and "changing 'threads'" in refused.stderr
    proxy.edit(threads=1, replicas=2)
    assert run("reload", str(proxy.process.pid)).returncode == 0 and proxy.pool()["replicas"] == 2
    assert "is not a ketamux" in run("reload", str(os.getpid())).stderr


class ServiceManager:
    """systemd's side of sd_notify(3) and of the descriptor store."""

    PASS_ON = ("import os, sys; numbers = [int(each) for each in sys.argv[1].split()];"
               "[os.dup2(each, 3 + i) for i, each in enumerate(numbers)]; os.closerange(3 + len(numbers), 4096);"
               "os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(numbers)));"
               "os.execv(sys.argv[2], sys.argv[2:])")

    def __init__(self, path):
        self.path, self.messages, self.store = str(path), [], {}
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(self.path)
        threading.Thread(target=self._listen, daemon=True).start()

    def start(self, proxy):
        names, numbers = list(self.store), list(self.store.values())
        self.messages.clear()
        command = [sys.executable, "-c", self.PASS_ON, " ".join(map(str, numbers))] if names else []
        with proxy.log_file.open("ab") as log:
            proxy.process = subprocess.Popen([*command, proxy.binary, "-c", proxy.file], stderr=log, pass_fds=numbers,
                                             env=os.environ | {"NOTIFY_SOCKET": self.path,
                                                               "LISTEN_FDNAMES": ":".join(names)})
        wait_until(lambda: "READY=1" in self.messages or proxy.process.poll() is not None)

    def close(self):
        self.socket.close()
        for number in self.store.values():
            os.close(number)

    def _listen(self):
        with suppress(OSError):
            while True:
                message, numbers, *_ = socket.recv_fds(self.socket, 4096, 1)
                fields = dict(line.split("=") for line in message.decode().splitlines())
                if "FDSTORE" in fields:
                    self.store[fields["FDNAME"]] = numbers.pop()
                elif "FDSTOREREMOVE" in fields:
                    numbers.append(self.store.pop(fields["FDNAME"]))
                for number in numbers:
                    os.close(number)
                self.messages.append(message.decode())


def test_with_the_descriptor_store_a_restart_refuses_no_connection(lab):
    manager, path = lab.keep(ServiceManager(lab.folder / "notify")), str(lab.folder / "s")
    proxy = lab.proxy(lab.servers(1))
    proxy.close()
    proxy.edit(listen=[proxy.config["listen"], path])
    manager.start(proxy)
    lab.connect(proxy).set_all({"k": "x"})
    proxy.close()
    assert "STOPPING=1" in manager.messages and len(manager.store) == 3
    waiting = [lab.connect(proxy), lab.keep(Connection(path))]
    manager.start(proxy)
    assert [client.get("k") for client in waiting] == [b"x", b"x"]
    proxy.close()
    os.unlink(path)  # as systemd clears a unit's folder in /run
    manager.start(proxy)
    assert lab.keep(Connection(path)).get("k") == b"x"
    proxy.reload(listen=proxy.config["listen"][0])
    wait_until(lambda: len(manager.store) == 2)
    proxy.close()
    proxy.edit(listen=f"127.0.0.2:{proxy.port}")
    manager.start(proxy)
    assert accepts(proxy.port, "127.0.0.2") and not accepts(proxy.port)


def test_a_start_that_fails_is_never_reported_ready(lab):
    manager, proxy = lab.keep(ServiceManager(lab.folder / "notify")), lab.proxy(lab.servers(1))
    running = proxy.process
    manager.start(proxy)
    failed, proxy.process = proxy.process, running
    assert failed.returncode == 1 and manager.messages == []


def test_socket_activation_by_systemds_own_tool(lab, binary):
    proxy = lab.proxy(lab.servers(1))
    proxy.close()
    for port, works in [(free_port(), False), (proxy.port, True)]:
        with proxy.log_file.open("ab") as log:
            proxy.process = subprocess.Popen(["systemd-socket-activate", "-l", f"127.0.0.1:{port}", binary, "-c",
                                              proxy.file], stderr=log)
        wait_until(lambda: accepts(port))
        if works:
            with Load(proxy):
                proxy.process.send_signal(signal.SIGHUP)
        else:
            assert proxy.process.wait(PATIENCE) == 1 and f"passed a socket for 127.0.0.1:{port}" in proxy.log()
