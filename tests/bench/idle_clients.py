#!/usr/bin/env python3
"""Measure the resident memory of ketamux and twemproxy with many idle clients, each of which has asked once."""

import argparse
import resource
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path

from compare import WORKLOADS, start_subjects


def resident_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ketamux", help="path of the ketamux binary")
    parser.add_argument("--clients", type=int, default=10_000)
    parser.add_argument("--port", type=int, default=23000, help="first of twenty free ports")
    parser.set_defaults(backends="memcached", also=[])
    args = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    print(f"{'subject':12}{'MB at start':>12}{f'MB with {args.clients} idle':>22}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        subjects = start_subjects(servers, args, Path(folder), WORKLOADS["lone"][1])
        for name in ("twemproxy", "ketamux"):
            port, pid = subjects[name]
            before = resident_megabytes(pid)
            with ExitStack() as clients:
                for _ in range(args.clients):
                    client = clients.enter_context(socket.create_connection(("127.0.0.1", port), timeout=10))
                    client.sendall(b"get key\r\n")
                    if client.recv(64) != b"END\r\n":
                        raise SystemExit(f"{name} gave a wrong reply")
                print(f"{name:12}{before:12.1f}{resident_megabytes(pid):22.1f}")


if __name__ == "__main__":
    main()
