"""The dashboard in Chromium, as a person sees and works it."""

import os
import time

from harness.wire import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

DESKTOP, PHONE = (1280, 900), (375, 667)


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *(["no-sandbox"] if os.geteuid() == 0 else [])]
        for flag in flags:
            options.add_argument("--" + flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        self.browser = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.run = self.browser.execute_script

    def open(self, proxy, screen=DESKTOP):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": screen[0], "height": screen[1], "deviceScaleFactor": 1, "mobile": False})
        self.point_at((0, 0))
        self.browser.get(f"http://127.0.0.1:{proxy.admin_port}/")
        self.wait_for("#summary", "client")

    def texts(self, selector):
        """Of the elements that can be seen."""
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".filter(each => each.checkVisibility()).map(each => each.textContent)", selector)

    def until(self, condition, what="the page"):
        """Each look costs the browser some work, so it looks less often than wait_until would."""
        return wait_until(lambda: condition() or time.sleep(0.1), what)

    def wait_for(self, selector, text):
        self.until(lambda: any(text in each for each in self.texts(selector)), f"{text!r} in {selector}")

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        self.run("arguments[0].scrollIntoView({block: 'nearest'})", self.find(selector))
        self.find(selector).click()

    def enter(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text + "\n")

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def focused(self):
        return self.run("return document.activeElement.ariaLabel ?? document.activeElement.id")

    def middle_of(self, selector):
        return self.run("const {x, y, width, height} = arguments[0].getBoundingClientRect();"
                        "return [x + width / 2, y + height / 2]", self.find(selector))

    def point_at(self, spot, event="mouseMoved", **details):
        self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": event, "x": spot[0], "y": spot[1]} | details)

    def click_at(self, spot):
        self.point_at(spot)
        for event in ["mousePressed", "mouseReleased"]:
            self.point_at(spot, event, button="left", clickCount=1)

    def tap(self, spot, times=1):
        """The touches carry their own times, so a busy machine does not part them."""
        start = time.time()
        for i, points in enumerate([[{"x": spot[0], "y": spot[1]}], []] * times):
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {
                "type": "touchStart" if points else "touchEnd", "touchPoints": points, "timestamp": start + 0.06 * i})

    def clipped(self, selector, side="Width"):
        """The texts of the elements that are too small for what they hold."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])].filter(each => each.scroll{side} > "
                        f"each.client{side}).map(each => each.textContent)", selector)

    def call(self, module, name, *arguments):
        """A function of the page's scripts."""
        return self.run("const [module, name, rest] = arguments;"
                        "return import(module).then(exports => exports[name](...rest))", f"/{module}", name, arguments)

    def leave(self):
        """Gives the errors of scripts and of the content policy. Failed calls are part of many tests."""
        self.browser.get("about:blank")
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["source"] != "network"]

    def close(self):
        self.browser.quit()
