"""The package, as Debian's tools see it. dpkg installs it under a folder of the test's own."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

TOP = Path(__file__).parents[2]
OWN_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("DEB", "MAKE", "MFLAGS"))}


def output_of(*command, **variables):
    return subprocess.run(command, cwd=TOP, env=OWN_ENVIRONMENT | variables, stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def build(binary, folder, **variables):
    (folder / "ketamux").symlink_to(binary)
    output_of("packaging/build-deb", folder, **variables)
    package, = folder.glob("*.deb")
    return package


def faults_of(package):
    report = output_of("lintian", "--allow-root", "--no-cfg", "--fail-on=none", package)
    return set(re.findall(r"^([EW]): ketamux: (\S+)", report, re.MULTILINE))


@pytest.fixture(scope="module")
def package(binary, tmp_path_factory):
    return build(binary, tmp_path_factory.mktemp("package"))


def test_lintian_misses_only_the_maintainer_and_the_licence(package, binary, tmp_path):
    assert {tag for level, tag in faults_of(package) if level == "E"} == {"malformed-contact"}
    signed = build(binary, tmp_path, DEBFULLNAME="Test Suite", DEBEMAIL="suite@ketamux.test")
    assert faults_of(signed) == {("W", "copyright-without-copyright-notice")}


def test_it_has_the_version_of_the_program_and_is_reproducible(package, binary, tmp_path):
    assert "ketamux " + output_of("dpkg-deb", "--field", package, "Version") == output_of(binary, "--version")
    assert build(binary, tmp_path).read_bytes() == package.read_bytes()


def test_a_removal_keeps_the_state_and_a_purge_leaves_nothing(package, tmp_path):
    def dpkg(*words):
        return output_of("dpkg", f"--root={tmp_path}", "--log=/dev/null", "--force-script-chrootless",
                         "--force-not-root", "--force-depends", *words)

    def files():
        found = {str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*") if not each.is_dir()
                 or "ketamux" in each.name}
        return {each for each in found if not each.startswith("var/lib/dpkg/")}

    (tmp_path / "var/lib/dpkg").mkdir(parents=True)
    dpkg("--install", package)
    assert dpkg("--verify", "ketamux") == ""
    assert files() >= {"usr/lib/systemd/system/ketamux.service", "usr/share/doc/ketamux/copyright",
                       "etc/systemd/system/multi-user.target.wants/ketamux.service",
                       "usr/share/doc/ketamux/CHANGELOG.md", "usr/share/bash-completion/completions/ketamux",
                       "usr/share/zsh/vendor-completions/_ketamux", "usr/share/fish/vendor_completions.d/ketamux.fish"}
    assert not (tmp_path / "lib").exists()
    # As systemd lays it out for a dynamic user.
    (tmp_path / "var/lib/private/ketamux").mkdir(parents=True)
    (tmp_path / "var/lib/ketamux").symlink_to("private/ketamux")
    (tmp_path / "var/lib/ketamux/state").touch()
    dpkg("--remove", "ketamux")
    assert files() >= {"etc/ketamux/ketamux.yml", "var/lib/private/ketamux/state"}
    dpkg("--purge", "ketamux")
    assert files() == set()
