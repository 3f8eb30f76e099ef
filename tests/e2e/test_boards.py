"""A board is input from outside, and some servers cannot keep one. Neither may cost more than misses."""

import re

import pytest
from harness import awkward
from harness.peers import BOARD, Peers, store
from harness.pool import NEW, OLD
from harness.wire import wait_until

KEYS = [f"key:{i}" for i in range(60)]


def rewritten(edit):
    def harm(direct):
        direct.set_all({BOARD: edit(wait_until(lambda: direct.get(BOARD), "a board"))})
    return harm


def with_payloads(payload):
    def edit(board):
        first, *lines = board.splitlines()
        return b"\n".join([first, *(b" ".join([*line.split(b" ")[:6], payload]) for line in lines), b""])
    return edit


def filled_by_another_cache(board):
    """It leaves no room for another line."""
    lines = b"".join(b"D %08x 1 abc 0 0 \n" % number for number in range(1, 50_000))
    room = 2**20 - 100 - len(board)
    return board + lines[:lines.rindex(b"\n", 0, room) + 1]


HARMS = {
    "deleted": lambda direct: direct.ask(f"delete {BOARD}"),  # as by an eviction
    "empty": rewritten(lambda board: b""),
    "not text": rewritten(lambda board: bytes(range(256)) * 4),
    "cut short": rewritten(lambda board: board[:-5]),
    "with other payloads": rewritten(with_payloads(b'{"rings":"x","coverage":[')),
    "with deep payloads": rewritten(with_payloads(b"[" * 10_000)),
    "huge": rewritten(lambda board: board + b"x" * 1_000_000),
    "full": rewritten(filled_by_another_cache),
    "newer": rewritten(lambda board: b"ketamux board 2 1\nwho knows\n"),
}


@pytest.mark.parametrize("harm", HARMS)
def test_harm_to_the_board_of_a_server_that_is_away_brings_back_no_old_value(lab, harm):
    peers = Peers(lab)
    keys = peers.keys_of("b0")
    peers.cache(keys, OLD)
    peers.relays[0].cut()
    peers.wait_for("b0", "down")
    store(peers.clients[0], keys, NEW)
    peers.proxies[0].kill()
    for server in peers.servers[:2]:
        HARMS[harm](lab.connect(server))
    peers.restart(0, crashes=True)
    peers.relays[0].mend()
    assert OLD not in peers.values(keys)
    peers.wait_for("b0", "up")
    if harm == "newer":  # its server may hold anything, for as long as that board is there
        assert OLD not in peers.values(keys)
        assert all("newer release" in str(proxy.backends()["b0"]["fallbacks"]) for proxy in peers.proxies)
        for server in peers.servers[:2]:
            HARMS["deleted"](lab.connect(server))
    peers.wait_until_agreed()
    assert OLD not in peers.values(keys)
    peers.cache(KEYS, b"300")


@pytest.mark.parametrize("harm", ["deleted", "not text", "huge"])
def test_running_proxies_restore_all_boards_at_once(lab, harm):
    peers = Peers(lab)
    peers.cache(KEYS, OLD)
    directs = [lab.connect(server) for server in peers.servers]
    for direct in directs:
        HARMS[harm](direct)
    wait_until(lambda: all((direct.get(BOARD) or b"").startswith(b"ketamux board 1 ") and len(direct.get(BOARD)) < 10**5
                           for direct in directs), "sound boards")
    assert harm != "deleted" or peers.all_hit(KEYS, OLD)
    peers.restart(0)
    peers.wait_until_agreed()
    peers.cache(KEYS, NEW)


def test_a_board_that_is_evicted_is_restored(lab):
    peers = Peers(lab, servers=lab.servers(1, "-m", "2", "-o", "slab_automove=0"))
    direct = lab.connect(peers.servers[0])
    for proxy in peers.proxies:  # or their probes would keep it in use
        proxy.freeze()
    value = b"x" * len(direct.get(BOARD))
    fillers = b"".join(b"set filler:%06d 0 0 %d noreply\r\n%s\r\n" % (i, len(value), value) for i in range(3000))
    wait_until(lambda: direct.send(fillers * 2) or direct.ask(f"mg {BOARD} u") == b"EN\r\n", "an eviction")
    for proxy in peers.proxies:
        proxy.thaw()
    wait_until(lambda: direct.get(BOARD), "a new board")
    peers.restart(0)
    peers.wait_until_agreed()
    peers.cache(KEYS, NEW)


def full_for_all_sizes(lab):
    server = lab.memcached("-M", "-m", "2", "-o", "slab_automove=0")
    direct = lab.connect(server)
    direct.set_all(dict.fromkeys(KEYS, OLD))  # the page of the smallest items is left with room
    for size in (int(100 * 1.2**step) for step in range(32)):
        direct.send("".join(f"set filler:{size}:{i} 0 0 {size} noreply\r\n{'x' * size}\r\n"
                            for i in range(2**20 // size)))
    direct.expect("".join(f"delete {key} noreply\r\n" for key in KEYS) + "mn\r\n", "MN\r\n")
    return server


@pytest.mark.parametrize("start, cause", [(awkward.without_cas, "cannot keep a board"),
                                          (full_for_all_sizes, "takes no notices")], ids=["no CAS", "full"])
def test_a_server_that_cannot_keep_a_board_serves_and_shows_no_old_value(lab, start, cause):
    peers = Peers(lab, servers=[start(lab), *lab.servers(2)])
    keys = peers.keys_of("b0", 10)
    peers.cache(keys, OLD)
    peers.relays[0].cut_from(peers.proxies[0])
    store(peers.clients[0], keys, NEW)
    assert OLD not in peers.values(keys)
    peers.restart(0, crashes=True)
    peers.relays[0].mend()
    peers.wait_for("b0", "up")
    peers.wait_until_agreed()
    assert OLD not in peers.values(keys)
    wait_until(lambda: store(peers.clients[0], keys, NEW) or len(peers.clients[0].get_all(keys)) == len(keys), "hits")
    assert peers.proxies[1].log().count(cause) == 1


def test_a_pool_with_no_board_at_all_serves(lab):
    proxy = lab.proxy(lab.servers(2, "-C"))
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, OLD))
    assert client.get_all(KEYS) == dict.fromkeys(KEYS, OLD) and proxy.http("/readyz")[0] == 200


def test_backends_that_make_one_board_together_begin_with_one_ring(lab):
    """Both find no board and each offers its own identity. A ring made with the loser's would leave floors behind."""
    server = lab.memcached()
    relays = [lab.relay(server), lab.relay(server)]
    for relay in relays:
        relay.delay = 0.03
    proxy = lab.proxy(relays)
    lab.connect(proxy).set_all(dict.fromkeys(KEYS, OLD))
    assert set(re.findall(rb'"version":(\d+)', lab.connect(server).get(BOARD))) == {b"1"}
