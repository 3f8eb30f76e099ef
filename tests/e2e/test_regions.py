"""Writes that go to far pools: a route's `also`, and `invalidate`."""

import time

import pytest

from harness import binary
from harness.modes import FLEET, PEER, PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.servers import free_port, named
from harness.wire import wait_until

ALL = "/*/app/"
BROADCAST = {"routes": [{"prefix": ALL, "pool": "default", "strip": True, "also": ["west"]}]}
INVALIDATE = {"invalidate": ["west"]}
KEYS = [f"key{i}" for i in range(60)]

either_way = pytest.mark.parametrize("way", ["servers", "proxy"])


class Regions:
    """West has a proxy of its own. East reaches that, or west's servers, over links that can be cut."""

    def __init__(self, lab, way="proxy", mode=THREADS, **settings):
        self.lab = lab
        servers = lab.servers(2)
        self.west = lab.proxy(servers).wait_until_probed()
        self.links = [lab.relay(each) for each in (servers if way == "servers" else [self.west])]
        far = {"backends": named(self.links), "replicas": 1}
        self.east = mode.start(lab, lab.servers(2), pools={"west": far}, **settings).wait_until_probed()
        wait_until(lambda: self.backlog()["has_lease"])
        self.here, self.there = lab.connect(self.east), lab.connect(self.west)

    def backlog(self):
        return self.east.pool("west")

    def settle(self):
        wait_until(lambda: self.backlog()["backlog_age_seconds"] == 0, "the backlog to be delivered")

    def cut(self):
        for link in self.links:
            link.cut()

    def mend(self):
        for link in self.links:
            link.mend()

    def miss_writes(self, keys, prefix=""):
        """West has old values, and a bystander."""
        self.there.set_all(dict.fromkeys([*keys, "bystander"], "old"))
        self.cut()
        self.here.set_all({prefix + key: "new" for key in keys})
        wait_until(lambda: self.backlog()["backlog_age_seconds"] > 0.5)

    def wait_for_no_old_value(self, keys):
        wait_until(lambda: b"old" not in self.there.get_all(keys).values(), "the old values to go")


@either_way
def test_a_broadcast_makes_the_same_changes_in_both_regions(lab, way):
    regions = Regions(lab, way, **BROADCAST)
    here, there = regions.here, regions.there
    there.set_all({"gone": "x", "touched": "x", "added": "x"})
    assert here.set(ALL + "added", "new", "add") == b"STORED\r\n"
    here.set_all({ALL + "n": "1", ALL + "text": "b", ALL + "swapped": "1", ALL + "big": "v" * 100000, "local": "x"})
    token = here.ask("gets swapped").split()[-1].decode()
    here.read(len("1\r\nEND\r\n"))
    here.expect(f"incr {ALL}n 4\r\nprepend {ALL}text 0 0 1\r\na\r\ndelete {ALL}gone\r\nadd {ALL}text 0 0 1\r\nx\r\n"
                f"cas {ALL}swapped 7 0 1 {token}\r\n2\r\ncas {ALL}swapped 0 0 1 {token}\r\n3\r\ngat -1 {ALL}touched\r\n"
                f"ms {ALL}meta 1 q\r\nm\r\nmn\r\n",
                "5\r\nSTORED\r\nNOT_FOUND\r\nNOT_STORED\r\nSTORED\r\nEXISTS\r\nEND\r\nMN\r\n")
    assert binary.ask(lab.connect(regions.east), binary.store("set", ALL.encode() + b"binary", b"b")).status == 0
    regions.settle()
    assert there.get_all(["n", "text", "gone", "swapped", "touched", "meta", "binary", "big", "local"]) == {
        "n": b"5", "text": b"ab", "swapped": b"2", "meta": b"m", "binary": b"b", "big": b"v" * 100000}
    assert there.get("added") == b"new" and regions.backlog()["forwarding_failures"] == 0
    assert "fallback" not in regions.east.log()


@only_in(PLAIN, REPLICAS, WARM_UP, PEER, FLEET)
def test_one_clients_writes_of_a_key_arrive_in_order(lab, mode):
    regions = Regions(lab, mode=mode, **BROADCAST)
    regions.links[0].delay = 0.01
    regions.here.set(ALL + "log", "")
    for batch in range(20):
        regions.here.expect("".join(f"append {ALL}log 0 0 4\r\n{batch:02}{i:02}\r\n" for i in range(10)),
                            "STORED\r\n" * 10)
    regions.settle()
    assert regions.there.get("log") == regions.here.get("log") and len(regions.here.get("log")) == 800


@either_way
def test_each_write_deletes_its_key_in_the_far_pool(lab, way, command):
    regions = Regions(lab, way, **INVALIDATE)
    writes = {"set": "set {} 0 0 1\r\n1", "delete": "delete {}", "incr": "incr {} 1", "append": "append {} 0 0 1\r\n1",
              "add": "add {} 0 0 1\r\n1", "ms": "ms {} 1\r\n1", "md": "md {}", "expire": "touch {} -1"}
    others = {"get": "mg {}", "lock": "add {} 0 0 1\r\n1", "token": "cas {} 0 0 1 1\r\n1", "absent": "touch {} 9"}
    regions.here.set_all({"lock": "1", "token": "1", "purged:1": "1"})
    regions.settle()
    regions.there.set_all(dict.fromkeys([*writes, *others, "purged:1"], "1"))
    for key, line in (writes | others).items():
        regions.here.ask(line.format(key))
    assert command(regions.east, "purge", "--prefix", "purged:", "--yes").returncode == 0
    assert regions.here.ask("flush_all") == b"OK\r\n"
    regions.settle()
    assert set(regions.there.get_all([*writes, *others, "purged:1"])) == set(others)


@either_way
@pytest.mark.parametrize("settings, prefix", [(BROADCAST, ALL), (INVALIDATE, "")], ids=["also", "invalidate"])
def test_what_a_far_pool_misses_is_delivered_when_it_answers(lab, way, settings, prefix):
    regions = Regions(lab, way, **settings)
    regions.miss_writes(KEYS, prefix)
    backlog = regions.backlog()
    assert backlog["backlog_keys"] == len(KEYS) and backlog["backlog_trouble"]
    assert f'ketamux_pool_backlog_keys{{pool="west"}} {len(KEYS)}' in regions.east.http("/metrics")[1]
    assert regions.east.http("/readyz")[0] == 200
    regions.mend()
    regions.settle()
    assert b"old" not in regions.there.get_all(KEYS).values()
    assert regions.there.get("bystander") == b"old"


def test_no_client_waits_for_a_far_pool_that_is_frozen(lab):
    regions = Regions(lab, timeout="1h", **BROADCAST, **INVALIDATE)
    regions.west.freeze()
    regions.here.set_all({prefix + key: "new" for key in KEYS for prefix in ("", ALL)})
    assert regions.backlog()["backlog_keys"] == len(KEYS)
    regions.west.thaw()
    regions.settle()
    assert regions.there.get_all(KEYS) == dict.fromkeys(KEYS, b"new")


@either_way
@pytest.mark.parametrize("how", ["restart", "take_over"])
def test_the_backlog_passes_to_the_next_process(lab, way, how):
    state = {"state_dir": str(lab.folder / "state")} if how == "restart" else {}
    regions = Regions(lab, way, **INVALIDATE, **state)
    regions.miss_writes(KEYS)
    getattr(regions.east, how)()
    assert regions.backlog()["backlog_keys"] == len(KEYS) and regions.backlog()["backlog_age_seconds"] > 0.5
    regions.mend()
    regions.settle()
    assert regions.there.get_all([*KEYS, "bystander"]) == {"bystander": b"old"}


@either_way
@pytest.mark.parametrize("loss", ["overflow", "crash", "crash with state", "restart with no state"])
def test_a_backlog_that_is_lost_empties_the_far_pool(lab, way, loss):
    settings = {"overflow": {"limits": {"journal": "4KiB"}}, "crash with state": {"state_dir": str(lab.folder / "s")}}
    regions = Regions(lab, way, **INVALIDATE, **settings.get(loss, {}))
    regions.miss_writes(KEYS)
    if loss != "overflow":
        regions.east.kill() if "crash" in loss else regions.east.close()
        regions.east.start()
    wait_until(lambda: regions.backlog()["backlog_needs_flush"] and "keys are lost" in regions.east.log())
    regions.mend()
    regions.settle()
    assert regions.there.get_all(KEYS) == {}


def test_another_proxy_answers_for_the_backlog_of_one_that_has_crashed(lab):
    regions = Regions(lab, mode=PEER, **INVALIDATE)
    regions.miss_writes(KEYS)
    regions.east.kill()
    regions.mend()
    regions.wait_for_no_old_value(KEYS)
    regions.east.start()


def test_a_crash_with_no_backlog_costs_the_far_pool_nothing(lab):
    regions = Regions(lab, **INVALIDATE)
    regions.there.set("bystander", "old")
    regions.east.kill()
    regions.east.start()
    lab.connect(regions.east).set("key", "new")
    wait_until(lambda: regions.backlog()["forwarded_writes"] == 1)
    assert regions.there.get("bystander") == b"old" and regions.backlog()["backlog_losses"] == 0


@pytest.mark.parametrize("name", ["west", "renamed"])
def test_a_far_pool_that_returns_by_a_reload_gets_its_backlog(lab, name):
    regions = Regions(lab, **INVALIDATE)
    regions.miss_writes(KEYS)
    far = regions.east.config["pools"]["west"]
    regions.east.reload(pools={}, invalidate=[])
    assert "pool west is removed, and lacks writes" in regions.east.log()
    regions.east.reload(pools={name: far}, invalidate=[name])
    regions.mend()
    regions.wait_for_no_old_value(KEYS)
    assert regions.there.get("bystander") == b"old"


def test_a_far_proxy_that_was_frozen_leaves_no_old_value_behind(lab):
    servers = lab.servers(1)
    frozen, other = (lab.proxy(servers).wait_until_probed() for _ in range(2))
    far = {"backends": named(f"127.0.0.1:{each.port}" for each in (frozen, other)), "timeout": "200ms"}
    east = lab.proxy(lab.servers(1), pools={"west": far}, **BROADCAST)
    here, there = lab.connect(east), lab.connect(other)

    def write(value):
        here.set_all({ALL + key: value for key in KEYS})
        wait_until(lambda: east.pool("west")["backlog_keys"] == 0)
    write("first")
    frozen.freeze()
    write("old")
    write("new")
    frozen.thaw()
    east.wait_for("b0", "up", "west")
    wait_until(lambda: east.backends("west")["b0"]["journal_keys"] == 0)
    assert set(there.get_all(KEYS).values()) <= {b"new"}


def test_a_clean_stop_delivers_what_is_on_its_way(lab):
    regions = Regions(lab, **BROADCAST)
    regions.links[0].delay = 0.1
    regions.here.expect(f"set {ALL}k 0 0 1\r\n1\r\n", "STORED\r\n")
    regions.here.expect(f"incr {ALL}k 1\r\n", "2\r\n")
    regions.east.close()
    assert regions.there.get("k") == b"2"
    regions.east.start()


def test_a_far_pool_that_refuses_the_flush_is_reported_and_still_gets_deletes(lab, command):
    regions = Regions(lab, limits={"journal": "4KiB"}, **INVALIDATE)
    regions.west.reload(allow_flush_all=False)
    regions.miss_writes(KEYS)
    regions.mend()
    wait_until(lambda: "flush_all not allowed" in (regions.backlog()["backlog_trouble"] or ""))
    regions.here.set("bystander", "new")
    regions.wait_for_no_old_value(["bystander"])
    assert "and a flush" in command(regions.east, "status").stdout
    regions.west.reload(allow_flush_all=True)
    regions.wait_for_no_old_value(KEYS)


def test_two_regions_that_point_at_each_other_make_no_loop(lab):
    ports = {"east": free_port(), "west": free_port()}
    proxies = {}
    for own, other in [("east", "west"), ("west", "east")]:
        proxy = proxies[own] = lab.proxy(
            lab.servers(1), listen=f"127.0.0.1:{ports[own]}", invalidate=["far"],
            pools={"far": {"backends": [f"127.0.0.1:{ports[other]}"]}},
            routes=[{"prefix": ALL, "pool": "default", "strip": True, "also": ["far"]}])
        proxy.port = ports[own]
    east, west = (lab.connect(proxies[name]) for name in ports)
    for key in ["before", "after"]:
        # East was there first, and may have ejected west. A broadcast would then arrive as a delete.
        wait_until(lambda: all(each["answers"] and each["state"] == "up"
                               for each in proxies["east"].backends("far").values()), "east to reach west")
        east.set_all({ALL + key: "both", "own": "east"})
        wait_until(lambda: proxies["east"].pool("far")["backlog_age_seconds"] == 0)
        assert west.get(key) == b"both"
        assert proxies["west"].pool("far")["backlog_keys"] == proxies["west"].pool("far")["forwarded_writes"] == 0
        assert east.get_all([key, "own"]) == {key: b"both", "own": b"east"}
        proxies["west"].take_over()
    west.set("own", "west")
    wait_until(lambda: east.get("own") is None)
    assert west.get("own") == b"west" and proxies["west"].stats()["bad_requests"] == 0


def test_a_far_pool_that_is_cut_off_holds_up_no_start_reload_or_failover(lab):
    far, local = lab.memcached(), lab.relays(2)
    far.freeze()
    proxy = lab.proxy(local, pools={"west": {"backends": [far.address], "timeout": "1h"}}, **INVALIDATE)
    client = lab.connect(proxy)
    client.set_all(dict.fromkeys(KEYS, "1"))
    proxy.reload(slow_request="1s")
    local[0].cut()
    proxy.wait_for("b0", "down")
    wait_until(lambda: all(client.set(key, "2") == b"STORED\r\n" for key in KEYS))
    far.thaw()


@pytest.mark.parametrize("name", [{}, {"cache_name": "shop"}], ids=["unnamed", "named"])
def test_a_far_pool_follows_its_own_regions_failovers_with_no_setting(lab, name):
    servers = lab.servers(2)
    links = [lab.relay(each) for each in servers]
    west = lab.proxy(links, **name).wait_until_probed()
    east = lab.proxy(lab.servers(1), pools={"west": {"backends": named(servers)}}, **INVALIDATE, **name)
    wait_until(lambda: east.pool("west")["has_lease"])
    links[0].cut()
    east.wait_for("b0", "down", "west")
    there = lab.connect(west)
    wait_until(lambda: all(there.set(key, "old") == b"STORED\r\n" for key in KEYS))
    lab.connect(east).set_all(dict.fromkeys(KEYS, "new"))
    wait_until(lambda: not there.get_all(KEYS), "the old values to go")


def test_a_key_that_the_far_proxy_has_no_route_for_leaves_the_backlog(lab):
    west = lab.proxy([], pools={name: {"backends": named(lab.servers(1))} for name in "ab"},
                     routes=[{"prefix": "a:", "pool": "a"}])
    east = lab.proxy(lab.servers(1), pools={"west": {"backends": named([lab.relay(west)])}}, **INVALIDATE)
    lab.connect(east).set("other", "1")
    wait_until(lambda: east.pool("west")["forwarded_writes"] == 1 and east.pool("west")["backlog_keys"] == 0)


def test_a_purge_waits_for_room_in_the_backlog(lab, command):
    west, near = lab.proxy(lab.servers(1)), lab.memcached()
    link = lab.relay(west)
    link.holds = lambda data: time.sleep(0.02)  # a distance
    east = lab.proxy([near], timeout="1s", limits={"journal": "1MiB"}, pools={"west": {"backends": named([link])}},
                     **INVALIDATE).wait_until_probed()
    wait_until(lambda: east.pool("west")["has_lease"])
    lab.connect(near).set_all({f"k{i}": "x" for i in range(30000)})
    command(east, "purge", "--prefix", "k", "--yes")
    wait_until(lambda: east.pool("west")["backlog_age_seconds"] == 0)
    assert east.pool("west")["forwarded_writes"] == 30000 and east.pool("west")["backlog_losses"] == 0


def test_a_far_proxy_that_rejoins_is_not_sent_the_flush_that_another_has_run(lab):
    servers = lab.servers(2)
    wests = [lab.proxy(servers).wait_until_probed() for _ in range(2)]
    links = [lab.relay(each) for each in wests]
    east = lab.proxy(lab.servers(1), limits={"journal": "4KiB"}, pools={"west": {"backends": named(links)}},
                     **INVALIDATE).wait_until_probed()
    there = lab.connect(wests[1])
    there.set_all(dict.fromkeys(KEYS, "old"))
    for link in links:
        link.cut()
    lab.connect(east).set_all(dict.fromkeys(KEYS, "new"))
    east.wait_for("b0", "down", "west")
    links[1].mend()
    wait_until(lambda: east.pool("west")["backlog_age_seconds"] == 0)
    assert there.get_all(KEYS) == {} and there.set("bystander", "1") == b"STORED\r\n"
    links[0].mend()
    east.wait_for("b0", "up", "west")
    assert there.get("bystander") == b"1"


def test_two_proxies_that_restart_together_with_their_state_flush_nothing(lab):
    west, servers = lab.proxy(lab.servers(1)), lab.servers(2)
    link, there = lab.relay(west), lab.connect(west)
    easts = [lab.proxy(servers, state_dir=str(lab.folder / f"state{i}"), pools={"west": {"backends": named([link])}},
                       **INVALIDATE).wait_until_probed() for i in range(2)]
    there.set_all(dict.fromkeys([*KEYS, "bystander"], "old"))
    link.cut()
    for east, keys in zip(easts, (KEYS[:30], KEYS[30:])):
        lab.connect(east).set_all(dict.fromkeys(keys, "new"))
    for east in easts:
        east.close()
    for east in easts:
        east.start()
    link.mend()
    wait_until(lambda: all(east.pool("west")["backlog_age_seconds"] == 0 for east in easts))
    assert there.get_all([*KEYS, "bystander"]) == {"bystander": b"old"}
