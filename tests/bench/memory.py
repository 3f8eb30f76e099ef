#!/usr/bin/env python3
"""Hold ketamux's resident memory against its promise, `limits.memory` plus 40 MB, where that is hardest to keep."""

import signal
import socket
import ssl
import subprocess
import threading
import time
import urllib.error
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import ALL_CORES, Ketamux, Load, Rig, addresses, argument_parser, binaries, free_port, wait_until

MIB = 1 << 20
ALLOWANCE_MB = 40
IDLE_SECONDS = 10


@dataclass(frozen=True)
class Finding:
    name: str
    value: float
    most: float | None = None


Findings = Iterator[Finding]


def start(rig: Rig, program: Path, ports: list[int], mebibytes: int = 256, **settings: Any) -> Ketamux:
    return rig.ketamux(ports, [program], ALL_CORES, limits={"memory": mebibytes * MIB}, **settings)


def promise(mebibytes: int = 256) -> float:
    return mebibytes * MIB / 1e6 + ALLOWANCE_MB


def peak(proxy: Ketamux, most: float, name: str = "peak, MB") -> Finding:
    return Finding(name, proxy.megabytes("VmHWM"), most)


def peak_at_stop(proxy: Ketamux) -> float:
    """Read until the process is gone, since wait4 would count this script's memory at the fork."""
    highest = proxy.megabytes("VmHWM")
    proxy.process.send_signal(signal.SIGTERM)
    with suppress(StopIteration):
        while True:
            highest = proxy.megabytes("VmHWM")
            time.sleep(0.001)
    proxy.process.wait()
    return highest


def idle_share(proxy: Ketamux) -> float:
    """In percent of a core."""
    before, began = proxy.cpu_seconds(), time.monotonic()
    time.sleep(IDLE_SECONDS)
    return 100 * (proxy.cpu_seconds() - before) / (time.monotonic() - began)


def many_servers(rig: Rig, count: int) -> list[int]:
    ports = [free_port() for _ in range(count)]
    for first in range(0, count, 100):
        rig.memcached("-c", 4096, ports=ports[first:first + 100])
    return ports


def chain_of_certificates(folder: Path) -> tuple[str, str, str]:
    """A root, and a client's key with its certificate and two authorities between them."""
    issuer: list[str] = []
    for name in ["root", "upper", "lower", "client"]:
        cert, key = f"{folder}/{name}.pem", f"{folder}/{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/O=bench/CN={name}",
                        "-out", cert, "-keyout", key, *issuer], check=True, capture_output=True)
        issuer = ["-CA", cert, "-CAkey", key]
    chain = folder / "chain.pem"
    chain.write_text("".join((folder / f"{name}.pem").read_text() for name in ["client", "lower", "upper"]))
    return f"{folder}/root.pem", str(chain), f"{folder}/client.key"


def tls_clients(rig: Rig, program: Path) -> Findings:
    """Clients with mutual TLS and a chain of three, until no more get in"""
    root, chain, key = chain_of_certificates(rig.folder)
    proxy = start(rig, program, [rig.memcached().port], with_tls=True, tls=rig.certificate() | {"client_ca": root})
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(chain, key)
    admitted = 0
    with suppress(OSError):
        while True:
            client = rig.enter_context(context.wrap_socket(socket.create_connection(("127.0.0.1", proxy.port), 5)))
            client.sendall(b"mn\r\n")
            if client.recv(100) != b"MN\r\n":
                break
            admitted += 1
    yield Finding("clients", admitted)
    yield Finding("counted, MB", proxy.stats()["buffered_bytes"] / 1e6)
    yield peak(proxy, promise())


def press(proxy: Ketamux, seconds: float) -> None:
    """Fills the memory for requests: many clients ask for large values, and read none."""
    keys = [b"large:%d" % i for i in range(4000)]
    with proxy.connect() as writer:
        for key in keys:
            writer.sendall(b"set %b 0 0 200000 noreply\r\n%b\r\n" % (key, b"x" * 200_000))
        writer.sendall(b"mn\r\n")
        writer.recv(100)
    clients = [proxy.connect() for _ in range(200)]
    for first, client in enumerate(clients):
        client.sendall(b"".join(b"get %b\r\n" % keys[(20 * first + i) % len(keys)] for i in range(200)))
    for _ in range(int(seconds)):
        time.sleep(1)
        proxy.http("/metrics")
        proxy.http("/stats")
    for client in clients:
        client.close()


def loaded_backends(rig: Rig, program: Path) -> Findings:
    """1,000 backends and 4 threads, with the memory for requests full"""
    ports = many_servers(rig, 1001)
    proxy = start(rig, program, ports[1:], 305, threads=4)
    rig.measure(proxy, Load(clients=32, depth=32, keyspace=40_000))
    press(proxy, 4)
    yield peak(proxy, promise(305))
    pressing = threading.Thread(target=press, args=(proxy, 10))
    pressing.start()
    wait_until(lambda: proxy.stats()["clients"] >= 200, "the clients")
    time.sleep(1)
    proxy.reload(ports)
    pressing.join()
    yield peak(proxy, promise(305), "peak after adding one meanwhile, MB")


def idle_backends(rig: Rig, program: Path) -> Findings:
    """1,000 idle backends"""
    ports = many_servers(rig, 1001)
    proxy = start(rig, program, ports[1:])
    proxy.stats()
    time.sleep(IDLE_SECONDS)  # until it is at rest
    yield Finding("CPU, % of a core", idle_share(proxy))
    yield Finding("resident, MB", proxy.megabytes())
    proxy.reload(ports[1:])
    yield peak(proxy, 120, "peak after a reload that changes nothing, MB")
    proxy.reload(ports)
    yield peak(proxy, promise(), "peak after adding one, MB")


def idle_pools(rig: Rig, program: Path) -> Findings:
    """1,000 idle pools, each with a route and one of ten servers"""
    ports = [rig.memcached("-c", 4096).port for _ in range(10)]
    pools = {f"p{i}": {"backends": addresses([ports[i % 10]])} for i in range(1000)}
    proxy = start(rig, program, ports[:1], 128, cache_name="bench", pools=pools,
                  routes=[{"prefix": f"{name}:", "pool": name} for name in pools])
    wait_until(lambda: all(pool["has_lease"] for pool in proxy.stats()["pools"].values()), "the pools")
    time.sleep(IDLE_SECONDS)  # until they are at rest
    yield Finding("CPU, % of a core", idle_share(proxy), 2)
    yield Finding("resident, MB", proxy.megabytes())
    proxy.http("/reload", b"")
    proxy.http("/metrics")
    yield peak(proxy, promise(128), "peak after a reload, MB")


def full_journal(rig: Rig, program: Path) -> Findings:
    """A full journal, through a stop and the next start"""
    lost, other = rig.memcached(), rig.memcached()
    folder = str(rig.folder / "state")
    proxy = start(rig, program, [lost.port, other.port], 16, state_dir=folder)
    lost.stop()

    def backend() -> Any:
        return proxy.pool()["backends"][f"127.0.0.1:{lost.port}"]

    wait_until(lambda: backend()["state"] == "down", "an ejection")
    with proxy.connect() as client:
        for first in range(0, 96_000, 1000):
            client.sendall(b"".join(b"delete %b noreply\r\n" % ssl.RAND_bytes(90).hex().encode() for _ in range(1000)))
        client.sendall(b"mn\r\n")
        client.recv(100)
    yield Finding("keys in it", backend()["journal_keys"])
    yield Finding("peak at TERM, MB", peak_at_stop(proxy), promise(16))
    proxy = start(rig, program, [lost.port, other.port], 16, state_dir=folder)
    yield Finding("keys after the start", backend()["journal_keys"])
    yield peak(proxy, promise(16), "peak of the start, MB")


BAD_FILES = {"`[`": "[", "`{`": "{", "`[a,a,…`": "a,", "`[[],[],…`": "[],", "`- a`, in lines": "- a\n"}


def bad_files(rig: Rig, program: Path) -> Findings:
    """A reload of 1 MB of one piece of YAML, which is refused"""
    ports = [rig.memcached().port]
    for name, piece in BAD_FILES.items():
        proxy = start(rig, program, ports, 16)
        proxy.file.write_text("[" * ("," in piece) + piece * (1_000_000 // len(piece)))
        with suppress(urllib.error.HTTPError):
            proxy.http("/reload", b"")
            raise SystemExit(f"{name} was taken")
        yield peak(proxy, promise(16), f"peak with {name}, MB")


CASES = [tls_clients, loaded_backends, idle_backends, idle_pools, full_journal, bad_files]


def main() -> None:
    parser = argument_parser(__doc__, compares_builds=True)
    parser.add_argument("--cases", nargs="+", choices=[case.__name__ for case in CASES])
    args = parser.parse_args()
    programs = binaries(args)
    print("| Case | Figure | At most |", " | ".join(map(str, programs)), "|\n|" + "---|" * (3 + len(programs)))
    for case in CASES:
        if args.cases and case.__name__ not in args.cases:
            continue
        columns = []
        for program in programs:
            with Rig(args) as rig:
                columns.append(list(case(rig, program)))
        title = case.__doc__
        for row in zip(*columns):
            most = f"{row[0].most:.0f}" if row[0].most else ""
            values = " | ".join(f"{each.value:,.{0 if each.value >= 10 else 1}f}" for each in row)
            print(f"| {title} | {row[0].name} | {most} | {values} |", flush=True)
            title = ""


if __name__ == "__main__":
    main()
