"""Two MediaWikis over one database, each in a region of its own, set up as docs/regions.md says."""

import re
import time
from pathlib import Path

import pytest
from bench.long_wire import LongWire
from harness.mediawiki import MediaWiki, install
from harness.servers import free_port
from harness.wire import wait_until

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs/regions.md").read_text()
RECIPE = re.search(r"```php\n(.*?)```", MANUAL, re.DOTALL)[1]
PREFIX = re.search(r"'broadcastRoutingPrefix' => '(.*?)'", RECIPE)[1]
ONE_WAY_SECONDS = 0.04
# For so long after a purge, WANObjectCache believes nothing that is stored under the key.
HOLD_OFF_SECONDS = 11

# Each makes the value under the key KEY old.
PURGES = {
    "delete": "$cache->delete('KEY');",
    "delete with no hold-off": "$cache->delete('KEY', $cache::HOLDOFF_TTL_NONE);",
    "touchCheckKey": "$cache->touchCheckKey('check:KEY');",
    "resetCheckKey": "$cache->resetCheckKey('check:KEY');",
}
KEYS = [name.replace(" ", "-") for name in PURGES]


class Region:
    def __init__(self, lab, settings, port, far_port, routes):
        self.wire = lab.keep(LongWire(("127.0.0.1", far_port), ONE_WAY_SECONDS, ONE_WAY_SECONDS))
        self.proxy = lab.proxy(lab.servers(2), listen=f"127.0.0.1:{port}", routes=routes,
                               pools={"far": {"backends": [f"127.0.0.1:{self.wire.port}"]}})
        self.wiki = lab.keep(MediaWiki(lab.folder, settings + RECIPE.replace("127.0.0.1:11211", f"127.0.0.1:{port}")))

    def read(self, source):
        """The message, and each key's value. A key that is not cached is computed as `source`."""
        values = [f"$cache->getWithSetCallback('{key}', 86400, fn() => '{source}', ['checkKeys' => ['check:{key}']])"
                  for key in KEYS]
        printed = self.wiki.evaluate(f"echo implode(' ', [{', '.join(values)}]);")
        return {"edit": self.wiki.message("aboutsite")} | dict(zip(PURGES, printed.split()))

    def change_all(self, text):
        self.wiki.edit("MediaWiki:Aboutsite", text)
        self.purge_keys()

    def purge_keys(self):
        self.wiki.evaluate(" ".join(code.replace("KEY", key) for key, code in zip(KEYS, PURGES.values())))

    def backlog(self):
        return self.proxy.pool("far")

    def settle(self):
        wait_until(lambda: not self.backlog().get("backlog_age_seconds"), "the backlog to be delivered")


def all_say(text):
    return dict.fromkeys(["edit", *PURGES], text)


def two_regions(lab, **route):
    """Both have cached `old` for everything."""
    settings, ports = install(lab.folder), [free_port(), free_port()]
    routes = [{"prefix": PREFIX, "pool": "default", "strip": True} | route] if route else []
    east, west = (Region(lab, settings, *each, routes) for each in (ports, ports[::-1]))
    east.wiki.edit("MediaWiki:Aboutsite", "old")
    east.settle()
    cache_everywhere([east, west], "old")
    return east, west


def cache_everywhere(regions, text):
    for region in regions:
        region.read(text)  # makes the check keys, whose hold-off then begins
    time.sleep(HOLD_OFF_SECONDS + 1)
    for region in regions:
        assert region.read(text) == all_say(text)
        assert region.read("uncached") == all_say(text)


def test_a_purge_in_either_region_reaches_the_other(lab):
    east, west = two_regions(lab, also=["far"])
    east.change_all("eastern")
    east.settle()
    assert east.read("eastern") == west.read("eastern") == all_say("eastern")

    cache_everywhere([east, west], "eastern")
    west.purge_keys()  # no edit: for a minute after one of its own, MediaWiki heeds no purge of its messages
    west.settle()
    assert east.read("western") == west.read("western") == all_say("western") | {"edit": "eastern"}


def test_purges_that_are_made_during_a_cut_arrive_after_it(lab):
    east, west = two_regions(lab, also=["far"])
    east.wire.cut()
    west.wire.cut()
    east.change_all("new")
    assert east.read("new") == all_say("new")
    wait_until(lambda: east.backlog()["backlog_age_seconds"] > 3, "the purges to become deletes")
    assert west.read("new") == all_say("old")

    east.wire.mend()
    west.wire.mend()
    east.settle()
    assert west.read("new") == all_say("new")
    assert west.proxy.stats()["flushes"] == 0


def test_with_no_far_pool_on_the_route_the_other_region_stays_stale(lab):
    east, west = two_regions(lab, also=[])
    east.change_all("new")
    assert east.read("new") == all_say("new")
    time.sleep(HOLD_OFF_SECONDS + 1)
    assert west.read("new") == all_say("old")


def test_with_no_route_a_purge_reaches_not_even_its_own_region(lab):
    east, _ = two_regions(lab)
    east.change_all("new")
    assert [east.read("new")[name] for name in PURGES] == ["old"] * len(PURGES)
