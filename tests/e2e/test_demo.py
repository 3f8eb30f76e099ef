"""What `make run` starts, used as it tells the user to."""

import json
import re
import subprocess
from pathlib import Path

from harness.servers import accepts
from harness.wire import wait_until


def test_the_printed_commands_work(lab, monkeypatch):
    (lab.folder / "memcached").symlink_to(lab.memcached_program)
    monkeypatch.setenv("PATH", str(lab.folder), prepend=":")
    output = lab.folder / "output"
    with output.open("w") as file:
        demo = subprocess.Popen([Path(__file__).parent.parent.parent / "scripts" / "demo", lab.binary], stdout=file)
    lab.stack.callback(demo.terminate)
    wait_until(lambda: "Ctrl-C" in output.read_text())
    commands = dict(re.findall(r"^  (\w.+?)  +(.+)$", output.read_text(), re.MULTILINE))

    def run(name):
        return subprocess.check_output(commands[name], shell=True, text=True, timeout=20)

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
