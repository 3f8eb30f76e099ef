"""`ketamux check` says "ok" only of a file with which the proxy starts and its logins work, and no secret is shown."""

import os
import ssl
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

from harness.wire import Connection, wait_until

WITH_LOGIN = "listen: {address: 127.0.0.1, auth: true}\nusers_file: FILE"


@pytest.mark.parametrize("setting, content, cause", [
    ("admin_token_file: FILE", None, "cannot read the file"),
    ("admin_token_file: FILE", "hunter2\n".encode("utf-16"), "plain ASCII"),
    ("admin_token_file: FILE", b"hunter2 hunter2", "one token"),
    ("admin_token_file: hunter2", None, "admin_token_file: cannot read"),
    (WITH_LOGIN, b'"app:hunter2"\n', "begins with a quote"),
    ("backend_auth_file: FILE", b"'app:hunter2'\n", "begins with a quote"),
    ("pools: {b: {backends: ['app:hunter2@cache']}}", None, "no user or password"),
    ("pools: {b: {backends: ['memcached://app:hunter2@cache:11211']}}", None, "no user or password"),
    ("listen: 192.0.2.1:11211", None, "cannot listen on 192.0.2.1:11211 (listen)"),
    ("threads: ${THREADS}", None, "--expand-env"),
    ("admin_token_file: ${TOKEN_FILE}", None, "--expand-env"),
    ("pools: {b: {backends: [{address: a, server_name: a.example}]}}", None, "needs 'backend_tls'"),
])
def test_check_and_a_start_refuse_alike(run, lab, setting, content, cause):
    if content:
        (lab.folder / "file").write_bytes(content)
    config = lab.file("bad.yml", "backends: [a]\n" + setting.replace("FILE", str(lab.folder / "file")))
    checked, started = run("check", "-c", config), run("-c", config)
    assert checked.returncode == started.returncode == 1 and checked.stderr == started.stderr
    assert cause in checked.stderr and "hunter2" not in checked.stderr + checked.stdout


def test_check_warns_of_what_would_surprise(run, lab):
    users = lab.file("users", "app:secret\nunlisted:secret\n")
    checked = run("check", "-c", lab.file("odd.yml", f"""
        backends: [a]
        listen: [{{address: 127.0.0.1, auth: true}}, {lab.folder}/absent/socket]
        users_file: {users}
        pools: {{twin: {{backends: [a]}}}}
        access: {{app: {{pools: [twin]}}, typo: {{}}}}
        """))
    assert checked.returncode == 0
    for warning in ("must exist before a start", "does not ask who a client is", "'unlisted' can log in",
                    "'typo' is not in users_file", "'app' can reach the keys of pool default"):
        assert warning in checked.stderr


def test_a_password_in_a_refused_reload_is_shown_nowhere(lab):
    proxy = lab.proxy(lab.servers(1))
    proxy.edit(backends=["app:hunter2@cache"])
    assert "hunter2" not in proxy.http("/reload", "POST")[1] + proxy.http("/stats")[1] + proxy.log()
    assert "no user or password" in proxy.stats()["reload_error"]


def test_an_indented_certificate_among_others_counts(lab, tmp_path):
    other = type(lab.authority)(tmp_path)
    bundle = "\ufeff" + Path(other.file).read_text() + textwrap.indent(Path(lab.authority.file).read_text(), "  ")
    proxy = lab.proxy(lab.servers(1), asks={"tls": True}, tls=other.local | {"client_ca": lab.file("bundle", bundle)})
    for pair in (other.local, lab.authority.local):
        with Connection(proxy.port, other.client_context(pair)) as client:
            assert client.get("k") is None


def test_a_certificate_that_has_expired_resumes_no_session(lab):
    authority = lab.authority
    proxy = lab.proxy(lab.servers(1), asks={"tls": True}, tls=authority.local | {"client_ca": authority.file})
    ends = int(time.time()) + 3
    context, session = authority.client_context(authority.issue(ends=ends)), None
    for _ in range(3):
        with Connection(proxy.port, context, session) as client:
            assert client.get("k") is None and client.socket.session_reused == (session is not None)
            session = client.socket.session
    wait_until(lambda: time.time() > ends + 1)
    with pytest.raises(ssl.SSLError, match="expired"), Connection(proxy.port, context, session) as client:
        client.line()


def test_each_backend_can_have_its_own_server_name(lab):
    names = ["a.example", "b.example"]
    servers = [lab.memcached(*lab.authority.memcached_options(lab.authority.issue(f"DNS:{name}"))) for name in names]
    backends = [{"name": "a", "address": servers[0].address},
                {"name": "b", "address": servers[1].address, "server_name": names[1]}]
    proxy = lab.proxy([], backends=backends, backend_tls={"ca": lab.authority.file, "server_name": names[0]})
    lab.connect(proxy).set_all({f"key{i}": "x" for i in range(30)})
    assert all(each["replies"] and not each["last_error"] for each in proxy.backends().values())


def test_control_characters_of_a_prefix_reach_no_metric(lab):
    proxy = lab.proxy(lab.servers(1))
    lab.connect(proxy).expect("get \x1b[2J:1\r\nmg YQBiOjE= b\r\n" * 20, "END\r\nEN\r\n" * 20)
    text = wait_until(lambda: "\\x00" in (page := proxy.http("/metrics")[1]) and page)
    assert "\\x1b" in text and all(each >= " " or each == "\n" for each in text)


def test_sizes_and_durations_can_be_written_as_for_kubernetes_and_go(run, lab):
    def hash_of(memory, timeout, warm_up):
        text = f"backends: [a]\nlimits: {{memory: {memory}}}\ntimeout: {timeout}\nwarm_up: {warm_up}"
        return [line for line in run("check", "-c", lab.file("a.yml", text)).stdout.split("\n") if "hash " in line]
    assert hash_of("512Mi", "1m30s", "7d") == hash_of("512MiB", "90s", "168h") != []
    assert hash_of("1Gi", "1s500ms", "1h 30m") == hash_of("1GiB", "1.5s", "90m") != []
    assert hash_of("1Gi", "1m-30s", "1h") == hash_of("1Gi", "1m30", "1h") == []


@pytest.mark.parametrize("quota, threads", [("50000 100000", 1), ("max 100000", len(os.sched_getaffinity(0)))])
def test_auto_threads_keep_to_a_cpu_quota(binary, lab, quota, threads):
    script = 'mount -t tmpfs none /sys/fs/cgroup && echo "$1" >/sys/fs/cgroup/cpu.max && exec "$2" check -c "$3"'
    config = lab.file("auto.yml", "backends: [a]\nthreads: auto")
    result = subprocess.run(["unshare", "-rm", "sh", "-c", script, "sh", quota, binary, config], capture_output=True,
                            text=True, check=True)
    assert f"threads  {threads}\n" in result.stdout
