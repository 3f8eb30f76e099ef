"""A server at the far end of a long wire."""

import queue
import socket
import threading
import time
from contextlib import suppress

from rig import Rig, Server


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Passes bytes on late, as a long wire does: one piece does not hold up the next."""
    wire: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take_in() -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                wire.put((time.monotonic() + delay, data))

    def give_out() -> None:
        with suppress(OSError):
            while True:
                due, data = wire.get()
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for work in (take_in, give_out):
        threading.Thread(target=work, daemon=True).start()


def far_away(rig: Rig, server: Server, seconds: float) -> Server:
    listener = rig.enter_context(socket.create_server(("127.0.0.1", 0)))

    def serve() -> None:
        with suppress(OSError):
            while True:
                near, far = listener.accept()[0], server.connect()
                carry(near, far, seconds)
                carry(far, near, 0)

    threading.Thread(target=serve, daemon=True).start()
    return Server(server.process, listener.getsockname()[1])
