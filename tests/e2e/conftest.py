import functools
import os
import re
import shutil
import subprocess
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest
from bench.api_server import ApiServer
from harness.certificates import Authority
from harness.fake_backend import FakeBackend
from harness.modes import MODES
from harness.name_servers import Dnsmasq
from harness.relay import Relay
from harness.servers import Etcd, Memcached, Proxy, free_port


class Lab:
    """Starts things, and stops them in the opposite order."""

    def __init__(self, binary, memcached_program, shared_etcd, authority, folder, stack):
        self.shared_etcd, self.authority = shared_etcd, authority
        self.binary, self.memcached_program, self.folder, self.stack = binary, memcached_program, folder, stack

    def keep(self, thing):
        return self.stack.enter_context(closing(thing))

    def memcached(self, *options, **address):
        return self.keep(Memcached(self.memcached_program, *options, **address))

    def servers(self, count, *options):
        return [self.memcached(*options) for _ in range(count)]

    def relays(self, count, *options):
        return [self.relay(server) for server in self.servers(count, *options)]

    def relay(self, server):
        return self.keep(Relay(server))

    def etcd(self, *arguments):
        return self.keep(Etcd(self.folder, *arguments))

    def fleet_settings(self, etcd=None, **settings):
        """Of a new fleet."""
        return {"etcd": [f"http://{(etcd or self.shared_etcd()).address}"], "name": uuid.uuid4().hex} | settings

    def fake(self):
        return self.keep(FakeBackend())

    def proxy(self, servers, **settings):
        return self.keep(Proxy(self.binary, self.folder, servers, **settings))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return str(self.folder / name)

    def secure_proxy(self, servers, with_tls=True, with_login=False, **settings):
        """Its connect() does what its listener asks."""
        files = {"tls": self.authority.local} if with_tls else {}
        if with_login:
            files["users_file"] = self.file("users", "app:secret\n")
        proxy = self.proxy(servers, asks={"tls": with_tls, "auth": with_login}, **files | settings)
        proxy.tls, proxy.needs_login = self.authority.client_context() if with_tls else None, with_login
        return proxy

    def connect(self, server):
        return self.keep(server.connect())


def pytest_collection_modifyitems(config, items):
    """The mode that is kept moves on from test to test, so that every mode is still used by many."""
    if not config.getoption("one_mode_each"):
        return
    modes_of = defaultdict(list)  # for each test and each choice of its other parameters
    for item in items:
        if "mode" in getattr(item, "fixturenames", ()):
            others = {name: value for name, value in item.callspec.params.items() if name != "mode"}
            modes_of[item.function, repr(others)].append(item)
    dropped = set()
    for turn, cases in enumerate(modes_of.values()):
        dropped |= set(cases) - {cases[turn % len(cases)]}
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def binary(pytestconfig):
    return pytestconfig.getoption("build").resolve() / "ketamux"


@pytest.fixture(scope="session")
def memcached_program(pytestconfig):
    wanted = pytestconfig.getoption("memcached")
    found = shutil.which(wanted)
    assert found, f"there is no program {wanted}"
    return os.path.abspath(found)


@pytest.fixture(scope="session")
def version(memcached_program):
    """Of the memcached under test, such as (1, 6, 18)."""
    banner = subprocess.run([memcached_program, "-V"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)", banner).groups()))


@pytest.fixture(scope="session")
def shared_etcd(tmp_path_factory):
    """Gives an etcd for the tests that do it no harm. It starts when it is first asked for."""
    with ExitStack() as stack:
        yield functools.cache(lambda: stack.enter_context(closing(Etcd(tmp_path_factory.mktemp("etcd")))))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A real kube-apiserver, for tests that are marked as slow."""
    folder = tmp_path_factory.mktemp("cluster")
    with closing(Etcd(folder)) as etcd, closing(ApiServer(folder, free_port(), etcd.port)) as api:
        yield api


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def lab(binary, memcached_program, shared_etcd, authority, tmp_path):
    with ExitStack() as stack:
        yield Lab(binary, memcached_program, shared_etcd, authority, tmp_path, stack)


@pytest.fixture(scope="module")
def module_lab(binary, memcached_program, shared_etcd, authority, tmp_path_factory):
    with ExitStack() as stack:
        yield Lab(binary, memcached_program, shared_etcd, authority, tmp_path_factory.mktemp("lab"), stack)


@pytest.fixture
def dns(lab):
    return lab.keep(Dnsmasq(lab.folder))


@pytest.fixture(params=MODES, ids=lambda mode: mode.name)
def mode(request):
    return request.param


@pytest.fixture(scope="session")
def sanitized(pytestconfig):
    return pytestconfig.getoption("sanitized")


@pytest.fixture(scope="module")
def proxy(module_lab):
    """Two threads over three healthy servers, for the tests of a module that break nothing."""
    return module_lab.proxy(module_lab.servers(3), threads=2).wait_until_probed()


@pytest.fixture
def client(proxy):
    with proxy.connect() as connection:
        yield connection


@pytest.fixture
def run(binary, tmp_path):
    return lambda *arguments, stdin="": subprocess.run([binary, *arguments], cwd=tmp_path, input=stdin, text=True,
                                                       capture_output=True, timeout=60)


@pytest.fixture
def command(run):
    """Runs one that asks a running proxy."""
    return lambda proxy, *words: run(*words, "--admin", f"127.0.0.1:{proxy.admin_port}")
