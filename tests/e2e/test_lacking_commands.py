"""Backends that answer ERROR to some commands, as hosted services and other programs do."""

import pytest
from harness.binary import ask, count, packet, store
from harness.dialect import Dialect
from harness.modes import PLAIN, REPLICAS, WARM_UP, only_in
from harness.pool import NEW, OLD, Pool
from harness.servers import named
from harness.wire import wait_until

LACKS = "SERVER_ERROR backend lacks the command "
SERVERLESS = ["me", "stats settings", "lru_crawler"]  # by the manual of ElastiCache
ALL_META = ["mg", "ms", "md", "ma", "me"]


@pytest.fixture
def pool_without(lab):
    """No test may leave a backend blamed, or having read a value as commands."""
    dialects, pools = [], []

    def make(lacks, count=2, refusal=b"ERROR\r\n", **settings):
        dialects.extend(lab.keep(Dialect(server, (1, 6, 18), lacks, refusal)) for server in lab.servers(count))
        pools.append(Pool(lab, servers=dialects, health={"interval": "30ms", "failures": 1}, **settings))
        return pools[0]

    yield make
    assert [line[:80] for dialect in dialects for line in dialect.misread] == []
    assert {(each["ejections"], each["last_error"]) for each in pools[0].proxy.backends().values()} == {(0, None)}


@pytest.mark.parametrize("command", [
    "me k", "gets k other", "gat 0 k other", "touch k 0", "incr k 1", "flush_all", "mg k t",
    *(f"{verb} k 0 0 9\r\nflush_all" for verb in ("append", "prepend", "replace")), "cas k 0 0 9 1\r\nflush_all",
], ids=lambda command: command.split()[0])
def test_the_command_is_refused_with_the_cause_and_those_around_it_get_their_own_replies(pool_without, command):
    verb = command.split()[0]
    pool = pool_without([verb], count=1)
    pool.store(["other"], OLD)
    pool.writer.expect(f"set n 0 0 1\r\n1\r\n{command}\r\ndecr n 1\r\n" * 3, f"STORED\r\n{LACKS}{verb}\r\n0\r\n" * 3)
    assert pool.reader.get("other") == OLD


@pytest.mark.parametrize("refusal", [b"CLIENT_ERROR unknown command\r\n", b"SERVER_ERROR not supported\r\n"])
def test_no_value_is_run_whatever_the_words_of_the_refusal(pool_without, refusal):
    pool = pool_without(["append"], count=1, refusal=refusal)
    pool.store(["other"], OLD)
    pool.writer.expect("append k 0 0 9\r\nflush_all\r\nincr other 1\r\n", f"{LACKS}append\r\n101\r\n")


def test_a_proxy_with_no_server_for_the_key_of_a_trial_gets_the_command(pool_without):
    pool = pool_without([f"{verb} ketamux:trial" for verb in ("mg", "get")], count=1, refusal=b"SERVER_ERROR down\r\n")
    pool.store(["k"], OLD)
    pool.reader.expect("mg k t\r\n", "HD t-1\r\n")


@only_in(PLAIN, REPLICAS, WARM_UP)
@pytest.mark.parametrize("lacks", [SERVERLESS, ALL_META, ["version"], ["stats"]], ids=lambda lacks: lacks[0])
def test_it_is_served_with_what_it_has(lab, pool_without, lacks, mode):
    pool = pool_without(lacks, mode=mode)
    client = lab.connect(pool.proxy)
    for key in (each.encode() for each in pool.proxy.keys_of("b0", 2) + pool.proxy.keys_of("b1", 2)):
        requests = [store("add", key, b"1"), store("add", key, b"9"), packet("append", key, b"2"), count("incr", key),
                    packet("touch", key, extras=bytes(4))]
        assert [ask(client, request).status for request in requests] == [0, 2, 0, 0, 0]
        pool.reader.expect(b"mg %s v\r\nmd %s\r\nget %s\r\n" % (key, key, key), "VA 2\r\n13\r\nHD\r\nEND\r\n")
    pool.relays[0].wait_for_probes(3)


def test_with_no_me_a_warm_up_copies_and_leftovers_are_told(pool_without):
    pool = pool_without(SERVERLESS, warm_up="1h")
    counter, *others = keys = pool.fill(10, owner="b1")
    pool.proxy.reload(backends=named(pool.relays[:1]))
    assert pool.writer.ask(f"incr {counter} 1") == b"101\r\n"
    assert pool.reader.get_all(keys) == pool.on_server(0, keys) == dict.fromkeys(others, OLD) | {counter: b"101"}
    pool.store(keys, NEW)
    pool.proxy.reload(backends=named(pool.relays))
    assert pool.writer.ask(f"incr {counter} 1") == b"201\r\n"
    assert pool.read(others) == {NEW}


def test_a_listing_names_the_command_that_is_missing(pool_without):
    pool = pool_without(SERVERLESS)
    error = pool.reader.ask("lru_crawler metadump all")
    assert error.startswith(b"SERVER_ERROR") and b"lru_crawler" in error


@pytest.mark.parametrize("replies, first_error", [
    ("ERROR\r\nERROR\r\n7\r\n", "SERVER_ERROR bad reply from backend"),
    ("CLIENT_ERROR no\r\nERROR\r\n7\r\n", "CLIENT_ERROR no"),
], ids=["ERROR", "CLIENT_ERROR"])
def test_the_error_that_a_value_draws_shifts_no_reply(lab, replies, first_error):
    fake = lab.fake()
    client = lab.connect(lab.proxy([fake], health={"interval": "30ms", "failures": 1000}))
    client.send("add a 0 0 1\r\nx\r\nincr b 1\r\nincr c 1\r\n")
    backend = fake.accept()
    wait_until(lambda: backend.line() == b"incr c 1\r\n")
    backend.send(replies)
    client.expect("", first_error + "\r\n" + "SERVER_ERROR bad reply from backend\r\n" * 2)
