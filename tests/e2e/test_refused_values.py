"""The value after a refused storage line is never run as commands."""

import pytest
from harness.binary import packet, read_reply, store
from harness.wire import Connection, wait_until

VERBS = ["set", "add", "replace", "append", "prepend", "cas", "ms"]
VALUE = "\r\n\r\nflush_all\r\ndelete canary\r\n"
BAD_CHUNK = b"CLIENT_ERROR bad data chunk\r\n"
UNAUTHENTICATED = b"CLIENT_ERROR unauthenticated\r\n"
BEFORE, ITS_REPLY = "get canary\r\n", b"VALUE canary 0 5\r\nalive\r\nEND\r\n"


def storage(verb, quiet=False, key="k", flags="0", size=None, value=VALUE):
    size = len(value) if size is None else size
    if verb.lower() == "ms":
        return f"{verb} {key} {size} F{flags}{' q' * quiet}\r\n{value}\r\n"
    return f"{verb} {key} {flags} 0 {size}{' 1' * (verb.lower() == 'cas')}{' noreply' * quiet}\r\n{value}\r\n"


def is_one_error(reply):
    return reply.startswith((b"ERROR", b"CLIENT_ERROR ", b"SERVER_ERROR ")) and reply.count(b"\n") == 1


@pytest.fixture(scope="module")
def proxy(module_lab):
    return module_lab.proxy(module_lab.servers(2), limits={"value_size": 100_000})


@pytest.fixture(autouse=True)
def canary(proxy):
    with proxy.connect() as client:
        client.set_all({"canary": "alive"})
        yield
        assert client.get("canary") == b"alive" and proxy.stats()["flushes"] == 0


@pytest.mark.parametrize("quiet", [False, True])
@pytest.mark.parametrize("verb", VERBS)
def test_a_value_of_certain_size_is_skipped(client, verb, quiet):
    causes = [{"key": "k" * 251}, {"key": "k" * 1500}, {"key": "a\0b"}, {"flags": "x"}, {"flags": "-1"},
              {"key": "k" * 251, "value": ""}, {"key": "k" * 251, "value": VALUE * 50_000}, {"value": VALUE * 5000},
              {"key": "ketamux:floor"}, {"verb": verb.upper()}, {"verb": verb.title()}]
    if verb == "ms":
        causes += [{"flags": "0" + " v" * 30}, {"flags": "0 !"}, {"flags": "0 b"}]
    for cause in causes:
        client.send(storage(**{"verb": verb, "quiet": quiet} | cause) + BEFORE)
        if not quiet or verb == "ms" or "verb" in cause:
            assert is_one_error(client.line()), cause
        assert client.read(len(ITS_REPLY)) == ITS_REPLY, cause


@pytest.mark.parametrize("quiet", [False, True])
@pytest.mark.parametrize("verb", VERBS)
def test_a_value_of_doubtful_size_ends_the_connection(proxy, verb, quiet):
    keys = ["a b", "a 0", "a 2", "a 0 0 0", "a 0" + " P" * 30, "", "a\nb", "a\r\nb", "\n", "k" * 251 + " 0"]
    causes = [{"key": key} for key in keys] + [{"size": size} for size in ["", "x", -1, 2 ** 31, 2 ** 32, -2 ** 32, 1]]
    for cause in [*causes, {"verb": verb.upper(), "key": "a 0"}]:
        with proxy.connect() as client:
            client.send(BEFORE + storage(**{"verb": verb, "quiet": quiet} | cause) + BEFORE)
            assert client.read(len(ITS_REPLY)) == ITS_REPLY and is_one_error(client.read()), cause


@pytest.mark.parametrize("request_", [f"lease-set k 77 0 0 {len(VALUE)}\r\n{VALUE}", f"set\tk\t0\t0\t9\r\n{VALUE}",
                                      store("set", b"k", VALUE.encode())], ids=["lease-set", "tabs", "binary"])
def test_so_does_an_unknown_command_that_may_have_a_value(client, request_):
    client.expect(BEFORE, ITS_REPLY)
    client.send(request_)
    assert client.read() == b"ERROR\r\n"


@pytest.mark.parametrize("cause", [{"key": "k" * 251, "size": 1}, {"size": 100_001, "value": "x" * 100_002 + VALUE}],
                         ids=["long key", "too large"])
@pytest.mark.parametrize("verb", VERBS)
def test_a_skipped_value_must_end_where_its_line_said(client, verb, cause):
    client.send(storage(verb, **cause))
    assert is_one_error(client.line()) and client.read() == BAD_CHUNK


def test_a_skipped_value_may_arrive_in_pieces(proxy, client):
    for letter in storage("set", flags="x") + BEFORE:
        read = proxy.stats()["bytes_read"]
        client.send(letter)
        wait_until(lambda: proxy.stats()["bytes_read"] > read)
    assert is_one_error(client.line()) and client.finish() == ITS_REPLY


def test_a_skipped_value_must_end_where_it_said_after_a_takeover_too(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    client.expect("set k x 0 1\r\nv", "CLIENT_ERROR bad command line format\r\n")
    proxy.take_over()
    assert lab.connect(proxy).get("k") is None
    client.send("flush_all\r\n")
    assert client.read() == BAD_CHUNK


@pytest.mark.parametrize("with_tls", [False, True])
@pytest.mark.parametrize("key", ["a b", "k" * 300_000], ids=["space", "long line"])
def test_no_reset_destroys_the_last_replies(lab, with_tls, key):
    """The client reads nothing until it has sent all, and both directions hold more than the kernel's buffers."""
    client = lab.connect(lab.secure_proxy(lab.servers(1), with_tls))
    client.set_all({"large": "x" * 20_000})
    client.send("get large\r\n" * 20 + storage("set", key=key, value=VALUE * 500_000))
    for _ in range(20):
        assert client.values() == ([("large", b"x" * 20_000)], b"END\r\n")
    assert is_one_error(client.read())


def test_a_client_that_never_closes_is_let_go(lab):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    client.send("set\r\n")
    assert client.read() == b"ERROR\r\n"
    wait_until(lambda: proxy.stats()["clients"] == 0)


def test_binary_values_are_skipped_by_their_header(client):
    inner = packet("flush")
    client.send(store("add", b"k", inner * 5000) + store("set", b"a b" * 70, inner) + packet("noop"))
    assert [read_reply(client).status for _ in range(3)] == [3, 4, 0]
    client.send(store("set", b"k" * 251, inner * 500_000))
    assert read_reply(client).status == 4 and client.read() == b""


@pytest.mark.parametrize("verb", VERBS)
def test_a_value_cannot_log_in(lab, verb):
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True)
    value = "\r\nset a 0 0 10\r\napp secret\r\nflush_all"

    def answers(request):
        with Connection(proxy.port) as visitor:
            visitor.send(request + "mn\r\n")
            return visitor.finish()

    refusal = b"CLIENT_ERROR authentication failure\r\n" if verb == "set" else UNAUTHENTICATED
    assert answers(storage(verb, value=value)) == refusal + UNAUTHENTICATED
    assert answers(storage(verb.upper(), value=value)) == UNAUTHENTICATED * 2
    for cause in [{"key": "a 0"}, {"key": "a\n"}, {"size": "x"}, {"value": value * 400_000}]:
        assert answers(storage(verb, **{"value": value} | cause)) == UNAUTHENTICATED
    assert answers(storage(verb, size=1, value=value)) == b"CLIENT_ERROR bad command line termination\r\n"
    assert proxy.stats()["logins"] == 0
