"""Two network namespaces of the benchmark's own, joined by a veth pair. The machine's network is not touched."""

import ctypes
import multiprocessing
import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from rig import Host, Rig, wait_until

Result = TypeVar("Result")
CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
ENVIRONMENT = os.environ | {"PATH": os.environ["PATH"] + ":/usr/sbin"}
QUEUE_PACKETS = 100
FAIR_QUEUES = 256


def leave_the_network() -> None:
    """As `unshare -rn`, which needs no privilege."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise SystemExit(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
    for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
        Path("/proc/self", name).write_text(text)


def apart(work: Callable[..., Result], *arguments: object) -> Result:
    """Does the work in another process, which can then make a Link."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(work, *arguments).result()


class Link:
    """Moves this process for good into a new namespace, `near`, with a wire to a second one, `far`."""

    def __init__(self, rig: Rig) -> None:
        leave_the_network()
        holder = rig.enter_context(subprocess.Popen(["unshare", "-n", "cat"], stdin=subprocess.PIPE))
        rig.callback(holder.kill)
        wait_until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"), "a namespace")
        self.near, self.far = Host("192.0.2.1"), Host("192.0.2.2", ("nsenter", "-n", "-t", str(holder.pid)))
        self.run(self.near, "ip", [f"link add name wire type veth peer name wire netns {holder.pid}"])
        for host in (self.near, self.far):
            # With one segment to a packet there is no offload, which would send 64 KB at once whatever the MTU.
            self.run(host, "ip", ["link set dev lo up", f"address add {host.address}/24 dev wire",
                                  "link set dev wire mtu 1500 gso_max_segs 1 up"])

    @staticmethod
    def run(host: Host, program: str, lines: list[str], quietly: bool = False) -> None:
        subprocess.run([*host.entry, program, "-batch", "-"], input="\n".join([*lines, ""]).encode(), check=True,
                       env=ENVIRONMENT, capture_output=quietly)

    def delay(self, microseconds: int) -> bool:
        """Each way. False if the kernel has no netem."""
        try:
            for host in (self.near, self.far):
                self.run(host, "tc", [f"qdisc add dev wire root netem delay {microseconds}us limit 100000"], True)
        except subprocess.CalledProcessError:
            return False
        return True

    def throttle(self, bytes_per_second: int, is_fair: bool) -> None:
        """Each way: through one queue, or through queues that take turns, chosen by the near end's port.

        These are made of HTB, which more kernels have than fq_codel.
        """
        queues, rate = FAIR_QUEUES if is_fair else 1, 8 * bytes_per_second
        for host, port in ((self.near, "sport"), (self.far, "dport")):
            lines = ["qdisc add dev wire root handle 1: htb default 2",
                     f"class add dev wire parent 1: classid 1:1 htb rate {rate} quantum 1514"]
            for queue in range(queues):
                name = f"1:{queue + 2:x}"
                # The lowest bit is left out, because the ports of outgoing connections are even.
                lines += [f"class add dev wire parent 1:1 classid {name} htb rate {rate // queues} ceil {rate} "
                          "quantum 1514",
                          f"qdisc add dev wire parent {name} pfifo limit {QUEUE_PACKETS}",
                          f"filter add dev wire parent 1: protocol ip prio 1 u32 match ip {port} {2 * queue} "
                          f"{2 * (queues - 1):#x} flowid {name}"]
            self.run(host, "tc", lines)

    @staticmethod
    def carried() -> int:
        """The bytes so far, both ways together."""
        line = next(line for line in Path("/proc/self/net/dev").read_text().splitlines() if "wire:" in line)
        counts = list(map(int, line.split(":")[1].split()))
        return counts[0] + counts[8]
