"""How a worker waits for its next turn."""

from pathlib import Path

import pytest
from harness.load import Load
from harness.wire import wait_until


def sleeps(proxy):
    lines = Path(f"/proc/{proxy.process.pid}/task").glob("*/status")
    return sum(int(line.split()[1]) for file in lines for line in file.read_text().splitlines()
               if line.startswith("voluntary_ctxt_switches"))


@pytest.mark.parametrize("polling", ["paced", "prompt", "spin"])
def test_every_way_serves_and_goes_to_sleep_when_idle(lab, polling):
    proxy = lab.proxy(lab.servers(2), threads=2, polling=polling, health={"interval": "1h"})
    with Load(proxy, clients=10) as load:
        proxy.reload(timeout="6s")
    assert sum(load.misses) == 0
    states = list(Path(f"/proc/{proxy.process.pid}/task").glob("*/stat"))
    wait_until(lambda: all(file.read_text().rsplit(")")[-1].split()[0] == "S" for file in states), "all to sleep")


def test_a_spinning_worker_is_awake_for_the_next_request(lab):
    proxy = lab.proxy(lab.servers(1), polling="spin", health={"interval": "1h"})
    client = lab.connect(proxy)

    def sleeps_in(requests):
        before = sleeps(proxy)
        for _ in range(requests):
            client.expect("mn\r\n", "MN\r\n")
        return sleeps(proxy) - before

    wait_until(lambda: sleeps_in(20) < 5, "a run of requests with hardly any sleep")
