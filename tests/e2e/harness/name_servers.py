"""dnsmasq, and a scripted name server for the faults that dnsmasq will not commit."""

import json
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

from harness.servers import Process, accepts, free_port
from harness.wire import wait_until

TTL = 3600  # which must not keep the proxy from seeing a change


class NameServer:
    def settings(self, refresh="30ms"):
        return {"servers": f"127.0.0.1:{self.port}", "refresh": refresh}


class Dnsmasq(Process, NameServer):
    def __init__(self, folder):
        self.port = free_port()
        self.hosts, self.log = folder / "hosts", folder / "dnsmasq.log"
        self.hosts.touch()
        self.start()

    def start(self, *options):
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                ["/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
                 "--local=/#/", "--log-queries", "--bind-interfaces", "--listen-address=127.0.0.1",
                 f"--port={self.port}", f"--addn-hosts={self.hosts}", *options], stderr=log)
        wait_until(lambda: accepts(self.port) and self.count(str(self.hosts)), "dnsmasq to start")

    def count(self, text):
        return self.log.read_text().count(text)

    def point(self, **names):
        """Each NAME.test gets an address, or a list of them."""
        lists = {name: [hosts] if isinstance(hosts, str) else hosts for name, hosts in names.items()}
        self.hosts.write_text("".join(f"{host} {name}.test\n" for name, hosts in lists.items() for host in hosts))
        reads = self.count(f"read {self.hosts}")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.count(f"read {self.hosts}") > reads)

    def offer(self, service, targets):
        """SRV records, for pairs of a host and a port. dnsmasq takes them only as it starts."""
        self.kill()
        self.start(*(f"--srv-host={service},{host},{port}" for host, port in targets))

    def wait_for_questions(self, name, count, kind="A"):
        goal = self.count(f"query[{kind}] {name} ") + count
        wait_until(lambda: self.count(f"query[{kind}] {name} ") >= goal, "some lookups")

    close = Process.kill


class ScriptedDns(NameServer):
    """`zone` maps "NAME A" and "NAME AAAA" to addresses, or to "fail", "drop" or "truncate". It has no TCP."""

    def __init__(self, zone, port=None):
        self.zone, self.port, self.questions = zone, port or free_port(), Counter()
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", self.port))
        self.thread = threading.Thread(target=self._serve, daemon=True)
        self.thread.start()

    def wait_for_questions(self, question, count):
        goal = self.questions[question] + count
        wait_until(lambda: self.questions[question] >= goal, "some lookups")

    def close(self):
        """The port stays bound for as long as a thread waits on it."""
        with suppress(OSError):  # it says "not connected", but wakes the thread
            self.socket.shutdown(socket.SHUT_RD)
        self.thread.join()
        self.socket.close()

    def _serve(self):
        with suppress(OSError):
            for message, asker in iter(lambda: self.socket.recvfrom(512), (b"", None)):
                if answer := self._answer(message):
                    self.socket.sendto(answer, asker)

    def _answer(self, message):
        labels, at = [], 12
        while size := message[at]:
            labels.append(message[at + 1:at + 1 + size].decode())
            at += 1 + size
        kind, family = ("A", socket.AF_INET) if message[at + 2] == 1 else ("AAAA", socket.AF_INET6)
        name = ".".join(labels)
        self.questions[f"{name} {kind}"] += 1
        entry = self.zone.get(f"{name} {kind}", [])
        if entry == "drop":
            return None
        exists = any(isinstance(self.zone.get(f"{name} {each}"), list) for each in ("A", "AAAA"))
        flags = {"fail": 2, "truncate": 0x200}[entry] if isinstance(entry, str) else 0 if exists else 3
        packed = [] if isinstance(entry, str) else [socket.inet_pton(family, address) for address in entry]
        records = [b"\xc0\x0c" + message[at + 1:at + 5] + struct.pack("!IH", TTL, len(each)) + each for each in packed]
        header = message[:2] + struct.pack("!5H", 0x8180 | flags, 1, len(records), 0, 0)
        return header + message[12:at + 5] + b"".join(records)


if __name__ == "__main__":  # FOLDER ZONE COMMAND..., in new namespaces for mounts and for the network
    for name in ("resolv.conf", "hosts"):
        subprocess.run(["mount", "--bind", f"{sys.argv[1]}/{name}", f"/etc/{name}"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    dns = ScriptedDns(json.loads(sys.argv[2]), 53)
    command = subprocess.Popen(sys.argv[3:])
    signal.signal(signal.SIGTERM, lambda *_: command.terminate())
    sys.exit(command.wait())
