"""The dashboard, in Chromium."""

import re
import time

import pytest
from harness.browser import PHONE, Page
from harness.fleet import Fleet
from harness.items import fill
from harness.load import Load
from harness.servers import free_port, named
from harness.wire import wait_until
from selenium.webdriver import Keys


@pytest.fixture(scope="module")
def browser(module_lab):
    return module_lab.keep(Page())


@pytest.fixture
def page(lab, browser):
    yield browser
    assert browser.leave() == []


def button(label):
    return f'#backends [aria-label="{label}"]'


def row(label):
    return f'#backends tr:has([aria-label$="rain {label}"])'


def states(proxy):
    return [backend["state"] for backend in proxy.backends().values()]


def verdict_at_rest(proxy):
    """The oldest releases of memcached always need a fallback."""
    return "1 warning" if any(each["fallbacks"] for each in proxy.backends().values()) else "All is well"


def test_it_shows_traffic_and_the_loss_of_a_backend(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, slow_request="10s")
    page.open(proxy)
    page.until(lambda: page.texts("#verdict") == [verdict_at_rest(proxy)], "the verdict")
    with Load(proxy, clients=1):
        page.wait_for("#hits-now", "100.0%")
    page.wait_for("#hotkeys", "load:0:")
    page.wait_for("#prefixes", "load:")
    page.wait_for(row("b0"), "of 512 MiB")
    assert len(page.texts("#ring path.up")) == 3
    servers[1].kill()
    page.wait_for("#reasons", "b1 is down")
    page.wait_for("#ring path.down.bad", "b1: down, 0.0%")
    page.wait_for("#findings .bad .advice", "Start memcached")
    page.wait_for("#backends tr:first-child", "s ago: ")
    page.wait_for("#events", f"b1 ({servers[1].address}) is down")
    fetched = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith(page.browser.current_url) for url in fetched)
    proxy.file.write_text("backends: [")
    proxy.http("/reload", "POST")
    page.wait_for("#findings", "not valid YAML")


def test_the_rate_is_that_of_clients_and_a_silent_proxy_leaves_a_gap(lab, page):
    server = lab.memcached()
    proxy = lab.proxy([server])
    server.kill()
    proxy.wait_for("b0", "down")
    client = lab.connect(proxy)
    page.open(proxy)
    page.until(lambda: client.ask("get k") and page.texts("#rate-now")[0] not in ["–", "0/s"], "a rate")
    page.wait_for("#reasons", "Pool default has no backend up")
    proxy.freeze()
    page.wait_for("#verdict", "unreachable")
    page.wait_for(".stale #reasons", "These figures are from")
    assert page.texts("#rate-now") == ["–"]
    proxy.thaw()
    page.until(lambda: len(page.texts("#rate polyline")) > 1, "a second line")
    assert page.texts("#rate .gap") and not page.texts(".stale")


def test_it_points_to_a_slow_backend_and_its_requests(lab, page):
    relays = lab.relays(2)
    proxy = lab.proxy(relays, slow_request="50ms")
    client, keys = lab.connect(proxy), proxy.keys_of("b0", 1) + proxy.keys_of("b1", 1)
    relays[1].delay = 0.1
    page.open(proxy)
    page.until(lambda: client.get_all(keys) or "b1 is slow" in page.texts("#reasons")[0], "b1 to be called slow")
    assert "slow" in page.texts(row("b1"))[0] and "slow" not in page.texts(row("b0"))[0]
    assert [each[:3] for each in page.texts("#ring path.warn")] == ["b1:"] and page.texts("#ring .badge") == ["!"]
    page.wait_for("#slow", f"get {keys[1]}b1")
    page.wait_for("#causes", "no server has the key")


def test_a_heavy_key_a_refused_value_and_a_flush_leave_traces(lab, page):
    proxy = lab.proxy([lab.memcached()])
    client = lab.connect(proxy)
    client.expect("flush_all\r\n", "OK\r\n")
    assert b"too large" in client.set("huge", "x" * 2 ** 20)
    client.set_all({"heavy": "x" * 900_000, "light": "x"})
    page.open(proxy)
    page.wait_for("#audit", "127.0.0.1:%d" % client.socket.getsockname()[1])
    page.wait_for("#causes", "b0 refused values too large")
    client.set_all({"few:1": "x" * 500_000} | {f"many:{i}": "x" for i in range(9)})
    for order, first in [("", "light"), ("bytes", "heavy")]:
        page.click(f'#hot-order option[value="{order}"]')
        page.until(lambda: [client.get(key) for key in ["heavy", "light", "light", "light"]]
                   and page.texts("#hotkeys .main")[:1] == [first], f"{first} to lead")
    for order, expected in [("bytes", ["few:", "many:"]), ("requests", ["many:", "few:"])]:
        page.click(f'#prefix-order option[value="{order}"]')
        page.until(lambda: [each for each in page.texts("#prefixes .main") if ":" in each] == expected, order)


def test_drain_asks_first_and_nothing_moves_under_the_pointer(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, warm_up="1h")
    page.open(proxy)
    spot = page.middle_of(button("Drain b0"))
    page.click_at(spot)
    page.wait_for("#confirm-title", "Drain b0?")
    page.click_at(spot)
    assert states(proxy) == ["up"] * 3
    page.click("#confirm")
    page.point_at(spot)
    page.wait_for(row("b0") + " .outcome", "Drained")
    page.wait_for(row("b0"), "keep running")
    page.wait_for("#findings", "Keep b0 running")
    assert page.texts(".held") == []
    servers[2].kill()
    page.wait_for("#reasons", "b2 is down")
    assert page.middle_of(button("Undrain b0")) == spot and len(page.texts("#backends-card .held")) == 1
    page.click_at(spot)
    page.wait_for("#confirm-title", "Undrain b0?")
    page.click("#confirm-cancel")
    page.point_at((0, 0))
    page.wait_for("#backends tr:first-child", "b2")
    assert page.texts(".held") == []
    page.click(button("Drain b1"))
    page.click("#confirm")
    page.wait_for(row("b1") + " .outcome", "Refused: this is the last backend")
    assert states(proxy) == ["drained", "up", "down"]


def test_a_drained_backend_becomes_safe_to_stop_and_its_stop_is_no_error(lab, page):
    servers = lab.servers(2)
    proxy = lab.proxy(servers, warm_up="100ms")
    proxy.drain("b0")
    page.open(proxy)
    page.wait_for(row("b0"), "safe to stop")
    servers[0].kill()
    page.wait_for(row("b0"), "stopped")
    assert page.texts("#verdict") == [verdict_at_rest(proxy)] and page.texts(row("b0") + " .remark") == [""]


def test_a_wrong_token_is_named_and_the_right_one_finishes_the_action(lab, page):
    markup, servers = "<img/src=x/onerror=alert(1)>", lab.servers(2)
    proxy = lab.proxy([], wrapper=["env", "KETAMUX_ADMIN_TOKEN=open-sesame"],
                      backends=[{"name": markup, "address": servers[0].address}, servers[1].address])
    lab.connect(proxy).get(markup + ":1")
    page.open(proxy)
    page.wait_for("section:has(#prefixes)", "needs the admin token")
    page.click(button(f"Drain {markup}"))
    page.click("#confirm")
    page.wait_for("#token-purpose", f"drain {markup}")
    assert page.focused() == "token"
    page.press("wrong\n")
    page.wait_for("#token-error", "refused this token")
    page.press("open–sesame\n")
    page.wait_for("#token-error", "“–”")
    page.run("document.getElementById('token').value = 'x'.repeat(100000)")
    page.press("\n")
    page.wait_for("#token-error", "at most 16 KiB")
    refusal = page.run("return import('/api.js').then(api => api.get('x'.repeat(40000))).catch(error => error.message)")
    assert re.fullmatch(r"HTTP 4\d\d [\w -]+", refusal)
    assert states(proxy) == ["up", "up"]
    page.press("open-sesame\n")
    proxy.wait_for(markup, "drained")
    for table in ["#prefixes", "#audit", "#events"]:
        page.wait_for(table, markup)
    assert page.texts("img, #unlock") == []


def test_it_locates_and_explains_in_the_chosen_pool(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:1], pools={"more": {"backends": named([None, *servers[1:]]),
                                                   "listen": f"127.0.0.1:{free_port()}"}})
    lab.connect(proxy).set("k", "value")
    page.open(proxy)
    page.enter("#key", "k ")
    page.wait_for("#located", f"“k␣” goes to b0 ({servers[0].address}) in pool default")
    page.enter("#key", "k")
    page.click("#explain")
    page.wait_for("#places", "held: 5 B, no expiry")
    page.click("#pool option[value=more]")
    page.wait_for("#ring .count", "2/2")
    page.click("#locate")
    page.wait_for("#located", f"({servers[0].address}) in pool default")
    page.click("#key-pool option[value=more]")
    page.click("#explain")
    page.wait_for("#places", "absent")
    page.click("#locate")
    page.wait_for("#located", ") in pool more")
    home = 1 if "goes to b1" in page.texts("#located")[0] else 2
    servers[home].kill()
    page.wait_for("#located", f"standing in for b{home}")


def test_a_phone_shows_trouble_in_the_last_pool_and_clips_nothing(lab, page):
    names = [f"memcached-sessions-{i}.memcached.production.svc.cluster.local" for i in range(3)]
    backends = [{"name": name, "address": server.address} for name, server in zip(names, lab.servers(3))]
    proxy = lab.proxy([], backends=backends, routes=[{"prefix": "z:", "pool": "z"}],
                      pools={"z": {"backends": named([lab.memcached(), f"127.0.0.1:{free_port()}"])}})
    page.open(proxy, PHONE)
    page.wait_for("#reasons", "z / b1 is down")
    page.wait_for("#ring .bad", "b1: down")
    page.click("#pool option[value=default]")
    assert len(set(page.texts("#ring .name"))) == 3
    assert page.clipped("html, .scroll, #backends div, .head > span, h2") == []
    assert page.clipped("#findings, #backends div, #backends td", "Height") == []
    page.run("scrollTo(0, document.body.scrollHeight)")
    assert 0 < page.middle_of("#reasons")[1] < 100


def test_200_backends_can_be_worked_by_keyboard(lab, page):
    server = lab.memcached("-c", "2048", "-l", ",".join(f"127.0.1.{i}" for i in range(1, 200)))
    proxy = lab.proxy([f"127.0.1.{i}:{server.port}" for i in range(1, 200)] + [f"127.0.0.1:{free_port()}"],
                      health={"interval": "1s", "failures": 1})
    page.open(proxy)
    page.wait_for("#ring .count", "199/200")
    page.wait_for("#backends tr:first-child", "b199")
    page.press("/", "b15")
    page.wait_for("#shown", "11 of 200")
    page.press(Keys.TAB, Keys.TAB, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    page.wait_for("#confirm-title", "Drain b151?")
    page.press(Keys.TAB, Keys.ENTER)
    page.until(lambda: page.focused() == "Undrain b151", "the focus to return")
    page.press(Keys.TAB)
    assert page.focused() == "Key"


def test_each_warm_up_counts_its_own_copies(lab, page):
    proxy = lab.proxy(lab.servers(3), warm_up="1h", move_rate="off")
    client, key, backends = lab.connect(proxy), proxy.keys_of("b2", 1)[0], proxy.config["backends"]
    client.set(key, "x")
    proxy.reload(backends=backends[:2])
    assert client.get(key) == b"x"
    page.open(proxy)
    page.wait_for("#findings", "1 item copiedKeep b2 running")
    page.wait_for(row("b2"), "removed")
    page.enter("#key", key)
    page.wait_for("#located", f"is moving from b2 to {proxy.locate(key)['backend']}")
    proxy.reload(backends=backends[:1])
    page.wait_for("#findings", "0 items copied")


def test_it_shows_a_fallback_with_its_remedy(lab, page):
    proxy = lab.proxy([lab.memcached("-C"), lab.memcached()])
    fallback, *_ = wait_until(lambda: proxy.backends()["b0"]["fallbacks"])
    page.open(proxy)
    page.wait_for("#findings", fallback["cause"] + fallback["remedy"])


def test_it_shows_the_fleet_and_whom_a_change_waits_for(lab, page):
    fleet = Fleet(lab)
    first, second, third = fleet.members
    second.reload(warm_up="1h")
    fleet.relays[1].cut_from(third)
    page.open(first)
    page.wait_for("#reasons", "m2 cannot reach b1")
    page.wait_for("#members tr:nth-child(2)", "asks for a new layout")
    page.wait_for("#members tr:nth-child(1)", "m0 (this one)")
    page.wait_for("#findings", "these do not: m0, m2")
    third.file.write_text("backends: [")
    third.http("/reload", "POST")
    page.wait_for("#members tr:nth-child(3)", "not valid YAML")
    fleet.ways_to_store[0].cut()
    page.wait_for("#findings", "etcd at")
    page.wait_for("#fleet-title", "as last seen")
    assert "m2 cannot reach" not in page.texts("#reasons")[0]


def test_it_lists_the_other_proxies_and_says_who_disagrees(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers, warm_up="0s")
    page.open(proxy)
    assert page.texts("#proxies-card") == []
    other = lab.proxy(servers, warm_up="0s")
    page.wait_for("#proxies", f":{other.admin_port}servingagrees")
    page.wait_for("#findings", "3 of 3 backends up, 1 other proxy")
    assert page.texts("#verdict") == [verdict_at_rest(proxy)]

    client, key = lab.connect(proxy), proxy.keys_of("b2", 1)[0]
    client.set(key, "x")
    other.reload(backends=named(servers[:2]))
    difference = "its file has other backends"
    page.wait_for("#proxies", difference)
    share = "%.1f%%" % (100 * wait_until(lambda: proxy.pool()["contested_share"]))
    page.wait_for("#proxies", f"disagrees{share}{difference}")
    page.wait_for("#reasons", f"Proxies disagree on {share} of the keys in pool default")
    page.wait_for("#findings", f":{other.admin_port}: {difference}")
    assert client.get(key) is None
    page.wait_for("#causes", "Miss: proxies disagree")
    page.enter("#key", key)
    page.click("#explain")
    page.wait_for("#places", "hidden while the key is contested")
    page.open(proxy, PHONE)
    assert page.texts("#proxies tr") and page.clipped("html, .scroll") == []

    other.close()
    page.until(lambda: page.texts("#verdict") == [verdict_at_rest(proxy)], "the disagreement to end")


def test_it_names_a_backend_that_is_silent_but_not_ejected_and_a_pool_with_no_lease(lab, page):
    server = lab.memcached()
    proxy = lab.proxy([server], timeout="200ms", health={"interval": "500ms", "failures": 100})
    page.open(proxy)
    server.kill()
    page.wait_for("#reasons", "b0 is in service, but silent here")
    page.wait_for("#findings .bad", "Pool default has no lease")


def test_a_move_shows_its_progress_and_what_it_leaves_behind(lab, page):
    proxy = lab.proxy([lab.memcached(), lab.memcached("-X"), lab.memcached()], warm_up="1h", move_rate="1KiB")
    fill(lab.connect(proxy), 1000)
    proxy.reload(backends=[each | {"drained": each["name"] != "b2"} for each in proxy.config["backends"]])
    page.open(proxy)
    page.wait_for("#findings", "moved; about")
    page.wait_for("#findings", "b1 keeps idle items")
    page.wait_for(row("b0"), "its items are being copied")


def test_it_shows_a_backlog_that_is_late_and_one_that_is_lost(lab, page):
    link = lab.relay(lab.memcached())
    link.cut()
    proxy = lab.proxy(lab.servers(1), limits={"journal": "4KiB"}, invalidate=["west"],
                      pools={"west": {"backends": [link.address]}})
    client = lab.connect(proxy)
    client.set_all({"one": "new", "two": "new"})
    page.open(proxy)
    page.wait_for("#findings .bad", "2 keys to deliver. Its clients may read old values")
    assert any(re.search(r"Pool west is \d+ ?s behind", each) for each in page.texts("#findings .bad"))
    client.set_all({f"key{i}": "new" for i in range(60)})
    page.wait_for("#findings .bad", "Keys were lost")
    link.mend()
    page.until(lambda: not any("behind" in each for each in page.texts("#findings .title")), "the backlog to end")


def test_a_double_tap_works_one_thing_and_the_order_moves_on_after_it(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers)
    page.open(proxy, PHONE)
    page.click(button("Drain b0"))
    spot = page.middle_of("#confirm")
    below = page.middle_of(button("Drain b1"))
    # Fonts decide where the buttons are, so this one is put over another row's.
    page.run("scrollBy(0, arguments[0]); document.getElementById('confirm-dialog').style.translate = arguments[1]",
             below[1] - spot[1], f"{below[0] - spot[0]}px")
    page.tap((below[0], spot[1]), times=2)
    proxy.wait_for("b0", "drained")
    assert page.texts("dialog[open]") == []
    servers[2].kill()
    page.wait_for("#backends tr:first-child", "b2")


def test_a_hot_key_is_found_by_a_click_whatever_its_bytes(lab, page):
    proxy = lab.proxy(lab.servers(2))
    client = lab.connect(proxy)
    keys = {b"a\xff\x01%41": r"a\xff\x01%41", rb"App\xff\Model": r"App\x5cxff\Model",
            "é\u200b<b>".encode(): r"é\xe2\x80\x8b<b>"}
    for size, key in enumerate(keys, 1):
        client.expect(b"set %s 0 0 %d\r\n%s\r\n" % (key, size, b"x" * size), "STORED\r\n")
    page.open(proxy)
    page.until(lambda: sorted(page.texts("#hotkeys button")) == sorted(keys.values()), "the hot keys")
    for size, spelling in enumerate(keys.values(), 1):
        page.run("[...document.querySelectorAll('#hotkeys button')].find(each => each.textContent === arguments[0])"
                 ".click()", spelling)
        page.press(Keys.ENTER)
        page.wait_for("#places", f"held: {size} B")


def test_percentiles_are_right_to_a_fifth_and_take_any_bounds(proxy, page):
    page.open(proxy)
    fine = [0.001 * 2 ** (i / 2) for i in range(4)]
    for part in [0.01, 0.5, 0.99]:
        estimate = page.call("figures.js", "percentile", part, [0, 0, 1000, 0, 0], fine)
        assert all(abs(estimate / truth - 1) < 0.2 for truth in fine[1:3])
    assert page.call("figures.js", "percentile", 0.5, [10, 40, 0, 0], [1, 5, 100]) == 2.5
    assert page.call("figures.js", "percentile", 0.99, [1, 0, 0, 9], [1, 5, 100]) == 100
    assert [page.call("format.js", "plural", each, "key") for each in [0, 1, 1.2]] == ["0 keys", "1 key", "1 key"]


def test_a_user_that_is_refused_is_named(lab, page):
    proxy = lab.secure_proxy(lab.servers(1), with_tls=False, with_login=True, access={"app": {"allow": ["read"]}})
    client = lab.connect(proxy)
    page.open(proxy)
    page.until(lambda: client.set("k", "v") and "User app is refused commands" in page.texts("#reasons")[0])
    page.wait_for("#users", "is refused commands")


@pytest.mark.slow
def test_each_freeze_shows_at_once_and_spoils_no_rate(lab, page):
    proxy = lab.proxy(lab.servers(1))
    client = lab.connect(proxy)
    page.open(proxy)
    for _ in range(2):
        proxy.freeze()
        frozen_at = time.monotonic()
        page.wait_for("#verdict", "unreachable")
        assert time.monotonic() - frozen_at < 8
        page.wait_for("#findings .advice", "ketamux status")
        page.until(lambda: time.monotonic() - frozen_at > 9, "a long freeze")
        thawed_at = time.monotonic()
        proxy.thaw()
        page.until(lambda: not page.texts(".stale"), "the thaw")
    for _ in range(200):
        client.get("k")
    page.until(lambda: page.texts("#rate-now") != ["–"], "a rate")
    assert int(re.sub(r"\D", "", page.texts("#rate-now")[0])) > 100 / (time.monotonic() - thawed_at)
