"""The way to a server, which can be shut for all or for one process. The server keeps its items meanwhile."""

import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from rig import Rig, Server


def carry(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class Gate:
    """It listens on a Unix socket, because that tells which process has connected."""

    def __init__(self, rig: Rig, server: Server) -> None:
        self.rig, self.server = rig, server
        self.path = rig.folder / f"{server.port}.sock"
        self.listener = rig.enter_context(socket.create_server(str(self.path), family=socket.AF_UNIX))
        self.lock = threading.Lock()
        self.connections: list[tuple[int, socket.socket]] = []
        self.refuses: Callable[[int], bool] = lambda pid: False
        threading.Thread(target=self.serve, daemon=True).start()

    def shut(self, only_for: Server | None = None) -> None:
        with self.lock:
            self.refuses = lambda pid: only_for is None or pid == only_for.process.pid
            for pid, near in self.connections:
                if self.refuses(pid):
                    with suppress(OSError):
                        near.shutdown(socket.SHUT_RDWR)

    def open(self) -> None:
        self.refuses = lambda pid: False

    def serve(self) -> None:
        with suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                pid = struct.unpack("3i", near.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
                with self.lock:
                    if self.refuses(pid):
                        near.close()
                        continue
                    self.connections.append((pid, near))
                far = self.server.connect()
                far.settimeout(None)
                for ends in [(near, far), (far, near)]:
                    threading.Thread(target=carry, args=ends, daemon=True).start()
