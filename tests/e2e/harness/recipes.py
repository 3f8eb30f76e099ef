"""The recipes of docs/recipes.md, and proxies that have nothing in their files but what those say."""

import json
import re
import shlex
from pathlib import Path

import yaml
from harness.servers import Proxy

PAGE = (Path(__file__).parents[3] / "docs/recipes.md").read_text()
ADDRESS = "127.0.0.1:11211"


class PlainProxy(Proxy):
    """Its timeout, health checks and hedging are the product's defaults, not those of other tests."""

    def edit(self, **settings):
        self.config = {key: value for key, value in self.config.items() if key not in ("timeout", "health")} | settings
        self.file.write_text(json.dumps(self.config))

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"


class Recipe:
    """A section of the page. Its blocks are the application's settings, the proxy's if any, and a command."""

    def __init__(self, title):
        self.text = re.search(rf"^## {title}\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE)[1]
        self._settings, *additions, self._command = re.findall(r"```\w+\n(.*?)```", self.text, re.DOTALL)
        self.proxy_settings = yaml.safe_load("".join(additions)) or {}

    def quoted(self, start):
        """The code in its prose that starts so."""
        return re.search(f"`({re.escape(start)}.*?)`", self.text)[1]

    def proxy(self, lab, servers, **changes):
        settings = {"backends": [server.address for server in servers]} | self.proxy_settings | changes
        return lab.keep(PlainProxy(lab.binary, lab.folder, [], **settings)).wait_until_probed()

    def settings(self, address, without=None):
        """`without` is a pattern, for what is to be left out."""
        assert ADDRESS in self._settings
        settings = self._settings.replace(ADDRESS, address)
        if without:
            settings, count = re.subn(without, "", settings)
            assert count, f"the recipe has no {without}"
        return settings

    def command(self, proxy):
        """With the addresses of that proxy in place of the default ones."""
        return re.sub(r"\bketamux (\w+)",
                      lambda call: f"{shlex.quote(str(proxy.binary))} {call[1]} --admin 127.0.0.1:{proxy.admin_port}",
                      self._command.replace(ADDRESS, proxy.address))
