"""Runs the C++ unit tests beside the end-to-end tests, so that one line counts them all."""

import subprocess
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--build", default=Path(__file__).parent.parent / "build", type=Path,
                     help="the folder that holds ketamux and unit-tests")
    parser.addoption("--sanitized", action="store_true", help="they were built with a sanitizer")
    parser.addoption("--one-mode-each", action="store_true", help="run each test in only one of its modes")
    parser.addoption("--memcached", default="memcached", help="the memcached that the tests start")


def pytest_collect_file(parent, file_path):
    if file_path.parent.name == "unit" and file_path.name.endswith("_test.cc"):
        return DoctestFile.from_parent(parent, path=file_path)


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):  # one of xdist's workers, whose results the main process counts
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    counts = {outcome: len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error")}
    print(f"{counts['passed']} passed, {counts['failed'] + counts['error']} failed")


def doctest(node, *arguments):
    command = [node.config.getoption("build") / "unit-tests", f"--source-file=*/{node.path.name}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=600)


class DoctestFile(pytest.File):
    def collect(self):
        listing = doctest(self, "--list-test-cases", "--no-intro", "--no-version").stdout
        names = [line for line in listing.splitlines() if not line.startswith(("[doctest]", "==="))]
        assert names, f"unit-tests has no test from {self.path.name}"
        return [DoctestCase.from_parent(self, name=name) for name in names]


class DoctestCase(pytest.Item):
    def runtest(self):
        run = doctest(self, "--test-case=" + self.name.replace(",", "\\,"))
        if run.returncode != 0 or "| 1 passed" not in " ".join(run.stdout.split()):
            pytest.fail(run.stdout + run.stderr, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name
