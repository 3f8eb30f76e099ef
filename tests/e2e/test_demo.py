"""What `make run`, `make run-fleet` and `make run-regions` start, used as each tells the user to."""

import json
import re
import subprocess
from pathlib import Path

from harness.servers import accepts
from harness.wire import wait_until


def start_demo(lab, monkeypatch, *arguments):
    """Gives its process, the commands that it prints, and a function that runs one of them."""
    (lab.folder / "memcached").symlink_to(lab.memcached_program)
    monkeypatch.setenv("PATH", str(lab.folder), prepend=":")
    output = lab.folder / "output"
    with output.open("w") as file:
        script = Path(__file__).parent.parent.parent / "scripts" / "demo"
        demo = subprocess.Popen([script, lab.binary, *arguments], stdout=file)
    lab.stack.callback(demo.wait)
    lab.stack.callback(demo.terminate)
    wait_until(lambda: "Ctrl-C" in output.read_text())
    commands = dict(re.findall(r"^  (\w.+?)  +(.+)$", output.read_text(), re.MULTILINE))
    return demo, commands, lambda name: subprocess.check_output(commands[name], shell=True, text=True, timeout=20)


# One test, because they would take the same ports.
def test_the_printed_commands_work(lab, monkeypatch):
    try_one_proxy(lab, *start_demo(lab, monkeypatch))
    (lab.folder / "memcached").unlink()
    try_fleet(*start_demo(lab, monkeypatch, "fleet"))
    (lab.folder / "memcached").unlink()
    try_regions(*start_demo(lab, monkeypatch, "regions"))


def try_regions(demo, commands, run):
    assert run("Store in both") == "STORED\n"
    wait_until(lambda: run("Read in west") == "VALUE hello 0 5\nworld\nEND\n", "the broadcast")
    run("Freeze the west")
    assert run("Write in east") == "STORED\n"
    status = subprocess.run(commands["See the backlog"].split(), capture_output=True, text=True, timeout=20)
    assert "backlog: 1 key" in status.stdout
    run("Thaw the west")
    wait_until(lambda: run("See it purged") == "END\n", "the invalidation")
    run("Freeze the west")
    demo.terminate()
    assert demo.wait(20) == 0


def try_fleet(demo, _, run):
    def members():
        return [member["state"] for member in json.loads(run("List the members"))["members"]]

    assert run("Store at one") == "STORED\n"
    assert run("Drain b for all") == "drained\n"
    assert members() == ["serving"] * 3
    run("Crash a proxy")
    run("Stop etcd")
    assert run("Read at another") == "VALUE hello 0 5\nworld\nEND\n"
    demo.terminate()
    assert demo.wait(20) == 0


def try_one_proxy(lab, demo, commands, run):
    def backends():
        return json.loads(run("See the figures"))["pools"]["default"]["backends"]

    assert run("Store and read") == "STORED\nVALUE hello 0 5\nworld\nEND\n"
    assert run("Find a key").startswith("hello\t")
    run("Stop c")
    wait_until(lambda: backends()["c"]["state"] == "down")
    restarted = subprocess.Popen(commands["Start c again"].split())
    lab.stack.callback(restarted.wait)
    lab.stack.callback(restarted.kill)
    wait_until(lambda: backends()["c"]["state"] == "up")

    first_port = int(backends()["a"]["address"].split(":")[1])
    demo.terminate()
    assert demo.wait(20) == 0
    assert not accepts(first_port)
