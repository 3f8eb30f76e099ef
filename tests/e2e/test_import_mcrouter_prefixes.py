"""mcrouter's routing prefixes and broadcasts, as `routes`."""

import json

import pytest
import yaml
from harness.imports import POOLS, Importer, file, group, numbered, prefixes, selector

THREE = POOLS | {"C": {"servers": ["c1:1"]}}
A, B, C = (f"PoolRoute|{name}" for name in THREE)


@pytest.fixture
def convert(run, tmp_path):
    importer = Importer(run, tmp_path, "old.json")
    return lambda routes, flags="-R /east/a/", **keys: importer(
        json.dumps({"pools": THREE, "routes": routes} | keys, indent=1), flags)


def routes_of(result):
    """For each prefix, what is stored of it and the pools."""
    assert result.returncode == 0, result.stderr

    def kept(route):
        strip = route.get("strip", "")
        return "" if strip is True else route["prefix"].removeprefix(strip)

    return {route["prefix"]: (kept(route), route["pool"], *route.get("also", []))
            for route in yaml.safe_load(result.stdout)["routes"]}


def test_each_spelling_leads_to_the_aliases_that_it_fits(convert):
    result = convert([{"aliases": ["/west/a/", "/west/b/"], "route": B}, {"aliases": ["/east/a/"], "route": A}])
    assert routes_of(result) == {
        "/east/a/": ("", "default"), "/east/*/": ("", "default"), "/*/a/": ("", "default", "B"),
        "/*/*/": ("", "default", "B"), **dict.fromkeys(["/west/a/", "/west/b/", "/west/*/", "/*/b/"], ("", "B"))}
    assert "a star within a name" in result.stderr and "which mcrouter refuses" in result.stderr
    assert "the pool 'B' counts as another region's" in result.stderr and "it is flushed" in result.stderr


def test_policies_hold_behind_a_routing_prefix(convert):
    routes = routes_of(convert({"/east/a/": prefixes({"shared": C}, wildcard=A),
                                "/west/a/": prefixes({"sh": C}, wildcard=B)}))
    assert {prefix: routes[prefix] for prefix in routes if prefix.startswith(("/*/*/", "/west/a/", "sh"))} == {
        "shared": ("shared", "C"), "/west/a/": ("", "B"), "/west/a/sh": ("sh", "C"),
        "/*/*/": ("", "default", "B"), "/*/*/sh": ("sh", "default", "C"), "/*/*/shared": ("shared", "C")}


def test_a_route_that_reads_here_and_writes_there(convert):
    result = convert({"/east/a/": A, "/west/a/": B, "/west/wan/": selector(A, set=B, delete=B)})
    routes = routes_of(result)
    assert routes["/west/wan/"] == routes["/*/wan/"] == routes["/west/*/"] == ("", "default", "B")
    assert "reads in 'default' and sends 'set' to 'B'" in result.stderr


def test_handles_over_the_same_servers_are_one_pool_and_get_a_broadcast_once(convert):
    result = convert({"/east/a/": A, "/west/a/": B, "/west/b/": group("FailoverRoute", B, C)})
    assert routes_of(result)["/*/*/"] == ("", "default", "B")
    assert yaml.safe_load(result.stdout)["pools"]["B"]["backends"][2] == {"address": "c1:1", "spare": True}


@pytest.mark.parametrize("routes, flags", [({"/././": A, "/a/b/": B}, None), ({"/a/b/": A, "/a/c/": A}, None),
                                           ({"/a/b/": B, "/a/c/": A}, "--route-prefix a/c")])
def test_which_alias_is_that_of_plain_keys(convert, run, routes, flags):
    assert convert(routes, flags).returncode == 0
    assert run("locate", "-c", "new.yml", "k").stdout.split()[1] in POOLS["A"]["servers"]


def test_a_single_route_answers_to_the_prefix_of_the_command_line(run):
    result = run("import", "-", "--flags", "--route-prefix=/east/a/", stdin=file(A))
    assert routes_of(result) == dict.fromkeys(["/east/a/", "/*/a/", "/east/*/", "/*/*/"], ("", "default"))


KEEPING = THREE | {"B": POOLS["B"] | {"keep_routing_prefix": True}}


@pytest.mark.parametrize("routes, keys, note", **numbered([
    ({"/east/a/": A, "/east/b/": "NullRoute"}, {}, "a routing prefix that reaches no server"),
    ({"/east/a/": A, "/west/fallback/": B}, {}, "a region that has a fallback"),
    ({"/east/a/": A, "/west/a/": B, "/west/b/": C}, {}, "the pool 'B' counts as this region's"),
    ({"/east/a/": B}, {"pools": KEEPING}, "keys that have a routing prefix move"),
]))
def test_what_differs_is_named(convert, routes, keys, note):
    result = convert(routes, **keys)
    assert result.returncode == 0 and note in result.stderr


@pytest.mark.parametrize("routes, keys, message", **numbered([
    ({"/a/b/": A, "/a/c/": B}, {"flags": None}, "--flags '--route-prefix=/a/b/'"),
    ({"/a/b/": A}, {}, "no route has the alias '/east/a/'"),
    ({"/east/": A}, {}, "old.json:22:3: '/east/' is not of the form"),
    ([], {}, "at least one route"),
    ({"/east/a/": A, "/west/a/": B}, {"pools": KEEPING}, "'keep_routing_prefix' has no equal"),
    ({"/east/a/": selector(A, set=B), "/west/a/": A}, {}, "'get' goes where 'set'"),
    ({"/east/a/": A, "/west/a/": selector(C, set=B)}, {}, "where no route's 'set' does"),
    ({"/east/a/": A, "/west/a/": selector(A, set=B, delete=C)}, {}, "'delete' goes where 'set'"),
    ({"/east/a/": A, "/west/a/": "AllSyncRoute|Pool|A"}, {}, "use one server in different ways"),
    ({"/east/a/": prefixes({f"p{i}": A for i in range(300)})}, {}, "more than 1024 routes"),
    ({f"/east/{i}/": A for i in range(1025)}, {}, "more than 1024 prefixes"),
]))
def test_what_cannot_be_kept_stops_it(convert, routes, keys, message):
    result = convert(routes, **keys)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
