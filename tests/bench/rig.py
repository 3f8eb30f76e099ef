"""Servers and load for one measurement, on loopback. A proxy has one core, and all else shares another."""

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
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

Place = int | Path  # a port on loopback, or a Unix socket

PROXY_CORE, OTHER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
ALL_CORES = ",".join(map(str, os.sched_getaffinity(0)))
_candidate_ports = itertools.cycle(range(20000, 32000))  # below those that outgoing connections take


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build"), help="where make put the programs")
    parser.add_argument("--memcached", default="memcached", help="the memcached to run")
    return parser


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", next(_candidate_ports)))
                return int(probe.getsockname()[1])
            except OSError:
                continue


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.005)


def addresses(places: Iterable[Place]) -> list[str]:
    return [str(place) if isinstance(place, Path) else f"127.0.0.1:{place}" for place in places]


def http(port: int, path: str, body: bytes | None = None) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", body, timeout=30) as response:
        return bytes(response.read())


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def cpu_seconds(self) -> float:
        """With that of threads which have ended: this is the clock that clock_getcpuclockid(3) gives."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def megabytes(self, field: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field + ":")) * 1024 / 1e6

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=30)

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


@dataclass(frozen=True)
class Load:
    """The load generator's arguments, in its order."""

    protocol: str = "text"
    clients: int = 1
    depth: int = 1
    keys_per_get: int = 1
    value_bytes: int = 100
    set_percent: int = 10
    keyspace: int = 4000
    reconnects: int = 0
    tls: int = 0


@dataclass
class Figures:
    cpu_us: float  # of the server, for each request
    rate: float
    p50_us: float
    p99_us: float


class Generator:
    """A load that has stored its keys and made its connections."""

    def __init__(self, program: Path, server: Server, load: Load, seconds: float) -> None:
        command = map(str, ["taskset", "-c", OTHER_CORE, program, server.port, seconds, *astuple(load)])
        self.server = server
        self.process = subprocess.Popen(list(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        if not self.process.stdout or not self.process.stdout.readline():
            raise SystemExit("the load generator did not start")

    def start(self) -> "Generator":
        assert self.process.stdin
        self.cpu_before = self.server.cpu_seconds()
        self.process.stdin.write(b"\n")
        return self

    def finish(self) -> Figures:
        output = self.process.communicate()[0]
        if self.process.returncode != 0:
            raise SystemExit("the load generator failed")
        run = json.loads(output)
        cpu_us = 1e6 * (self.server.cpu_seconds() - self.cpu_before)
        return Figures(cpu_us / run["requests"], run["requests"] / run["seconds"], run["p50_us"], run["p99_us"])


class Rig(ExitStack):
    """Whatever it started ends when it closes."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.args = args
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def log_of(self, port: int) -> Path:
        return self.folder / f"{port}.log"

    def start(self, cores: object, port: int, *command: object) -> Server:
        with self.log_of(port).open("ab") as log:
            server = Server(subprocess.Popen(["taskset", "-c", str(cores), *map(str, command)],
                                             stdout=subprocess.DEVNULL, stderr=log), port)
        self.callback(server.stop)
        wait_until(lambda: server.process.poll() is not None or accepts(port), str(command[0]))
        if server.process.poll() is not None:
            raise SystemExit(f"{command[0]} did not start")
        return server

    def memcached(self, *options: object, ports: Sequence[int] = ()) -> Server:
        ports = ports or [free_port()]
        user = ["-u", "root"] if os.geteuid() == 0 else []
        return self.start(OTHER_CORE, ports[-1], self.args.memcached, *user, "-l", ",".join(addresses(ports)),
                          "-t", 1, "-m", 512, *options)

    def four_memcached(self, *options: object) -> list[int]:
        return [self.memcached(*options).port for _ in range(4)]

    def etcd(self, cores: object = OTHER_CORE) -> Server:
        port = free_port()
        url, peer = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        return self.start(cores, port, "etcd", "--data-dir", self.folder / f"etcd-{port}", "--listen-client-urls", url,
                          "--advertise-client-urls", url, "--listen-peer-urls", peer,
                          "--initial-advertise-peer-urls", peer, "--initial-cluster", f"default={peer}")

    def stub(self, ports: Sequence[int]) -> Server:
        return self.start(OTHER_CORE, ports[-1], self.args.build / "bench/stubcache", *ports)

    def twemproxy(self, backends: Sequence[Place], buffer_bytes: int = 16384, **settings: object) -> Server:
        port = free_port()
        pool = {"listen": f"127.0.0.1:{port}", "hash": "fnv1a_64", "distribution": "ketama", "timeout": 1000} | settings
        lines = [f"  {key}: {value}" for key, value in pool.items()]
        file = self.folder / f"{port}.yml"
        file.write_text("\n".join(["pool:", *lines, "  servers:", *(f"   - {each}:1" for each in addresses(backends))]))
        # -v 4 spares it one system call per request.
        return self.start(PROXY_CORE, port, "nutcracker", "-c", file, "-a", "127.0.0.1", "-s", free_port(), "-v", 4,
                          "-m", buffer_bytes)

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

    def ketamux(self, backends: Sequence[Place], command: Sequence[object] = (), cores: object = PROXY_CORE,
                with_tls: object = False, **settings: object) -> Ketamux:
        port, admin_port = free_port(), free_port()
        config = {"listen": f"127.0.0.1:{port}", "admin": f"127.0.0.1:{admin_port}", "threads": 1}
        if with_tls:
            config |= {"listen": [{"address": config["listen"], "tls": True}], "tls": self.certificate()}
        file = self.folder / f"{port}.yml"
        file.write_text(json.dumps(config | {"backends": addresses(backends)} | settings))
        server = self.start(cores, port, *(command or [self.args.build / "ketamux"]), "-c", file)
        return Ketamux(server.process, port, admin_port, file)

    def generator(self, server: Server, load: Load, seconds: float) -> Generator:
        generator = Generator(self.args.build / "bench/loadgen", server, load, seconds)
        self.callback(generator.process.kill)
        return generator

    def measure(self, server: Server, load: Load, seconds: float = 1) -> Figures:
        return self.generator(server, load, seconds).start().finish()
