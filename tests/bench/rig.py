"""Servers and load for one measurement. A proxy has one core, and all else shares another."""

import argparse
import itertools
import json
import os
import resource
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workloads import Load as Load

Place = int | Path  # a port of the backends' host, or a Unix socket

PROXY_CORE, OTHER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ALL_CORES = ",".join(map(str, os.sched_getaffinity(0)))
_candidate_ports = itertools.cycle(range(20000, 32000))  # below those that outgoing connections take
# One pool, and the least code that routes to it.
MEMCACHED_PROXY_LUA = """
function mcp_config_pools()
  return mcp.pool({%s})
end

function mcp_config_routes(pool)
  local route = mcp.funcgen_new()
  local handle = route:new_handle(pool)
  route:ready({f = function(context)
    return function(request) return context:enqueue_and_wait(request, handle) end
  end})
  mcp.attach(mcp.CMD_ANY_STORAGE, route)
end
"""


@dataclass(frozen=True)
class Host:
    address: str = "127.0.0.1"
    entry: tuple[str, ...] = ()  # the command that runs another there


LOOPBACK = Host()


def argument_parser(description: str | None, compares_builds: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"), help="where make put the programs")
    parser.add_argument("--memcached", default="memcached", help="the memcached to run")
    if compares_builds:
        parser.add_argument("--also", nargs="+", type=Path, default=[], help="other builds of ketamux, to measure too")
    return parser


def binaries(args: argparse.Namespace) -> list[Path]:
    return [args.build / "ketamux", *args.also]


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", next(_candidate_ports)))
                return int(probe.getsockname()[1])
            except OSError:
                continue


def accepts(port: int, host: Host = LOOPBACK) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host.address, port)) == 0


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.005)


def addresses(places: Iterable[Place], host: Host = LOOPBACK) -> list[str]:
    return [str(place) if isinstance(place, Path) else f"{host.address}:{place}" for place in places]


def http(port: int, path: str, body: bytes | None = None) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", body, timeout=30) as response:
        return bytes(response.read())


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    host: Host = field(default=LOOPBACK, kw_only=True)

    def cpu_seconds(self) -> float:
        """With that of threads which have ended: this is the clock that clock_getcpuclockid(3) gives."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def wake_ups(self) -> int:
        """How often its threads have gone to sleep."""
        lines = (line for file in Path(f"/proc/{self.process.pid}/task").glob("*/status")
                 for line in file.read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))

    def packets(self) -> int:
        """The TCP segments that all have sent in its network namespace."""
        names, counts = (line.split() for line in Path(f"/proc/{self.process.pid}/net/snmp").read_text().splitlines()
                         if line.startswith("Tcp:"))
        return int(counts[names.index("OutSegs")])

    def megabytes(self, field: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field + ":")) * 1024 / 1e6

    def connect(self) -> socket.socket:
        return socket.create_connection((self.host.address, self.port), timeout=30)

    def keys_read(self) -> int:
        """How many keys a memcached has been asked for."""
        with self.connect() as client, client.makefile("rb") as replies:
            client.sendall(b"stats\r\nquit\r\n")
            return next(int(line.split()[2]) for line in replies.readlines() if line.startswith(b"STAT cmd_get "))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Tunnel(Server):
    behind: Server

    def cpu_seconds(self) -> float:
        return super().cpu_seconds() + self.behind.cpu_seconds()


@dataclass
class Ketamux(Server):
    admin_port: int
    file: Path

    def http(self, path: str, body: bytes | None = None) -> bytes:
        return http(self.admin_port, path, body)

    def stats(self) -> Any:
        return json.loads(self.http("/stats"))

    def pool(self) -> Any:
        return self.stats()["pools"]["default"]

    def edit(self, backends: Sequence[Place]) -> None:
        self.file.write_text(json.dumps(json.loads(self.file.read_text()) | {"backends": addresses(backends)}))

    def reload(self, backends: Sequence[Place]) -> None:
        self.edit(backends)
        self.http("/reload", b"")


@dataclass
class Figures:
    cpu_us: float  # of the server, for each request
    rate: float
    p50_us: float = 0
    p99_us: float = 0
    p999_us: float = 0
    max_us: float = 0
    fetches: float = 0  # the keys that backends were asked for, for each that clients read
    requests: float = 0
    wake_ups: float = 0  # for each request, as are the packets
    packets: float = 0


class Generator:
    """A load that has stored its keys and made its connections."""

    def __init__(self, program: Path, server: Server, load: Load, seconds: float, backends: Sequence[Server],
                 is_stored: bool) -> None:
        options = [f"host={server.host.address}"] * (server.host != LOOPBACK) + ["stored=1"] * is_stored
        command = map(str, ["taskset", "-c", OTHER_CORE, program, server.port, seconds, *load.arguments(), *options])
        self.server, self.backends = server, backends
        self.process = subprocess.Popen(list(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        if not self.process.stdout or not self.process.stdout.readline():
            raise SystemExit("the load generator did not start")

    def fetched(self) -> int:
        return sum(backend.keys_read() for backend in self.backends)

    def start(self) -> "Generator":
        assert self.process.stdin
        self.fetched_before = self.fetched()
        self.wake_ups_before, self.packets_before = self.server.wake_ups(), self.server.packets()
        self.cpu_before = self.server.cpu_seconds()
        self.process.stdin.write(b"\n")
        return self

    def finish(self) -> Figures:
        output = self.process.communicate()[0]
        if self.process.returncode != 0:
            raise SystemExit("the load generator failed")
        run = json.loads(output)
        cpu_us = 1e6 * (self.server.cpu_seconds() - self.cpu_before)
        waits = {name: value for name, value in run.items() if name.endswith("_us")}
        wake_ups, packets = self.server.wake_ups() - self.wake_ups_before, self.server.packets() - self.packets_before
        fetches = (self.fetched() - self.fetched_before) / max(run["reads"], 1) if self.backends else 0
        return Figures(cpu_us / run["requests"], run["requests"] / run["seconds"], **waits, fetches=fetches,
                       requests=run["requests"], wake_ups=wake_ups / run["requests"], packets=packets / run["requests"])


class Rig(ExitStack):
    """Whatever it started ends when it closes."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.args = args
        self.proxy_host = self.backend_host = LOOPBACK
        self.stored: set[tuple[int, Load]] = set()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def log_of(self, port: int) -> Path:
        return self.folder / f"{port}.log"

    def start(self, cores: object, port: int, *command: object, host: Host = LOOPBACK) -> Server:
        with self.log_of(port).open("ab") as log:
            server = Server(subprocess.Popen([*host.entry, "taskset", "-c", str(cores), *map(str, command)],
                                             stdout=subprocess.DEVNULL, stderr=log), port, host=host)
        self.callback(server.stop)
        wait_until(lambda: server.process.poll() is not None or accepts(port, host), str(command[0]))
        if server.process.poll() is not None:
            raise SystemExit(f"{command[0]} did not start: {self.log_of(port).read_text()}")
        return server

    def memcached(self, *options: object, ports: Sequence[int] = (), cores: object = OTHER_CORE) -> Server:
        return self.start_memcached(self.args.memcached, cores, self.backend_host, ports, "-m", 512, *options)

    def memcached_proxy(self, backends: Sequence[int]) -> Server:
        file = self.folder / f"{free_port()}.lua"
        file.write_text(MEMCACHED_PROXY_LUA % ", ".join(
            f'mcp.backend("b{port}", "{self.backend_host.address}", {port})' for port in backends))
        return self.start_memcached(self.args.memcached_proxy, PROXY_CORE, self.proxy_host, (), "-o",
                                    f"proxy_config={file}")

    def start_memcached(self, program: object, cores: object, host: Host, ports: Sequence[int],
                        *options: object) -> Server:
        ports = ports or [free_port()]
        user = ["-u", "root"] if os.geteuid() == 0 else []
        return self.start(cores, ports[-1], program, *user, "-l", ",".join(addresses(ports, host)), "-t", 1, *options,
                          host=host)

    def four_memcached(self, *options: object) -> list[int]:
        return [self.memcached(*options).port for _ in range(4)]

    def memcached_on_ports(self, count: int) -> tuple[list[int], list[Server]]:
        """At most four servers, each of which listens on its share of the ports."""
        ports = [free_port() for _ in range(count)]
        return ports, [self.memcached("-c", 8192, ports=ports[first::4]) for first in range(min(count, 4))]

    def etcd(self, cores: object = OTHER_CORE) -> Server:
        port = free_port()
        url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        return self.start(cores, port, "etcd", "--data-dir", self.folder / f"etcd-{port}", "--listen-client-urls", url,
                          "--advertise-client-urls", url, "--listen-peer-urls", peer,
                          "--initial-advertise-peer-urls", peer, "--initial-cluster", f"default={peer}")

    def stub(self, ports: Sequence[int]) -> Server:
        return self.start(OTHER_CORE, ports[-1], self.args.build / "bench/stubcache", *ports)

    def twemproxy(self, backends: Sequence[Place], buffer_bytes: int = 16384, **settings: object) -> Server:
        port, host = free_port(), self.proxy_host
        pool = {"listen": f"{host.address}:{port}", "hash": "fnv1a_64", "distribution": "ketama", "timeout": 1000}
        lines = [f"  {key}: {value}" for key, value in (pool | settings).items()]
        servers = [f"   - {each}:1" for each in addresses(backends, self.backend_host)]
        file = self.folder / f"{port}.yml"
        file.write_text("\n".join(["pool:", *lines, "  servers:", *servers]))
        # -v 4 spares it one system call per request.
        return self.start(PROXY_CORE, port, "nutcracker", "-c", file, "-a", "127.0.0.1", "-s", free_port(), "-v", 4,
                          "-m", buffer_bytes, host=host)

    def certificate(self) -> dict[str, str]:
        pair = {"cert": str(self.folder / "cert.pem"), "key": str(self.folder / "key.pem")}
        if not Path(pair["cert"]).exists():
            subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/O=bench",
                            "-out", pair["cert"], "-keyout", pair["key"]], check=True, capture_output=True)
        return pair

    def stunnel(self, server: Server) -> Tunnel:
        """On the proxy's core, with no line in the log for each connection."""
        port = free_port()
        settings = {"foreground": "quiet", "syslog": "no", "debug": 0} | self.certificate()
        file = self.folder / f"{port}.conf"
        file.write_text("".join(f"{key} = {value}\n" for key, value in settings.items()) +
                        f"[cache]\naccept = 127.0.0.1:{port}\nconnect = 127.0.0.1:{server.port}\n")
        return Tunnel(self.start(PROXY_CORE, port, "stunnel", file).process, port, server)

    def ketamux(self, backends: Sequence[Place | dict[str, str]], command: Sequence[object] = (),
                cores: object = PROXY_CORE, with_tls: object = False, etcd: Server | None = None, port: int = 0,
                **settings: object) -> Ketamux:
        """With an `etcd` it is a member of a fleet, and already serves."""
        port, admin_port, host = port or free_port(), free_port(), self.proxy_host
        config = {"listen": f"{host.address}:{port}", "admin": f"127.0.0.1:{admin_port}", "threads": 1}
        if with_tls:
            config |= {"listen": [{"address": config["listen"], "tls": True}], "tls": self.certificate()}
        if etcd:
            config["fleet"] = {"etcd": addresses([etcd.port])}
        file = self.folder / f"{port}.yml"
        config["backends"] = [each if isinstance(each, dict) else addresses([each], self.backend_host)[0]
                              for each in backends]
        file.write_text(json.dumps(config | {key: value for key, value in settings.items() if value is not None}))
        server = self.start(cores, port, *(command or [self.args.build / "ketamux"]), "-c", file, host=host)
        proxy = Ketamux(server.process, port, admin_port, file, host=host)
        wait_until(lambda: host != LOOPBACK or accepts(admin_port), "the admin port")  # elsewhere it is out of reach
        wait_until(lambda: not etcd or proxy.stats()["fleet_serving"], "a member to serve")
        return proxy

    def generator(self, server: Server, load: Load, seconds: float, backends: Sequence[Server] = ()) -> Generator:
        """It counts the fetches of any `backends`. A shape has many keys, so they are stored only the first time."""
        generator = Generator(self.args.build / "bench/loadgen", server, load, seconds, backends,
                              (server.port, load) in self.stored)
        if load.shape:
            self.stored.add((server.port, load))
        self.callback(generator.process.kill)
        return generator

    def measure(self, server: Server, load: Load, seconds: float = 1, backends: Sequence[Server] = ()) -> Figures:
        return self.generator(server, load, seconds, backends).start().finish()
