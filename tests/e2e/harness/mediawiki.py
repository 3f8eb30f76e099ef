"""Debian's MediaWiki, on SQLite and PHP's own web server."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

from harness.servers import Process, accepts, free_port, http_connection
from harness.wire import wait_until

CODE = Path("/usr/share/mediawiki")
# Anyone may change the interface's messages, and nothing is asked of other hosts.
TEST_SETTINGS = """
$wgGroupPermissions['*']['editinterface'] = true;
$wgGroupPermissions['*']['noratelimit'] = true;
$wgPingback = false;
$wgUseInstantCommons = false;
$wgJobRunRate = 0;
$wgShowExceptionDetails = true;
"""


def maintain(script, settings, *arguments, stdin=""):
    result = subprocess.run(["php", CODE / "maintenance" / script, *arguments], input=stdin, text=True, timeout=120,
                            capture_output=True, env=os.environ | {"MW_CONFIG_FILE": str(settings)})
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder):
    """Makes a database, and gives the settings that name it."""
    assert CODE.exists(), "install Debian's mediawiki and php-sqlite3"
    settings = folder / "LocalSettings.php"
    maintain("install.php", settings, "--dbtype=sqlite", f"--dbpath={folder}", f"--confpath={folder}",
             "--server=http://127.0.0.1", "--scriptpath=", "--skins=Vector", "--pass=only for this test",
             "Wiki", "Admin")
    return settings.read_text() + TEST_SETTINGS + f"$wgCacheDirectory = '{folder}/cache';\n"


class MediaWiki(Process):
    def __init__(self, folder, settings):
        self.port = free_port()
        self.settings = folder / f"LocalSettings-{self.port}.php"
        self.settings.write_text(settings)
        with (folder / f"php-{self.port}.log").open("w") as log:
            self.process = subprocess.Popen(["php", "-S", f"127.0.0.1:{self.port}", "-t", CODE], stderr=log,
                                            env=os.environ | {"MW_CONFIG_FILE": str(self.settings)})
        wait_until(lambda: accepts(self.port), "PHP to start")

    def api(self, **fields):
        with closing(http_connection(self.port)) as connection:
            connection.request("POST", "/api.php", urlencode(fields | {"format": "json", "formatversion": 2}),
                               {"Content-Type": "application/x-www-form-urlencoded"})
            return json.load(connection.getresponse())

    def edit(self, title, text):
        anonymous_token = "+\\"
        reply = self.api(action="edit", title=title, text=text, token=anonymous_token)
        assert reply.get("edit", {}).get("result") == "Success", reply

    def message(self, name):
        """What the interface says: the text of the page MediaWiki:NAME, by way of the cache."""
        return self.api(action="query", meta="allmessages", ammessages=name)["query"]["allmessages"][0]["content"]

    def evaluate(self, code):
        """What one line of PHP prints. It has the WANObjectCache as $cache."""
        cache = r"$cache = MediaWiki\MediaWikiServices::getInstance()->getMainWANObjectCache();"
        return maintain("eval.php", self.settings, stdin=f"{cache} {code}\n").strip()

    close = Process.kill
