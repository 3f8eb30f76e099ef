"""docs/counters.md is made from the HELP lines of a real /metrics. `make counters` writes it anew."""

import os
import re
from pathlib import Path

import pytest
from harness.cluster_endpoint import ClusterEndpoint
from harness.wire import wait_until

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/counters.md"
HEAD = """\
# Counters and metrics

<!-- `make counters` writes this page from the program's own texts. -->

Each figure is in `/metrics`, behind its section's prefix. A name that ends in `_total` counts up from the start; the
others show the present. `/stats` has them without that ending: `ketamux_backend_hits_total` is
`pools.NAME.backends.NAME.hits`. There `build_info` is `version`, and the histogram `latency_seconds` is `latency`, with
the finer `latency_bounds_seconds`.

A *request* is one command for one key, and a *probe* is a health check. A *ring* assigns keys to backends. After it
changes, reads also look at a key's earlier backend during a *warm-up*, while each proxy's *copier* *moves* the *idle*
items, which nobody reads. Proxies post their rings as *notices* on the backends, and a key on which they disagree is
*contested*. A *fleet* is a group of proxies, its *members*, that keep one *layout* of backends in a *store*, which is
etcd or Kubernetes. A *far pool* is in another region, and its *backlog* is the writes that it has yet to get. A *near
cache* keeps hot values in the proxy. A *mirror* is a pool that gets a copy of another's requests.
"""
# The prefix, the title, and the place in /stats.
SECTIONS = [("", "The proxy", "the top level of `/stats`"),
            ("pool_", "Each pool", "`pools.NAME`"),
            ("backend_", "Each backend", "`pools.NAME.backends.NAME`"),
            ("backend_server_", "Each backend, as memcached reports it", "the backend's `server`"),
            ("mirror_", "Each pool's mirror", "`pools.NAME.mirror`"),
            ("user_", "Each user under `access`", "`users.NAME`"),
            ("prefix_", "Each key prefix, estimated from a sample", "`/prefixes`")]


@pytest.fixture(scope="module")
def proxy(module_lab):
    """It has every feature with a figure."""
    lab, far, mirror = module_lab, module_lab.memcached(), module_lab.memcached()
    endpoint = lab.keep(ClusterEndpoint())
    endpoint.list([f"a.cache.test|127.0.0.1|{lab.memcached().port}"])
    proxy = lab.secure_proxy([], with_login=True, access={"app": {}}, fleet=lab.fleet_settings(),
                             state_dir=str(lab.folder / "state"), invalidate=["far"], mirror={"pool": "next"},
                             backends=[{"discover": "elasticache", "address": endpoint.address}],
                             pools={"far": {"backends": [far.address]}, "next": {"backends": [mirror.address]}})
    wait_until(lambda: all(each["server"] for each in proxy.backends().values()), "the server's own figures")
    lab.connect(proxy).get("user:1")
    return proxy


def meanings_in(proxy):
    return dict(re.findall(r"^# HELP ketamux_(\w+) (.*)$", proxy.http("/metrics")[1], re.MULTILINE))


def page_of(meanings):
    rows = {prefix: [] for prefix, _, _ in SECTIONS}
    for name, meaning in sorted(meanings.items()):
        prefix = max(filter(name.startswith, rows), key=len)
        summary, *kinds = meaning.split(" | ")
        rows[prefix].append(f"| `{name.removeprefix(prefix)}` | {summary} |\n")
        rows[prefix] += ["| - `{}` | {} |\n".format(*kind.split(": ", 1)) for kind in kinds]
    return HEAD + "".join(f"\n## {title}\n\nPrefix `ketamux_{prefix}`; in JSON, {place}.\n\n"
                          "| Name | Meaning |\n|---|---|\n" + "".join(rows[prefix])
                          for prefix, title, place in SECTIONS)


def test_the_page_is_up_to_date(proxy):
    page = page_of(meanings_in(proxy))
    if os.environ.get("WRITE_COUNTERS"):
        PAGE.write_text(page)
    assert PAGE.read_text() == page, "run `make counters`"


def test_that_proxy_shows_every_figure_that_only_some_have(proxy):
    names = re.findall(r'\b(?:gauge|counter)\(\s*"(\w+)"', (ROOT / "proxy/app/admin/figures.cc").read_text())
    meanings = meanings_in(proxy)
    shown = {name.removeprefix(prefix).removesuffix("_total") for name in meanings for prefix, _, _ in SECTIONS}
    assert "fleet_view" in names and set(names) - shown == set()
    assert all(any(name.startswith(prefix) for name in meanings) for prefix, _, _ in SECTIONS)
