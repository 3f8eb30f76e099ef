"""The dashboard, in Chromium."""

import os

import pytest
from harness.fleet import Fleet
from harness.load import Load
from harness.servers import free_port
from harness.wire import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 "window-size=1280,1000", *(["no-sandbox"] if os.geteuid() == 0 else [])]
        for flag in flags:
            options.add_argument("--" + flag)
        self.browser = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)

    def open(self, proxy):
        self.browser.get(f"http://127.0.0.1:{proxy.admin_port}/")
        self.wait_for("#summary", "clients")

    def texts(self, selector):
        """Of the elements that can be seen."""
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].filter(each => !each.closest('[hidden]'))"
            ".map(each => each.textContent)", selector)

    def wait_for(self, selector, text):
        wait_until(lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}")

    def click(self, selector):
        self.browser.find_element("css selector", selector).click()

    def enter(self, selector, text):
        self.browser.find_element("css selector", selector).send_keys(text + "\n")

    def close(self):
        self.browser.quit()


@pytest.fixture(scope="module")
def page(module_lab):
    return module_lab.keep(Page())


def test_it_shows_traffic_and_the_loss_of_a_backend(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers)
    page.open(proxy)
    with Load(proxy, clients=1):
        page.wait_for("#hits-now", "100.0%")
        page.wait_for("#hot-keys", "load:0:")
        page.wait_for("#latency-now", " ms")
    assert len(page.texts("#ring path.up")) == 3
    servers[1].kill()
    page.wait_for("#ring path.down", "b1: down, 0.0%")
    page.wait_for("#backends tr:first-child", "Connection refused")
    page.wait_for("#events", f"b1 ({servers[1].address}) is down")
    page.enter("#key", proxy.keys_of("b1", 1)[0])
    page.wait_for("#located", "standing in for b1")
    fetched = page.browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
    assert all(url.startswith(page.browser.current_url) for url in fetched)
    proxy.file.write_text("backends: [")
    proxy.http("/reload", "POST")
    page.wait_for("#reload-error", "not valid YAML")
    proxy.close()
    page.wait_for("#unreachable", "unreachable")


def test_draining_with_a_token_and_names_that_look_like_markup(lab, page):
    markup, servers = "<img/src=x/onerror=alert(1)>", lab.servers(2)
    proxy = lab.proxy([], wrapper=["env", "KETAMUX_ADMIN_TOKEN=sesame"],
                      backends=[{"name": markup, "address": servers[0].address}, servers[1].address])
    page.open(proxy)
    page.wait_for("#token-form", "Use")
    page.enter("#token", "sesame")
    lab.connect(proxy).get(markup)
    page.wait_for("#hot-keys", markup)
    page.click("#backends button")
    page.wait_for("#backends td.drained", "drained")
    page.wait_for("#events", markup)
    assert page.texts("img") == []
    page.click("#backends button")
    proxy.wait_for(markup, "up")


def test_it_fits_200_backends(lab, page):
    server = lab.memcached("-l", ",".join(f"127.0.1.{i}" for i in range(1, 200)))
    proxy = lab.proxy([f"127.0.1.{i}:{server.port}" for i in range(1, 200)] + [f"127.0.0.1:{free_port()}"],
                      health={"interval": "300ms", "failures": 1})
    page.open(proxy)
    page.wait_for("#ring .count", "199/200")
    page.wait_for("#backends tr:first-child", "b199")
    assert page.browser.execute_script("return document.body.scrollHeight") < 1400


def test_it_shows_pools_and_a_warm_up(lab, page):
    servers = lab.servers(3)
    proxy = lab.proxy(servers[:2], pools={"more": {"backends": [servers[2].address]}},
                      routes=[{"prefix": "m:", "pool": "more"}])
    page.open(proxy)
    page.wait_for("#backends", "default / b1")
    page.enter("#key", "m:1")
    page.wait_for("#located", "in pool more")
    assert page.texts("#ring .count") == ["2/2"]
    page.click("#pool option[value=more]")
    page.wait_for("#ring .count", "1/1")
    proxy.reload(backends=proxy.config["backends"][:1])
    page.wait_for("#warm-ups", "Pool default is warming up for another 5 min: 0 items copied, now 0/s. Keep b1 running")


def test_it_shows_a_fallback_with_its_remedy(lab, page):
    proxy = lab.proxy([lab.memcached("-C"), lab.memcached()])
    fallback, *_ = wait_until(lambda: proxy.backends()["b0"]["fallbacks"])
    page.open(proxy)
    page.wait_for("body", fallback["cause"])
    page.wait_for("body", fallback["remedy"])


def test_it_shows_the_fleet_and_whom_a_change_waits_for(lab, page):
    fleet = Fleet(lab)
    first, second, third = fleet.members
    second.reload(warm_up="1h")
    fleet.relays[1].cut_from(third)
    page.open(first)
    page.wait_for("#members tr:nth-child(3)", "b1")
    page.wait_for("#members tr:nth-child(2)", "differs from the fleet's")
    page.wait_for("#members tr:nth-child(1)", "m0 (leader) (this one)")
    page.wait_for("#fleet-waiting", "these do not: m0, m2")
    fleet.ways_to_etcd[0].cut()
    page.wait_for("#fleet-trouble", "etcd at")
