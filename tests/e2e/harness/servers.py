"""Real memcached and the real proxy, as child processes."""

import base64
import http.client
import itertools
import json
import os
import signal
import socket
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from harness.wire import PATIENCE, Connection, wait_until


def _reserve_ports(count=500):
    """A block that no other process of the tests uses: its first port stays bound, as the claim.

    All are below the ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
    """
    firsts = range(12000, 32000, count)
    for turn in range(len(firsts)):
        first, claim = firsts[(os.getpid() + turn) % len(firsts)], socket.socket()
        try:
            claim.bind(("127.0.0.1", first))
            return claim, range(first + 1, first + count)
        except OSError:
            claim.close()
    raise RuntimeError("every block of ports is taken")


_claim, _ports = _reserve_ports()
_candidates = itertools.cycle(_ports)


def free_port():
    for port in itertools.islice(_candidates, len(_ports)):
        with socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as udp_probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as servers do, so TIME_WAIT is no obstacle
            try:
                probe.bind(("127.0.0.1", port))
                udp_probe.bind(("127.0.0.1", port))  # for name servers
                return port
            except OSError:
                continue
    raise RuntimeError("every port of the block is taken")


def accepts(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def http_connection(port, tls=None):
    if tls:
        return http.client.HTTPSConnection("127.0.0.1", port, timeout=PATIENCE, context=tls)
    return http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)


def named(backends):
    """Config entries named b0, b1 and so on. None leaves a name out."""
    return [{"name": f"b{i}", "address": getattr(backend, "address", backend)}
            for i, backend in enumerate(backends) if backend]


class Process:
    process = None
    host = "127.0.0.1"
    tls = None  # the context of its clients
    needs_login = False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def status(self, field):
        """A figure of /proc/PID/status, in bytes."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field + ":"))

    def cpu_seconds(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def connect(self):
        client = Connection((self.host, self.port), self.tls)
        assert not self.needs_login or client.log_in() == b"STORED\r\n"
        return client


class Memcached(Process):
    def __init__(self, program, *options, host="127.0.0.1", port=None, path=None):
        self.program = program
        self.host, self.port, self.path = host, port or free_port(), path
        self.address = path or f"{host}:{self.port}"
        self.options = options
        self.start()

    def start(self):
        user = ["-u", "root"] if os.geteuid() == 0 else []
        place = ["-s", self.path] if self.path else ["-l", self.host, "-p", str(self.port)]
        self.process = subprocess.Popen([self.program, *user, *place, "-t", "2", "-m", "512", *self.options])
        wait_until(lambda: os.path.exists(self.path) if self.path else accepts(self.port, self.host), "memcached")

    def restart(self):
        self.kill()
        self.start()

    def stat(self, name):
        with self.connect() as client:
            return int(client.stats()[name])

    close = Process.kill


class Stunnel(Process):
    """TLS in front of each of the servers, at `addresses`."""

    def __init__(self, folder, pair, servers):
        ports = [free_port() for _ in servers]
        self.addresses = [f"127.0.0.1:{port}" for port in ports]
        file = folder / f"stunnel-{ports[0]}.conf"
        services = [f"[{near}]\naccept = {near}\nconnect = {getattr(far, 'address', far)}"
                    for near, far in zip(self.addresses, servers)]
        files = [f"{key} = {path}" for key, path in pair.items()]
        file.write_text("\n".join(["foreground = quiet", "syslog = no", *files, *services]))
        self.process = subprocess.Popen(["stunnel", file])
        wait_until(lambda: accepts(ports[-1]), "stunnel")

    close = Process.kill


class Etcd(Process):
    def __init__(self, folder, authority=None, *options):
        """With an authority, it speaks TLS and asks for a certificate."""
        self.authority, self.options = authority, options
        self.port, self.peer_port = free_port(), free_port()
        self.folder = folder / f"etcd-{self.port}"
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        url, peer = f"http{'s' * bool(self.authority)}://{self.address}", f"http://127.0.0.1:{self.peer_port}"
        tls = self.authority and ["--client-cert-auth", "--trusted-ca-file", self.authority.file,
                                  *(f"--{key}-file={path}" for key, path in self.authority.local.items())]
        self.process = subprocess.Popen(
            ["etcd", "--data-dir", self.folder, "--listen-client-urls", url, "--advertise-client-urls", url,
             "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", f"default={peer}",
             "--heartbeat-interval", "20", "--election-timeout", "100", "--logger", "zap", "--log-level", "error",
             *(tls or []), *self.options])
        wait_until(lambda: accepts(self.port), "etcd to start")
        wait_until(lambda: self.call("range", key=b"any").get("header"), "etcd to serve")

    def call(self, verb, **fields):
        return self.post(f"kv/{verb}", **{name: base64.b64encode(value).decode() for name, value in fields.items()})

    def post(self, path, token="", **body):
        tls = self.authority and self.authority.client_context(self.authority.local)
        with closing(http_connection(self.port, tls)) as connection:
            connection.request("POST", f"/v3/{path}", json.dumps(body), {"Authorization": token} if token else {})
            return json.load(connection.getresponse())

    def contents(self, prefix):
        pairs = self.call("range", key=prefix, range_end=prefix + b"\xff").get("kvs", [])
        return {base64.b64decode(pair["key"]): base64.b64decode(pair["value"]) for pair in pairs}

    close = Process.kill


class EtcdByFile(Process):
    """As far as --config-file sets it up, which may not be far enough to serve."""

    def __init__(self, folder, scheme="http", **settings):
        port = free_port()
        self.url, file = f"{scheme}://127.0.0.1:{port}", folder / f"etcd-{port}.yml"
        file.write_text(json.dumps({"data-dir": str(folder / f"etcd-{port}"), "listen-client-urls": self.url,
                                    "advertise-client-urls": self.url, "logger": "zap", "log-level": "error",
                                    "listen-peer-urls": f"http://127.0.0.1:{free_port()}", "heartbeat-interval": 20,
                                    "election-timeout": 100} | settings))
        self.process = subprocess.Popen(["etcd", "--config-file", file])
        wait_until(lambda: accepts(port), "etcd to start")

    close = Process.kill


class Twemproxy(Process):
    def __init__(self, folder, **settings):
        self.port = free_port()
        self.file = folder / f"twemproxy-{self.port}.yml"
        lines = [f"  {key}: {json.dumps(value)}" for key, value in settings.items() if key != "servers"]
        servers = [f"   - {server}" for server in settings["servers"]]
        self.file.write_text("\n".join(["alpha:", f"  listen: 127.0.0.1:{self.port}", *lines, "  servers:", *servers]))
        self.process = subprocess.Popen(["nutcracker", "-c", self.file, "-a", "127.0.0.1", "-s", str(free_port())])
        wait_until(lambda: accepts(self.port), "twemproxy to start")

    close = Process.kill


def shared_part_of(settings):
    """What another proxy needs in its file to agree with this one."""
    shared = {key: settings[key] for key in settings.keys() - {"listen", "admin", "state_dir", "wrapper", "flags"}}
    if "pools" in shared:
        shared["pools"] = {name: {key: pool[key] for key in pool.keys() - {"listen"}}
                           for name, pool in shared["pools"].items()}
    return shared


class Proxy(Process):
    """It checks health quickly unless told otherwise."""

    peer = None

    def __init__(self, binary, folder, servers, wrapper=(), flags=(), asks=None, **settings):
        """`asks` has the keys `tls` and `auth` of its listener."""
        self.binary = binary
        self.port, self.admin_port = free_port(), free_port()
        self.file = folder / f"{self.port}.yml"
        self.log_file = folder / f"{self.port}.log"
        self.config = {
            "listen": [{"address": f"127.0.0.1:{self.port}"} | asks] if asks else f"127.0.0.1:{self.port}",
            "admin": f"127.0.0.1:{self.admin_port}",
            "backends": named(servers),
            "timeout": "5s",
            "health": {"interval": "30ms"},
        } | settings
        self.config = {key: value for key, value in self.config.items() if value != []}
        self.edit()
        self.start(*flags, wrapper=wrapper)

    def start(self, *flags, wrapper=()):
        self._wait_for_line("is listening", self._launch(flags, wrapper))

    def _launch(self, flags, wrapper=()):
        """Gives the place in the log where its lines begin."""
        with self.log_file.open("ab") as log:
            start = log.tell()
            self.process = subprocess.Popen([*wrapper, self.binary, "-c", self.file, *flags], stderr=log)
        return start

    def _wait_for_line(self, text, start):
        wait_until(lambda: text in self.log()[start:] or self.process.poll() is not None, "the proxy")
        assert self.process.poll() is None, self.log()

    def edit(self, **settings):
        self.config |= settings
        # Else a server that a busy machine keeps waiting is taken for stalled, which can cost a hit.
        patience = {"hedge_after": "1s"} if self.config.get("replicas", 1) != 1 else {}
        self.file.write_text(json.dumps(patience | self.config))

    def reload(self, **settings):
        """In a fleet of one, until the layout is in effect."""
        self.edit(**settings)
        assert self.http("/reload", "POST") == (200, "reloaded\n")
        if self.peer:
            self.peer.reload(**shared_part_of(settings))
            wait_until(lambda: not any(pool["is_settling"] or pool["contested_share"]
                                       for pool in self.stats()["pools"].values()), "the proxies to agree")
        if "fleet" in self.config and len(self.fleet()["members"]) == 1:
            wait_until(lambda: not self.stats()["fleet_file_is_behind"], "the layout")

    def restart(self, **settings):
        self.close()
        self.edit(**settings)
        self.start()

    @contextmanager
    def taking_over(self, **settings):
        """The block runs once the old process has stopped taking commands."""
        old = self.process
        self.edit(**settings)
        start = self._launch(["--takeover"])
        try:
            self._wait_for_line("finishing the requests in flight", start)
            yield
            self._wait_for_line("is listening", start)
            assert old.wait(PATIENCE) == 0
        finally:
            old.kill()

    def take_over(self, **settings):
        with self.taking_over(**settings):
            pass

    def fleet(self):
        return json.loads(self.http("/fleet")[1])

    def drain(self, name, action="drain", pool="default"):
        assert self.http(f"/pools/{pool}/backends/{name}/{action}", "POST") == (200, action + "ed\n")

    def close(self):
        """A clean exit is part of every test: a crash or a sanitizer's finding shows here."""
        self.thaw()
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0, self.log()
        finally:
            self.kill()

    def log(self):
        return self.log_file.read_text()

    def http(self, path, method="GET", headers=None):
        connection = http_connection(self.admin_port, self.tls if self.config.get("admin_tls") else None)
        try:
            connection.request(method, path, headers=headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def json(self, path):
        status, body = self.http(path)
        assert status == 200, body
        return json.loads(body)

    def stats(self):
        return self.json("/stats")

    def pool(self, name="default"):
        return self.stats()["pools"][name]

    def backends(self, pool="default"):
        return self.pool(pool)["backends"]

    def locate(self, key):
        return json.loads(self.http(f"/locate?key={key}")[1])

    def wait_for(self, name, state, pool="default"):
        wait_until(lambda: self.backends(pool)[name]["state"] == state, f"{name} to be {state}")

    def wait_until_probed(self):
        """A proxy serves at once, and knows what its servers are only a moment later."""
        wait_until(lambda: all(each["answers"] or each["last_error"] for each in self.backends().values()), "probes")
        return self

    def keys_of(self, name, count, prefix="key"):
        """Keys that a backend owns while all are up."""
        candidates = "".join(f"{prefix}:{i}\n" for i in range(2 * (count + 20) * len(self.config["backends"])))
        located = subprocess.run([self.binary, "locate", "-c", self.file], input=candidates, text=True,
                                 capture_output=True, check=True).stdout
        keys = [row[0] for row in map(str.split, located.splitlines()) if row[1] == name][:count]
        assert len(keys) == count
        return keys
