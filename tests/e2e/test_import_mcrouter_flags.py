"""mcrouter's command line, and the ways in which a config gets to `import`."""

import re
import shlex

import pytest
import yaml
from harness.imports import POOLS, SHARDED, file, numbered, pool

PLAIN = file("PoolRoute|A")
USUAL = SHARDED | {"listen": "127.0.0.1:11211", "allow_flush_all": False}
ONE_ADDRESS = "--listen-addresses=127.0.0.2"


def config_of(result):
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)


@pytest.mark.parametrize("flags, keys", **numbered([
    (f"/usr/bin/mcrouter -p 5000 {ONE_ADDRESS}", {"listen": "127.0.0.2:5000"}),
    ("-p1,2 --listen-addresses ::1", {"listen": ["[::1]:1", "[::1]:2"]}),
    ("--unix-domain-sock '/run/a b'", {"listen": "/run/a b"}),
    ("--server-timeout 9 \\\r\n  -t \"250\" \\\n", {"timeout": "250ms"}),
    ("--enable-flush --num-proxies=4", {"allow_flush_all": True, "threads": 4}),
    ("--enable-flush-cmd=false --proxy-threads auto", {"threads": "auto"}),
    ("--timeouts-until-tko=5 --disable-miss-on-get-errors", {"health": {"failures": 5}, "read_errors": "error"}),
    ("--big-value-split-threshold=0 --cross-region-timeout-ms=5 -f elsewhere.json", {}),
]))
def test_a_flag_is_converted(run, flags, keys):
    assert config_of(run("import", "-", "--flags", flags, stdin=PLAIN)) == USUAL | keys


@pytest.mark.parametrize("region, cluster, timeout", [("a", "b", "1ms"), ("a", "c", "2ms"), ("c", "b", "3ms")])
def test_a_pools_distance_picks_its_timeout(run, region, cluster, timeout):
    flags = "-R /a/b/ --within-cluster-timeout-ms=1 --cross-cluster-timeout-ms=2 --cross-region-timeout-ms=3"
    text = pool(region=region, cluster=cluster, server_timeout=9)
    assert config_of(run("import", "-", "--flags", flags, stdin=text))["timeout"] == timeout


def test_ports_are_on_every_interface_with_their_certificates(run):
    flags = ("-p 1 --ssl-port 2 --ssl-require-peer-certs --pem-cert-path=c --pem-key-path=k --pem-ca-path=a "
             "--server-pem-cert-path=own")
    result = run("import", "-", "--flags", flags, stdin=pool(use_ssl=True))
    config = config_of(result)
    hosts = ["0.0.0.0"] if "add [::]" in result.stderr else ["0.0.0.0", "[::]"]
    assert config["listen"] == [f"{host}:1" for host in hosts] + [{"address": f"{h}:2", "tls": True} for h in hosts]
    assert config["tls"] == {"cert": "own", "key": "k", "client_ca": "a"}
    assert config["backend_tls"] == {"cert": "c", "key": "k", "ca": "a"}


def test_flags_with_no_equal_are_named(run):
    result = run("import", "-", "--flags", "-L /log --asynclog-disable --stats-root=/s -t 5", stdin=PLAIN)
    assert config_of(result)["timeout"] == "5ms"
    assert "left out: '--asynclog-disable', '--stats-root', '-L'" in result.stderr


@pytest.mark.parametrize("flags, message", **numbered([
    ("-p $PORT", "--flags: --port: '$PORT' is not"),
    ("-t", "'-t' needs a value"),
    ("-t 0", "waiting for ever"),
    ("-R /a/", "is not of the form /region/cluster/"),
    ("--config-str '{", "not closed"),
    ("-p 1 web", "'web' for a flavor"),
    ("--enable-flush-cmd=perhaps", "neither true nor false"),
    ("--ssl-port=1", "needs --server-pem-cert-path"),
    ("--big-value-split-threshold 500000", "values that are split cannot be read"),
    ("--allow-only-gets", "clients could do more"),
    ("--config-params=a", "'a' is not name:value"),
]))
def test_a_flag_that_cannot_be_kept_stops_it(run, flags, message):
    result = run("import", "-", "--flags", flags, stdin=PLAIN)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr


@pytest.mark.parametrize("flags", ["--config-str=" + shlex.quote(PLAIN), "--config " + shlex.quote(PLAIN),
                                   '--config-str "%s"' % PLAIN.replace('"', '\\"'), "--config=file:a.json",
                                   "-f a.json", "-f none --config-str x --config file:a.json"], ids=range(6))
def test_the_command_line_can_hold_or_name_the_config(run, tmp_path, flags):
    (tmp_path / "a.json").write_text(PLAIN)
    assert config_of(run("import", "--flags", flags)) == USUAL


def reply(text):
    return f"VALUE __mcrouter__.preprocessed_config 0 {len(text)}\r\n{text}\r\nEND\r\n"


@pytest.mark.parametrize("before", ["", "Trying ::1...\nget __mcrouter__.preprocessed_config\n"])
def test_a_saved_reply_is_taken_and_not_expanded_again(run, before):
    text = file("PoolRoute|%a%", pools={"%a%": POOLS["A"]})
    assert config_of(run("import", "-", stdin=before + reply(text))) == USUAL


@pytest.mark.parametrize("arguments, stdin, message", **numbered([
    (["-"], reply('{"route": "x"}'), "stdin:2:11: no route handle is named 'x'"),
    (["-"], PLAIN + " " * 2 ** 20, "larger than 1MiB"),
    (["-"], "", "stdin:"),
    (["-", "--flags", "-p 1"], "web: {listen: 'a:1', servers: ['b:1:1']}", "this is no mcrouter file"),
    (["--flags", "-p 1"], "", "give a FILE"),
    ([], "", "FILE is required"),
]))
def test_mistakes_in_giving_the_config(run, arguments, stdin, message):
    result = run("import", *arguments, stdin=stdin)
    assert result.returncode != 0 and message in result.stderr


def test_twemproxys_file_can_come_on_stdin(run):
    assert "web" in config_of(run("import", "-", stdin="web: {listen: '127.0.0.1:1', servers: ['b:1:1']}"))["pools"]


def test_each_subcommand_has_examples_of_its_own(run):
    overview, examples = run("--help").stdout.split("Examples:\n")
    names = re.findall(r"^  (\w+) ", overview.split("Subcommands:")[1], re.MULTILINE)
    assert "import" in names and "ketamux -c ketamux.yml" in examples
    for name in names:
        examples = run(name, "--help").stdout.split("Examples:\n")[1].strip().splitlines()
        assert {line.split()[1] for line in examples} == {name}
