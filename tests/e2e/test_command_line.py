"""The commands and flags, the addresses, and starting and stopping."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness.servers import accepts, free_port
from harness.wire import Connection, wait_until

ROOT = Path(__file__).parent.parent.parent


@pytest.mark.parametrize("name", ["minimal.yml", "every-key.yml"])
def test_the_examples_are_valid(run, name):
    result = run("check", "-c", ROOT / "conf" / name)
    assert (result.returncode, result.stderr) == (0, "")
    assert "with 3 backends" in result.stdout


@pytest.mark.parametrize("command", [["check"], ["locate"], []])
def test_a_mistake_is_named_with_its_place(run, tmp_path, command):
    (tmp_path / "bad.yml").write_text("backends: [a]\nhealth:\n  intervall: 1s\n")
    result = run(*command, "-c", "bad.yml")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "bad.yml:3:3: unknown key 'health.intervall'; did you mean 'interval'?\n"


@pytest.mark.parametrize("path, cause", [("absent.yml", "No such file"), (".", "Is a directory"),
                                         ("/dev/zero", "larger than 1MiB")])
def test_a_file_that_cannot_be_read(run, path, cause):
    result = run("check", "-c", path)
    assert result.returncode == 1 and result.stderr.startswith(path + ":") and cause in result.stderr


def test_locate_works_offline(run, tmp_path):
    (tmp_path / "c.yml").write_text("backends: [{name: only, address: cache.invalid}]")
    rows = "a\tonly\tcache.invalid:11211\nb\tonly\tcache.invalid:11211\n"
    assert run("locate", "-c", "c.yml", "a", "b").stdout == rows
    assert run("locate", "-c", "c.yml", stdin="\ufeffa\r\n\r\nb").stdout == rows
    assert "is not a key" in run("locate", "-c", "c.yml", "k" * 251).stderr


def test_help_version_and_usage_errors(run):
    assert all(word in run("--help").stdout for word in ["--listen", "--backend", "check", "locate"])
    assert run("--version").stdout.startswith("ketamux 0.")
    for arguments in [[], ["--bogus"], ["check"], ["-c", "a.yml", "--backend", "a"]]:
        result = run(*arguments)
        assert result.returncode == 2 and "--help" in result.stderr
    assert "the port must be" in run("--backend", "a:0").stderr


def test_each_subcommand_has_examples_of_its_own(run):
    names = re.findall(r"^  (\w+) ", run("--help").stdout.partition("Subcommands:")[2].partition("Examples:")[0], re.M)
    assert "purge" in names
    for name in names:
        assert set(re.findall(r"ketamux (\S+) ", run(name, "--help").stdout.partition("Examples:")[2])) == {name}


def test_one_of_a_thing_is_no_plural(lab, run, command):
    proxy = lab.proxy(lab.servers(1), health={"failures": 1, "successes": 1}).wait_until_probed()
    assert lab.connect(proxy).ask("mn") == b"MN\r\n"
    text = run("check", "-c", proxy.file).stdout + command(proxy, "status").stdout
    assert {"backend", "failure", "success", "client"} <= set(re.findall(r"\b1 (\w+)", text))
    assert not re.search(r" 1 (backends|failures|successes|clients|items)", text)


def test_serving_with_no_file(lab):
    servers, port = lab.servers(2), free_port()
    process = subprocess.Popen([lab.binary, "--listen", f"127.0.0.1:{port}", "--admin", f"127.0.0.1:{free_port()}",
                                "--backend", servers[0].address, f"localhost:{servers[1].port}"])
    lab.stack.callback(process.kill)
    wait_until(lambda: accepts(port))
    with Connection(port) as client:
        client.set_all({f"k{i}": "x" for i in range(50)})
    assert all(server.stat("curr_items") > 5 for server in servers)
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 0


@pytest.mark.parametrize("taken", ["listen", "admin"])
def test_a_port_in_use(run, taken):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        ports = {"listen": free_port(), "admin": free_port(), taken: holder.getsockname()[1]}
        result = run("--backend", f"127.0.0.1:{free_port()}", *(f"--{k}=127.0.0.1:{v}" for k, v in ports.items()))
    assert result.returncode == 1
    assert result.stderr.startswith(f"cannot listen on 127.0.0.1:{ports[taken]} ({taken}): address already in use")


def test_several_listeners_of_every_kind(lab):
    path, port = str(lab.folder / "s"), free_port()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(path)
    inner = lab.proxy([lab.memcached()], listen=[path, f"[::1]:{port}"])
    outer = lab.proxy([path, f"[::1]:{port}"])
    lab.connect(outer).set_all({f"k{i}": "x" for i in range(20)})
    assert all(backend["replies"] > 0 for backend in outer.backends().values())
    inner.close()
    assert not Path(path).exists()


def test_term_finishes_what_is_in_flight(lab):
    fake = lab.fake()
    proxy = lab.proxy([fake], threads=2)
    idle, busy = lab.connect(proxy), lab.connect(proxy)
    busy.send("incr k 1\r\n")
    backend = fake.accept()
    proxy.process.terminate()
    assert idle.read() == b""
    assert not accepts(proxy.port)
    backend.send("7\r\n")
    assert busy.read() == b"7\r\n"
    assert proxy.process.wait(20) == 0


def test_connections_on_both_sides_have_keepalive(lab):
    server = lab.memcached()
    proxy = lab.proxy([server], health={"interval": "1h"})
    lab.connect(proxy).get("k")

    def timers(column, port):
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
        return {row[5][:2] for row in rows if row[3] == "01" and int(row[column][-4:], 16) == port}

    wait_until(lambda: timers(1, proxy.port) == timers(2, server.port) == {"02"})
