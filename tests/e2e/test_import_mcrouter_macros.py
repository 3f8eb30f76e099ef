"""The macros of mcrouter's files."""

import json

import pytest
import yaml
from harness.imports import POOLS, Importer, file, group, numbered, selector

ASK = "get __mcrouter__.preprocessed_config"


@pytest.fixture
def convert(run, tmp_path):
    return Importer(run, tmp_path, "old.json")


def const(result):
    return {"type": "constDef", "result": result}


def macro(result, *params):
    return {"type": "macroDef", "params": params, "result": result}


def call(kind, **arguments):
    return {"type": kind} | {name.rstrip("_"): value for name, value in arguments.items()}


MACROS = {
    "port": const("7"), "names": const(["b", "a"]), "sizes": const({"y": 10, "x": 9}),
    "at": macro("%host%:%port%", "host", {"name": "port", "default": "8"}),
    "numbered": macro(["@at(h, @str(%n%))"], "n"),
    "pick": macro(call("if", condition="%it%", is_true=["yes:1"], is_false=["no:1"]), "it"),
}


def with_servers(servers, **macros):
    return file("PoolRoute|A", pools={"A": {"servers": servers}}, macros=MACROS | macros)


def backends_of(result):
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["backends"]


@pytest.mark.parametrize("servers, backends", **numbered([
    (["a:%port%", "@at(b)", "@at( c , %port% )", call("at", host="d", port="9")], ["a:7", "b:8", "c:7", "d:9"]),
    (["unix:/a\\%b\\%c", "unix:/50%", "@at(unix:/a\\,\\(b, ascii)"], ["/a%b%c", "/50%", "/a,(b"]),
    (call("transform", dictionary="%names%", itemTransform="@at(%item%)"), ["b:8", "a:8"]),
    (call("foreach", from_="@sort(@keys(%sizes%))", item="name", use=["%name%:1"]), ["x:1", "y:1"]),
    (call("foreach", from_="@sort(@values(%sizes%))", use="@numbered(%item%)"), ["h:9", "h:10"]),
    (call("foreach", from_="@range(@int(1), @int(9))", where="@equals(@mod(%item%, @int(2)), @int(0))", top=2,
          use="@numbered(@add(@mul(%item%, @int(10)), %key%))"), ["h:21", "h:43"]),
    (call("foreach", from_=[], noMatchResult=["a:1"]), ["a:1"]),
    (call("foreach", from_=["a:1", "b:1"], where="@less(a:1, %item%)"), ["b:1"]),
    (call("merge", params=[["a:1"], [call("merge", params=["b", ":1"])]]), ["a:1", "b:1"]),
    (call("select", key="k", dictionary=call("merge", params=[{"k": ["a:1"]}, {"k": ["b:1"]}])), ["b:1"]),
    (call("select", key="x2", dictionary=call("transform", dictionary="%sizes%", keyTransform=["%key%1", "%key%2"],
                                              itemTransform="@numbered(%item%)")), ["h:9"]),
    (["@at(@select(%names%, @int(-1)))", "@at(@select(%sizes%, z, c))"], ["a:8", "c:8"]),
    ("@numbered(@div(@sub(@size(abcdefg), @int(1)), @size(%names%)))", ["h:3"]),
    (call("define", vars={"all": ["%first%"], "first": "v:%port%"}, result="%all%"), ["v:7"]),
    ("@pick(@less(10, 9))", ["yes:1"]),
    ("@pick(@less(@int(10), @int(9)))", ["no:1"]),
    ("@pick(@equals(1, @int(1)))", ["no:1"]),
    ("@pick(@and(@contains(%names%, a), @not(@empty(%sizes%))))", ["yes:1"]),
    ("@pick(@or(@bool(true), @nothing))", ["yes:1"]),
]))
def test_a_macro_is_expanded(convert, servers, backends):
    assert backends_of(convert(with_servers(servers))) == backends


def test_the_command_line_gives_constants(convert):
    text = with_servers(["%default-cluster%.%default-region%:%given%"])
    assert backends_of(convert(text, "-R /east/app/ --config-params=x:y,given:5")) == ["app.east:5"]


def test_files_are_included_from_beside_the_config(run, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc" / "pools.json").write_text("\ufeff// both\r\n" + json.dumps(POOLS))
    (tmp_path / "lib.json").write_text(json.dumps({"pools": const("@import(pools.json)")}))
    each = call("foreach", from_="%pools%", use=["PoolRoute|%key%"])
    route = selector(group("AllSyncRoute", each), get=call("import", path="none", default=group("RandomRoute", each)))
    (tmp_path / "etc" / "old.json").write_text(file(route, pools="%pools%", macros=["@import(file:lib.json)"]))
    result = run("import", "etc/old.json")
    assert [backend["zone"] for backend in backends_of(result)] == list("AABB")
    assert "there is no file 'etc/none' to include, so the default is taken" in result.stderr


def doubling(first, twice):
    return {"c0": const(first)} | {f"c{i + 1}": const(twice(f"%c{i}%")) for i in range(40)}


def nested_loops(depth):
    return call("foreach", from_="@range(@int(1), @int(999))", use=nested_loops(depth - 1)) if depth else []


@pytest.mark.parametrize("text, message", **numbered([
    (with_servers(["@at(a, b)"]), "old.json:38:14: 'a:b' is not an address"),
    (with_servers(["a:%hostid%"]), "old.json:5:5: 'hostid' is defined neither"),
    (with_servers(["%default-region%:1"]), "nor by --flags"),
    (with_servers("@shuffle(%names%)"), ASK),
    (with_servers(call("process")), ASK),
    (with_servers("@import(none.json)"), "there is no file 'none.json'"),
    (with_servers("@import(file:.)"), "there is no file '.'"),
    (with_servers("@import(broken.json)"), "old.json:4:15: in 'broken.json', line 2: not valid JSON"),
    (with_servers("@import(self.json)"), "a file includes itself"),
    (with_servers(call("foreach", from_="%sizes%", use=["%key%:1"])), "its order is not known"),
    (with_servers(call("transform", dictionary="@keys(%sizes%)", itemTransform="%item%:1")), "its order is not known"),
    (with_servers(["@select(@keys(%sizes%), @int(0))"]), "no set order"),
    (with_servers(call("foreach", from_="%sizes%", top=1, use=["%key%:1"])), "'top' cuts"),
    (with_servers(["@at"]), "needs its 'host'"),
    (with_servers(["@at(a, 1, 2)"]), "too many arguments"),
    (with_servers(["@at(a"]), "not closed"),
    (with_servers(["a:%names%"]), "expected a string, and this gives a list"),
    (with_servers("@range(1, 2)"), "expected a whole number, and this gives a string"),
    (with_servers("@mod(@int(1), @int(0))"), "by zero"),
    (with_servers("@int(99999999999)"), "32 bits"),
    (with_servers("@select(%names%, @int(2))"), "not there to select"),
    (with_servers("%loop%", loop=const("%loop%")), "refers to itself"),
    (with_servers("@loop", loop=macro(["@loop"])), "refers to itself"),
    (with_servers("%c40%", **doubling([], lambda last: [last, last])), "too large"),
    (with_servers("%c40%", **doubling("a", lambda last: last * 2)), "too many steps"),
    (with_servers("%c40%", **doubling([], lambda last: [[last]])), "nested too deep"),
    (with_servers("@range(@int(1), @int(2000000000))"), "more than 100000"),
    (with_servers(nested_loops(4)), "too many steps"),
]))
def test_what_is_not_expanded_stops_it(convert, tmp_path, text, message):
    (tmp_path / "broken.json").write_text("[\n}")
    (tmp_path / "self.json").write_text('"@import(self.json)"')
    result = convert(text)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
