"""Run in namespaces of its own: serves twemproxy's listeners with both programs, and prints where each answers."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from harness.wire import wait_until

FIRST_PORT = 22121
PROBED = ["127.0.0.1", "127.0.0.2", "::1"]


def answers(host, port):
    try:
        socket.create_connection((host, port), 5).close()
        return True
    except OSError:
        return False


def served_by(command, hosts):
    def served():
        return {host: [each for each in PROBED if answers(each, port)] for port, host in enumerate(hosts, FIRST_PORT)}

    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: answers("127.0.0.1", FIRST_PORT + len(hosts)) and all(served().values()), "listeners")
            return served()
        finally:
            process.kill()


def main(binary, folder, hosts, *options):
    hosts = json.loads(hosts)
    old, new, names = (Path(folder) / name for name in ["old.yml", "new.yml", "hosts"])
    names.write_text("127.0.0.1 localhost\n::1 localhost\n")
    subprocess.run(["mount", "--bind", names, "/etc/hosts"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if "--no-ipv6" in options:
        subprocess.run(["ip", "address", "del", "::1/128", "dev", "lo"], check=True)
    # Pools are bound in order, so the last tells when all are.
    old.write_text("".join(f"p{port}:\n  listen: '{host}:{port}'\n  servers:\n   - 127.0.0.1:1:1\n"
                           for port, host in enumerate([*hosts, "127.0.0.1"], FIRST_PORT)))
    new.write_bytes(subprocess.run([binary, "import", old], check=True, stdout=subprocess.PIPE).stdout)
    theirs = served_by(["nutcracker", "-c", old, "-a", "127.0.0.1", "-s", "22000"], hosts)
    print(json.dumps([theirs, served_by([binary, "-c", new], hosts)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
