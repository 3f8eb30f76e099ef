"""A server at the far end of a long wire."""

from contextlib import closing

from long_wire import LongWire
from rig import Rig, Server


def far_away(rig: Rig, server: Server, seconds: float) -> Server:
    wire = rig.enter_context(closing(LongWire((server.host.address, server.port), seconds, 0)))
    return Server(server.process, wire.port)
