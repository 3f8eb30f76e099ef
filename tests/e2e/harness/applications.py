"""The applications of docs/recipes.md, each from Debian, in a folder of its own and with the settings it is given."""

import getpass
import grp
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode

from harness import mediawiki
from harness.servers import Process, accepts, free_port, http_connection
from harness.wire import wait_until

SOURCES = Path(__file__).parents[1] / "applications"
PASSWORD = "only for this test"


def output_of(command, folder, environment=None):
    result = subprocess.run(command, shell=isinstance(command, str), cwd=folder, env=os.environ | (environment or {}),
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Visitor:
    """A browser, as far as keeping cookies goes."""

    def __init__(self, site):
        self.port, self.cookies = site.port, SimpleCookie()

    def request(self, path="/", body=None, headers=None):
        cookies = "; ".join(f"{name}={cookie.coded_value}" for name, cookie in self.cookies.items())
        with closing(http_connection(self.port)) as connection:
            connection.request("POST" if body else "GET", path, body, {"Cookie": cookies} | (headers or {}))
            response = connection.getresponse()
            for cookie in response.headers.get_all("Set-Cookie", []):
                self.cookies.load(cookie)
            return response, response.read().decode()

    def visit(self):
        """The visits that its session has counted, or None for an error page."""
        response, text = self.request()
        return int(text) if response.status == 200 else None


class Application(Process):
    environment = {}

    def __init__(self, folder, source=None):
        self.port = free_port()
        self.folder = folder / f"{type(self).__name__}-{self.port}"
        if source:
            shutil.copytree(SOURCES / source, self.folder)
        self.folder.mkdir(exist_ok=True)

    def serve(self, *command):
        with (self.folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment, stdout=log,
                                            stderr=log)
        try:
            wait_until(lambda: accepts(self.port) or self.process.poll() is not None, type(self).__name__)
            assert self.process.poll() is None, self.log()
        except AssertionError:
            self.kill()
            raise

    def log(self):
        return (self.folder / "server.log").read_text()

    def run(self, command):
        """A line for the shell, in which python3 is Debian's."""
        path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        return output_of(command, self.folder, self.environment | path)

    close = Process.kill


class Django(Application):
    def __init__(self, folder, settings):
        super().__init__(folder, "django_site")
        with (self.folder / "settings.py").open("a") as file:
            file.write(settings)
        # One thread, so that a request finds the client as the last one left it, as in a real worker.
        self.serve(sys.executable, "manage.py", "runserver", "--noreload", "--nothreading", f"127.0.0.1:{self.port}")


class Rails(Application):
    environment = {"RAILS_ENV": "production"}

    def __init__(self, folder, settings):
        super().__init__(folder, "rails_site")
        (self.folder / "config/environments").mkdir()
        (self.folder / "config/environments/production.rb").write_text(f"Rails.application.configure do\n{settings}end")
        self.serve("bin/rails", "server", "--using=webrick", "--binding=127.0.0.1", f"--port={self.port}")


class Php(Application):
    def __init__(self, folder, settings):
        super().__init__(folder, "php_site")
        (self.folder / "php.ini").write_text(settings)
        self.environment = {"PHPRC": str(self.folder)}
        self.serve("php", "-S", f"127.0.0.1:{self.port}")

    def visitor_of(self, session):
        visitor = Visitor(self)
        visitor.cookies["PHPSESSID"] = session
        return visitor

    @contextmanager
    def holding_sessions(self, sessions):
        """For the length of the block, a request is at work in each."""
        with ExitStack() as stack:
            for session in sessions:
                holder = stack.enter_context(subprocess.Popen(
                    ["php", "hold_session.php", session], cwd=self.folder, env=os.environ | self.environment,
                    stdin=subprocess.PIPE, stdout=subprocess.PIPE))
                assert holder.stdout.readline() == b"locked\n"
            yield


class Wiki(Application):
    def __init__(self, folder, settings):
        super().__init__(folder)
        file = self.folder / "LocalSettings.php"
        file.write_text(mediawiki.install(self.folder) + settings)
        (self.folder / "maintenance").symlink_to(mediawiki.CODE / "maintenance")
        self.environment = {"MW_CONFIG_FILE": str(file)}
        self.serve("php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{self.port}", "-t", mediawiki.CODE)

    def evaluate(self, code):
        return mediawiki.maintain("eval.php", self.environment["MW_CONFIG_FILE"], stdin=code + "\n")


class Editor(Visitor):
    """Logged in to a Wiki."""

    def __init__(self, wiki):
        super().__init__(wiki)
        token = self.api(action="query", meta="tokens", type="login")["query"]["tokens"]["logintoken"]
        reply = self.api(action="clientlogin", username="Admin", password=PASSWORD, logintoken=token,
                         loginreturnurl="http://127.0.0.1/")
        assert reply["clientlogin"]["status"] == "PASS", reply
        self.token = self.api(action="query", meta="tokens")["query"]["tokens"]["csrftoken"]

    def api(self, **fields):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        return json.loads(self.request("/api.php", urlencode(fields | {"format": "json"}), form)[1])

    def edit(self, title, text):
        """`Success`, or the code of the error. The token is good only while the session lives."""
        reply = self.api(action="edit", title=title, text=text, token=self.token)
        return reply["edit"]["result"] if "edit" in reply else reply["error"]["code"]

    def session_key(self):
        name = next(name for name in self.cookies if name.endswith("_session"))
        return f"{name.removesuffix('_session')}:MWSession:{self.cookies[name].value}"

    def read(self, title):
        return self.api(action="parse", page=title, prop="text")["parse"]["text"]["*"]


class Keystone(Application):
    def __init__(self, folder, settings):
        super().__init__(folder)
        self.url = f"http://127.0.0.1:{self.port}/v3"
        file = self.folder / "keystone.conf"
        file.write_text(f"""{settings}
[database]
connection = sqlite:///{self.folder}/keystone.db
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = {self.folder}/keys
[fernet_receipts]
key_repository = {self.folder}/keys
""")
        owner = ["--keystone-user", getpass.getuser(), "--keystone-group", grp.getgrgid(os.getgid()).gr_name]
        for step in (["db_sync"], ["fernet_setup", *owner],
                     ["bootstrap", "--bootstrap-password", PASSWORD, "--bootstrap-internal-url", self.url,
                      "--bootstrap-public-url", self.url]):
            output_of(["keystone-manage", "--config-file", file, *step], self.folder)
        self.login = {"auth_url": self.url, "username": "admin", "password": PASSWORD, "project_name": "admin",
                      "user_domain_id": "default", "project_domain_id": "default"}
        self.environment = {f"OS_{name.upper()}": value for name, value in self.login.items()}
        self.environment["OS_KEYSTONE_CONFIG_DIR"] = str(self.folder)
        self.serve("keystone-wsgi-public", "--host", "127.0.0.1", "--port", str(self.port))

    def call(self, method, path, body=None, headers=None):
        with closing(http_connection(self.port)) as connection:
            connection.request(method, f"/v3/{path}", body and json.dumps(body),
                               {"Content-Type": "application/json"} | (headers or {}))
            response = connection.getresponse()
            return response, json.loads(response.read() or "{}")

    def issue(self):
        admin = {"name": "admin", "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": admin | {"password": PASSWORD}}}
        request = {"auth": {"identity": identity, "scope": {"project": admin}}}
        response, reply = self.call("POST", "auth/tokens", request)
        assert response.status == 201, reply
        return response.headers["X-Subject-Token"]

    def ask_about(self, token, method="GET"):
        """The status of validating it, or with DELETE of revoking it."""
        headers = {"X-Auth-Token": self.issue(), "X-Subject-Token": token}
        return self.call(method, "auth/tokens", None, headers)[0].status

    def description(self, new=None):
        """Of the default domain."""
        method, body = ("PATCH", {"domain": {"description": new}}) if new else ("GET", None)
        return self.call(method, "domains/default", body, {"X-Auth-Token": self.issue()})[1]["domain"]["description"]

    def validations(self):
        return self.log().count('"GET /v3/auth/tokens')


class Service(Application):
    """Has its callers' tokens checked by keystonemiddleware."""

    def __init__(self, folder, settings, keystone):
        super().__init__(folder, "openstack")
        login = keystone.login | {"auth_type": "password", "www_authenticate_uri": keystone.url}
        lines = "".join(f"{name} = {value}\n" for name, value in login.items())
        (self.folder / "service.conf").write_text(f"{settings}\n[keystone_authtoken]\n{lines}")
        self.serve(sys.executable, "service.py", "service.conf", str(self.port))

    def accepts(self, token):
        return Visitor(self).request(headers={"X-Auth-Token": token})[0].status == 200


def build_chunk_client(folder):
    debians_libraries = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOCACHE": str(folder / "cache")}
    output_of(["go", "build", "-o", "chunks", SOURCES / "loki/chunks.go"], folder, debians_libraries)
    return folder / "chunks"


class ChunkClient:
    """Stands in for Loki, and takes its settings."""

    CHUNK_SIZE = 1536 * 1024

    def __init__(self, program, count, **settings):
        self.program, self.settings = program, {"count": count, "chunk_size": self.CHUNK_SIZE} | settings
        self.keys = [f"chunk:{i}" for i in range(count)]

    def run(self, verb, **changes):
        """How many chunks `store` or `fetch` has succeeded with, and the errors."""
        flags = [f"-{name}={value}" for name, value in (self.settings | changes).items()]
        *errors, count = output_of([self.program, *flags, verb], self.program.parent).splitlines()
        return int(count), errors
