import subprocess
from contextlib import ExitStack, closing

import pytest
from harness.fake_backend import FakeBackend
from harness.relay import Relay
from harness.servers import Memcached, Proxy


class Lab:
    """Starts things, and stops them in the opposite order."""

    def __init__(self, binary, folder, stack):
        self.binary, self.folder, self.stack = binary, folder, stack

    def keep(self, thing):
        return self.stack.enter_context(closing(thing))

    def memcached(self, *options, **address):
        return self.keep(Memcached(*options, **address))

    def servers(self, count, *options):
        return [self.memcached(*options) for _ in range(count)]

    def relays(self, count, *options):
        return [self.keep(Relay(server)) for server in self.servers(count, *options)]

    def fake(self):
        return self.keep(FakeBackend())

    def proxy(self, servers, **settings):
        return self.keep(Proxy(self.binary, self.folder, servers, **settings))

    def connect(self, server):
        return self.keep(server.connect())


@pytest.fixture(scope="session")
def binary(pytestconfig):
    return pytestconfig.getoption("build").resolve() / "ketamux"


@pytest.fixture
def lab(binary, tmp_path):
    with ExitStack() as stack:
        yield Lab(binary, tmp_path, stack)


@pytest.fixture(scope="module")
def module_lab(binary, tmp_path_factory):
    with ExitStack() as stack:
        yield Lab(binary, tmp_path_factory.mktemp("lab"), stack)


@pytest.fixture(scope="module")
def proxy(module_lab):
    """Two threads over three healthy servers, for the tests of a module that break nothing."""
    return module_lab.proxy(module_lab.servers(3), threads=2)


@pytest.fixture
def client(proxy):
    with proxy.connect() as connection:
        yield connection


@pytest.fixture
def run(binary, tmp_path):
    return lambda *arguments, stdin="": subprocess.run([binary, *arguments], cwd=tmp_path, input=stdin, text=True,
                                                       capture_output=True, timeout=60)
