"""Real, unchanged clients and tools."""

import re
import select
import subprocess
import sys
from pathlib import Path

import pytest
from harness.servers import free_port

PYTHON_CLIENTS = ["pymemcache", "python-memcached", "pylibmc", "pylibmc-binary", "django-pymemcache", "django-pylibmc"]
JAVA = ["java", "-cp", "/usr/share/java/spymemcached.jar"]


@pytest.mark.parametrize("protocol", ["-a", "-b"])
@pytest.mark.parametrize("replicas", [1, 2])
def test_memccapable(lab, version, protocol, replicas):
    proxy = lab.proxy(lab.servers(3), replicas=replicas)
    run = subprocess.run(["memccapable", protocol, "-h", "127.0.0.1", "-p", str(proxy.port)],
                         capture_output=True, text=True, timeout=120)
    if protocol == "-b" and version < (1, 6, 14):  # its other checks want the CAS of every store
        passed = set(re.findall(r"binary (\w+) +\[pass\]", run.stdout))
        assert passed >= {"noop", "quit", "quitq", "version", "stat", "incr", "incrq", "decr", "decrq"}, run.stdout
    else:
        assert (run.returncode, run.stdout.count("[pass]")) == (0, 27), run.stdout + run.stderr


@pytest.mark.parametrize("flags", [[], ["--binary"]])
def test_memcstat(proxy, flags):
    report = subprocess.check_output(["memcstat", f"--servers=127.0.0.1:{proxy.port}", *flags], text=True, timeout=20)
    assert f"pid: {proxy.process.pid}" in report


def test_memcping_needs_no_backend(lab):
    proxy = lab.proxy([f"127.0.0.1:{free_port()}"])
    assert subprocess.run(["memcping", f"--servers=127.0.0.1:{proxy.port}"], timeout=20).returncode == 0


@pytest.mark.parametrize("command", [
    *([sys.executable, "python_clients.py", name] for name in PYTHON_CLIENTS),
    *(["php", "client.php", mode] for mode in ("text", "binary", "sessions")),
    ["ruby", "client.rb"],
    ["perl", "client.pl"],
    *(pytest.param([*JAVA, "Client.java", mode], marks=pytest.mark.slow) for mode in ("text", "binary")),
], ids=lambda command: "-".join(command[-2:]))
def test_a_client_works_and_lives_through_the_loss_of_a_backend(lab, monkeypatch, version, command):
    """Each program does its ordinary work for each line of input, on one connection, and prints "ok" or its error."""
    monkeypatch.setenv("ODD_KEY", "with spaces" if version >= (1, 6, 10) else "without-spaces")
    servers = lab.servers(3)
    proxy = lab.proxy(servers, health={"failures": 100000})
    with subprocess.Popen([*command, str(proxy.port)], cwd=Path(__file__).with_name("clients"), text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        def work(prefix):
            program.stdin.write(prefix + "\n")
            assert select.select([program.stdout], [], [], 60)[0], "the client hangs"
            return program.stdout.readline()

        try:
            assert work("before") == "ok\n"
            servers[1].kill()
            assert work("undetected") != ""
            proxy.reload(health={"interval": "30ms"})
            proxy.wait_for("b1", "down")
            assert work("ejected") == "ok\n"
            servers[1].start()
            proxy.wait_for("b1", "up")
            assert work("after") == "ok\n"
        finally:
            program.kill()
