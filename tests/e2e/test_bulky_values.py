"""Small requests do not wait behind other clients' large values."""

import pytest
from harness.modes import PEER, PLAIN, REPLICAS, WARM_UP, only_in
from harness.wire import wait_until

BIG = b"x" * 500_000


class Wire:
    """One thread, and relays on which a large value gets stuck until release()."""

    def __init__(self, lab, mode):
        self.relays = lab.relays(mode.replicas + mode.warms_up)
        self.proxy = mode.start(lab, self.relays, threads=1, timeout="1h", hedge_after="off")
        self.heavy, self.light = lab.connect(self.proxy), lab.connect(self.proxy)
        self.small = [f"small:{i}" for i in range(20)]
        self.heavy.set_all({"big": BIG} | dict.fromkeys(self.small, "1"))

    def clog(self):
        for relay in self.relays:
            relay.holds = relay.holds_reply = lambda data: b"xxxx" in data

    def wait_until_stuck(self):
        wait_until(lambda: any(relay.held.is_set() for relay in self.relays))

    def release(self):
        for relay in self.relays:
            relay.release()

    def total(self, counter):
        return sum(backend[counter] for backend in self.proxy.backends().values())


@only_in(PLAIN, REPLICAS, WARM_UP, PEER)
@pytest.mark.parametrize("is_known", [False, True], ids=["first-read", "second-read"])
def test_small_requests_pass_a_large_reply(lab, mode, is_known):
    wire = Wire(lab, mode)
    assert not is_known or wire.heavy.get("big") == BIG
    received = wire.total("bytes_received")
    wire.clog()
    wire.heavy.send("get big\r\n")
    wire.wait_until_stuck()
    wait_until(lambda: wire.total("bytes_received") > received + 100)
    wire.light.set_all(dict.fromkeys(wire.small, "2"))
    assert wire.light.get_all(wire.small) == dict.fromkeys(wire.small, b"2")
    wire.release()
    assert wire.heavy.values()[0] == [("big", BIG)]


@only_in(PLAIN, REPLICAS, WARM_UP, PEER)
def test_small_requests_pass_a_large_set(lab, mode):
    wire = Wire(lab, mode)
    wire.clog()
    wire.heavy.send(b"set big 0 0 %d\r\n%s\r\n" % (len(BIG), BIG))
    wire.wait_until_stuck()
    wire.light.set_all(dict.fromkeys(wire.small, "2"))
    assert len(wire.light.get_all(wire.small)) == len(wire.small)
    wire.release()
    assert wire.heavy.line() == b"STORED\r\n"


def test_a_read_that_was_sent_right_behind_a_large_one_is_sent_again(lab):
    wire = Wire(lab, PLAIN)
    wire.clog()
    wire.relays[0].server.freeze()
    for count, (client, key) in enumerate([(wire.heavy, "big"), (wire.light, "small:0")], 1):
        client.send(f"get {key}\r\n")
        wait_until(lambda: wire.proxy.stats()["gets"] == count)
    wire.relays[0].server.thaw()
    assert wire.light.values()[0] == [("small:0", b"1")]
    assert wire.total("rescued_reads") == 1
    wire.release()
    assert wire.heavy.values()[0] == [("big", BIG)]
    assert wire.light.get("small:1") == b"1"


@only_in(PLAIN, REPLICAS, WARM_UP, PEER)
def test_a_clients_commands_for_one_key_keep_their_order_across_connections(lab, mode):
    wire = Wire(lab, mode)
    wire.clog()
    wire.heavy.send(b"set k 0 0 %d\r\n%s\r\nget k\r\nset k 0 0 1\r\n1\r\nincr k 1\r\nget k\r\n" % (len(BIG), BIG))
    wire.wait_until_stuck()
    assert wire.light.get("small:0") == b"1"
    wire.release()
    assert wire.heavy.finish() == (b"STORED\r\nVALUE k 0 %d\r\n%s\r\nEND\r\n" % (len(BIG), BIG) +
                                   b"STORED\r\n2\r\nVALUE k 0 1\r\n2\r\nEND\r\n")


def test_a_write_that_is_left_behind_a_large_reply_is_not_overtaken(lab):
    wire = Wire(lab, PLAIN)
    relay, = wire.relays
    relay.holds_reply = lambda data: b"xxxx" in data
    relay.holds = lambda data: data.startswith(b"set k")
    relay.server.freeze()
    wire.heavy.send("get big\r\n")
    wait_until(lambda: b"get" in set().union(*relay.verbs.values()))
    wire.light.send("set k 0 0 1\r\n1\r\n")
    wait_until(relay.held.is_set)
    received = wire.total("bytes_received")
    relay.server.thaw()
    wait_until(lambda: wire.total("bytes_received") > received)
    wire.light.send("set k 0 0 1\r\n2\r\n")
    assert lab.connect(wire.proxy).get("small:0") == b"1"
    wire.release()
    assert [wire.light.line(), wire.light.line(), wire.light.get("k")] == [b"STORED\r\n", b"STORED\r\n", b"2"]


def test_the_extra_connections_are_closed_when_idle(lab):
    server = lab.memcached()
    client = lab.connect(lab.proxy([server]).wait_until_probed())
    client.set_all({"small": "1"})
    usual = server.stat("curr_connections")
    client.set_all({"big": BIG})
    wait_until(lambda: server.stat("curr_connections") <= usual)
    assert client.get("big") == BIG
