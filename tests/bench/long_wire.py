"""A TCP link with a delay, which can be cut."""

import queue
import socket
import threading
import time
from contextlib import suppress


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    """Passes bytes on late, as a long wire does: one piece does not hold up the next."""
    wire: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def take_in() -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                wire.put((time.monotonic() + delay, data))
        wire.put((time.monotonic() + delay, b""))

    def give_out() -> None:
        with suppress(OSError):
            while True:
                due, data = wire.get()
                time.sleep(max(0, due - time.monotonic()))
                if not data:
                    return sink.shutdown(socket.SHUT_WR)
                sink.sendall(data)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for work in (take_in, give_out):
        threading.Thread(target=work, daemon=True).start()


class LongWire:
    """Leads from `port` on loopback to `target`. The delays are in seconds."""

    def __init__(self, target: tuple[str, int], there: float, back: float) -> None:
        self.target, self.there, self.back = target, there, back
        self.is_cut = False
        self.ends: list[socket.socket] = []
        self.lock = threading.Lock()
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.socket()
                with self.lock:
                    if self.is_cut or far.connect_ex(self.target) != 0:
                        near.close()
                        far.close()
                        continue
                    self.ends += [near, far]
                carry(near, far, self.there)
                carry(far, near, self.back)

    def cut(self) -> None:
        """Every connection ends, and what is on the wire is lost."""
        with self.lock:
            self.is_cut = True
            for end in self.ends:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def mend(self) -> None:
        self.is_cut = False

    def close(self) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for each in [self.listener, *self.ends]:
            each.close()
