"""What a proxy remembers through a restart, a crash and a takeover."""

import contextlib
import shutil
from pathlib import Path

import pytest
from harness.modes import PLAIN, REPLICAS, THREADS, WARM_UP, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import PATIENCE, wait_until

ALONE = only_in(PLAIN, THREADS, REPLICAS, WARM_UP)


def pool_with_state(lab, **settings):
    return Pool(lab, state_dir=str(lab.folder / "state"), **settings)


def renew(lab, pool, how, **settings):
    if how == "crash":
        wait_until_saved(lab)
        pool.proxy.kill()
        pool.proxy.edit(**settings)
        pool.proxy.start()
    else:
        getattr(pool.proxy, how)(**settings)
    pool.writer, pool.reader = lab.connect(pool.proxy), lab.connect(pool.proxy)


def wait_until_saved(lab):
    """Until the state file has been written, and no more is under way."""
    wait_until(lambda: (lab.folder / "state/state").exists() and not (lab.folder / "state/state.new").exists())


def last_notice(pool):
    board, = pool.on_server(1, ["ketamux:board"]).values()
    return [line for line in board.splitlines() if line.startswith(b"N ")][-1]


@ALONE
@pytest.mark.parametrize("how", ["restart", "take_over", "crash"])
def test_a_server_that_missed_writes_shows_no_old_value_to_the_next_process(lab, mode, how):
    pool = pool_with_state(lab, mode=mode)
    keys, others = pool.fill(40), pool.fill(20, owner="b1")
    pool.lose(0)
    pool.store(keys[:20], NEW)
    renew(lab, pool, how)
    assert pool.proxy.backends()["b0"]["state"] == "down"
    assert pool.read(keys[:20]) == {NEW} or how == "crash"
    pool.regain(0)
    assert OLD not in pool.read(keys[:20])
    assert pool.hits(others) == 20
    assert pool.hits(keys[20:]) == 20 or how == "crash"


@pytest.mark.parametrize("how", ["restart", "take_over", "crash"])
def test_drains_floors_and_a_warm_up_go_on(lab, how):
    pool = pool_with_state(lab)
    keys = pool.proxy.keys_of("b0", 20)
    with pool.outage(0):
        pool.store(keys[:10], OLD)  # leftovers from now on
    pool.store(keys, NEW)
    pool.proxy.reload(warm_up="1h")
    pool.proxy.drain("b0")
    pool.delete(keys[:10])
    wait_until(lambda: not any(backend["journal_keys"] for backend in pool.proxy.backends().values()))
    wait_until(lambda: b'"debts"' not in last_notice(pool))  # or a crash would cost b0 all of its items
    renew(lab, pool, how)
    assert pool.proxy.backends()["b0"]["state"] == "drained"
    assert 3500 < pool.proxy.pool()["warm_up_seconds_left"] <= 3600
    assert pool.reader.get_all(keys) == dict.fromkeys(keys[10:], NEW)


@pytest.mark.parametrize("how", ["restart", "take_over", "crash"])
def test_a_changed_file_warms_up_as_a_reload_would(lab, how):
    pool = pool_with_state(lab, warm_up="1h")
    keys = [f"key:{i}" for i in range(200)]
    added = lab.memcached()
    lab.connect(added).set_all(dict.fromkeys(keys, OLD))
    pool.store(keys, NEW)
    renew(lab, pool, how, backends=named([None, *pool.relays[1:], added]))
    wait_until(lambda: "has changed since the last process: added backend b3, removed backend b0" in pool.proxy.log())
    assert pool.reader.get_all(keys) == dict.fromkeys(keys, NEW)


def test_a_key_that_moves_back_after_a_restart_does_not_show_its_old_value(lab):
    pool = pool_with_state(lab, warm_up="0s")
    keys = pool.fill(20)
    pool.proxy.reload(backends=named(pool.relays)[:1] + [each | {"weight": 1000} for each in named(pool.relays)[1:]])
    pool.store(keys, NEW)
    pool.proxy.reload(backends=named(pool.relays))
    renew(lab, pool, "restart")
    assert OLD not in pool.read(keys)


def test_what_is_journalled_during_a_takeover_is_handed_over(lab):
    pool = Pool(lab, mode=REPLICAS, timeout="1s", health={"interval": "30ms", "failures": 100})
    key = pool.fill(1)[0]
    pool.relays[0].holds = lambda data: data.startswith(b"set key")
    pool.writer.send(f"set {key} 0 0 3\r\n200\r\n")
    assert pool.relays[0].held.wait(PATIENCE)
    with pool.proxy.taking_over():
        pool.relays[0].drop_connections()
        assert pool.writer.line() == b"STORED\r\n"
    assert pool.writer.get(key) == NEW
    wait_until(lambda: pool.on_server(0, [key]) in ({}, {key: NEW}))  # the read may have refilled it
    assert pool.writer.get(key) == NEW


def test_a_takeover_keeps_the_locks_on_a_stand_in_that_has_no_cas(lab):
    pool = Pool(lab, count=2, options=["-C"])
    keys = pool.proxy.keys_of("b0", 20)
    lab.connect(pool.servers[1]).set_all(dict.fromkeys(keys, OLD))
    pool.lose(0)
    assert pool.winners([pool.writer], keys[:10]) == [1] * 10
    pool.proxy.take_over()
    assert pool.winners([pool.writer], keys[:10]) == [0] * 10
    assert pool.reader.get_all(keys) == dict.fromkeys(keys[:10], NEW)


@pytest.mark.parametrize("how", ["restart", "take_over"])
def test_a_placeholder_on_a_primary_that_was_just_promoted_refuses_no_lock_to_the_next_process(lab, how):
    pool = pool_with_state(lab, count=2, mode=REPLICAS)
    key, = pool.proxy.keys_of("b0", 1)
    pool.relays[0].holds = lambda data: b"incr" in data
    pool.writer.send(f"incr {key} 1\r\n")
    assert pool.relays[0].held.wait(PATIENCE)
    placeholder = pool.on_server(1, [key])
    assert placeholder
    pool.lose(0)
    lab.connect(pool.servers[1]).set_all(placeholder)  # so that it does not expire, however slow the test is
    renew(lab, pool, how)
    assert pool.winners([pool.writer], [key]) == [1]


def test_the_new_process_gets_the_state_folder(lab):
    pool = pool_with_state(lab)
    pool.proxy.take_over()
    pool.proxy.drain("b0")
    pool.proxy.restart()
    assert pool.proxy.backends()["b0"]["state"] == "drained" and "state_dir" not in pool.proxy.log()


def test_a_large_journal_is_handed_over_whole(lab):
    pool = Pool(lab)
    keys = pool.fill(20_000)
    pool.lose(0)
    pool.store(keys[1:], NEW)
    pool.proxy.take_over()
    pool.regain(0)
    assert pool.reader.get_all(keys) == {keys[0]: OLD}


SPOILERS = {
    "it is damaged": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "it is damaged;": lambda data: data[:len(data) // 2],
    "was not written by ketamux": lambda data: b"{}",
    "a newer release wrote it, in format 3": lambda data: data.replace(b"state 2", b"state 3", 1),
}


@pytest.mark.parametrize("message", SPOILERS)
def test_a_file_that_cannot_be_used_is_set_aside_and_costs_only_misses(lab, message):
    pool = pool_with_state(lab)
    keys = pool.fill(10)
    pool.lose(0)
    pool.store(keys, NEW)
    pool.proxy.close()
    file = lab.folder / "state/state"
    file.write_bytes(spoilt := SPOILERS[message](file.read_bytes()))
    pool.relays[0].mend()
    pool.proxy.start()
    client = lab.connect(pool.proxy)
    assert message in pool.proxy.log() and (lab.folder / "state/state.unused").read_bytes() == spoilt
    assert client.get_all(keys) == {}
    client.set_all(dict.fromkeys(keys, NEW))
    pool.proxy.restart()
    assert lab.connect(pool.proxy).get_all(keys) == dict.fromkeys(keys, NEW)


def test_the_state_of_another_proxy_is_not_used(lab):
    folder = str(lab.folder / "state")
    first = lab.proxy(lab.servers(1), state_dir=folder)
    lab.connect(first).set("k", OLD)
    beside = lab.proxy(lab.servers(1), state_dir=folder)
    assert "another ketamux uses it" in beside.log()
    first.close()
    beside.restart()
    assert "it is that of another proxy" in beside.log()
    assert lab.connect(beside).get("k") is None


@pytest.mark.parametrize("how", ["restart", "crash"])
def test_a_full_disk_is_reported_and_costs_only_misses(lab, how):
    pool = pool_with_state(lab)
    keys = pool.fill(10)
    wait_until_saved(lab)
    (lab.folder / "state/state.new").symlink_to("/dev/full")
    pool.lose(0)
    wait_until(lambda: "cannot save the state: No space left on device" in pool.proxy.log())
    pool.store(keys, NEW)

    def block_saving():
        with contextlib.suppress(FileExistsError):  # a save is under way
            (lab.folder / "state/state.new").mkdir()
        return (lab.folder / "state/state.new").is_dir()
    wait_until(block_saving)
    pool.proxy.kill() if how == "crash" else pool.proxy.close()
    (lab.folder / "state/state.new").rmdir()
    pool.relays[0].mend()
    pool.proxy.start()
    assert OLD not in lab.connect(pool.proxy).get_all(keys).values()


@pytest.mark.parametrize("mishap", ["removed", "put back"])
def test_a_state_folder_that_is_out_of_date_costs_only_misses(lab, mishap):
    pool = pool_with_state(lab)
    keys, others = pool.fill(10), pool.fill(10, owner="b1")
    renew(lab, pool, "restart")
    pool.proxy.close()
    shutil.copytree(lab.folder / "state", lab.folder / "backup")
    renew(lab, pool, "restart")
    pool.lose(0)
    pool.store(keys, NEW)
    pool.proxy.close()
    shutil.rmtree(lab.folder / "state")
    if mishap == "put back":
        (lab.folder / "backup").rename(lab.folder / "state")
    pool.relays[0].mend()
    renew(lab, pool, "restart")
    pool.wait_for(0, "up")
    assert OLD not in pool.read(keys) and pool.hits(others) == 10


def test_systemd_gives_the_folder(lab, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", f"{lab.folder}/state:/elsewhere")
    proxy = lab.proxy(lab.servers(2))
    proxy.drain("b0")
    proxy.restart()
    assert proxy.backends()["b0"]["state"] == "drained" and (lab.folder / "state/state").exists()


def test_a_state_file_of_format_1_opens_whole(lab):
    """It has a drain, a floor, a warm-up, and a journal of two keys."""
    shutil.copytree(Path(__file__).parent.parent / "data/state-1", lab.folder / "state")
    backends = [{"name": name, "address": f"/nonexistent/ketamux-{name}"} for name in "abc"]
    proxy = lab.proxy([], backends=backends, state_dir=str(lab.folder / "state"), health={"failures": 1000})
    found = {name: (backend["state"], backend["journal_keys"]) for name, backend in proxy.backends().items()}
    assert found == {"a": ("down", 2), "b": ("drained", 0), "c": ("up", 0)}
    assert "state_dir" not in proxy.log() and "has changed" not in proxy.log()
