"""Another release of memcached, played by translating to and from the real one."""

import re
import socket
import threading
from contextlib import suppress

from harness.servers import free_port

TOO_OLD = "SERVER_ERROR backend's memcached is too old for this command"
STORES = (b"set", b"add", b"replace", b"append", b"prepend", b"cas")
META = (b"mg", b"ms", b"md", b"ma")


class Dialect:
    """It goes wrong where that release does, and keeps in `misread` each command that made it.

    It answers `refusal` to a line that begins with any words in `lacks`, and reads what follows as the next command.
    """

    def __init__(self, server, version, lacks=(), refusal=b"ERROR\r\n"):
        self.server, self.version, self.refusal = server, version, refusal
        self.lacks = [words.encode().split() for words in lacks]
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.misread = []
        self.sockets = []
        self.listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def connect(self):
        """To the real server."""
        return self.server.connect()

    def close(self):
        for each in [self.listener, *self.sockets]:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                self.sockets.append(self.listener.accept()[0])
                threading.Thread(target=self._serve, args=[self.sockets[-1]], daemon=True).start()

    def _serve(self, near):
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), near, near.makefile("rb") as requests, self.server.connect() as far:
            for line in requests:
                # Whether the real one closes depends on how the line arrives.
                if self.version < (1, 6, 14) and len(line) > 1024 and not line.startswith((b"get ", b"gets ")):
                    return self.misread.append(line)
                near.sendall(self._answer(line, requests, far))

    def _answer(self, line, requests, far):
        verb, *words = line.split() or [b""]
        if verb == b"trial" or any([verb, *words][:len(lacked)] == lacked for lacked in self.lacks):
            if verb in (*STORES, b"ms") and words[0] != b"ketamux:trial":
                self.misread.append(line)
            return self.refusal
        if (self.version < (1, 6, 0) and verb in (*META, b"me")) or (self.version < (1, 5, 3) and b"gat" in verb):
            self.misread.append(line)
            return b"ERROR\r\n"
        flags = words[2 if verb == b"ms" else 1:] if verb in (*META, b"me") else []
        token = next((flag for flag in flags if flag.startswith(b"C")), None)
        if self.version < (1, 6, 10) and (verb == b"ms" or b"b" in flags):
            self.misread.append(line)  # the value of an `ms` stays, to be read as commands
            return b"EN\r\n" if verb == b"me" else b"CLIENT_ERROR invalid flag\r\n"
        if self.version < (1, 6, 15) and verb == b"mg" and not flags:
            self.misread.append(line)
            return b"CLIENT_ERROR bad command line format\r\n"
        if self.version < (1, 6, 13) and verb == b"md" and token:
            self.misread.append(line)
            line = line.replace(b" " + token, b" C0")
        if self.version >= (1, 6, 40) and verb == b"mg" and token:
            is_unchanged = far.ask(b"mg %s c" % words[0]).split()[1:2] == [b"c" + token[1:]]
            kept = [flag for flag in flags if flag != token and not (is_unchanged and flag == b"v")]
            line = b" ".join([verb, words[0], *(kept or [b"u"])]) + b"\r\n"
        if verb in (*STORES, b"ms"):
            line += requests.read(int(words[1 if verb == b"ms" else 3]) + 2)
        far.send(line)
        return self._reply(verb, far)

    def _reply(self, verb, far):
        reply = b""
        while (line := far.line()).startswith((b"VALUE ", b"STAT ")):
            reply += self._renumbered(line) if line.startswith(b"STAT ") else line + far.read(int(line.split()[3]) + 2)
        if line.startswith(b"VA "):
            return line + far.read(int(line.split()[1]) + 2)
        return reply + (self._reworded(verb, line) if verb in META else self._renumbered(line))

    def _renumbered(self, line):
        return re.sub(rb"^(VERSION|STAT version) \S+", rb"\1 %d.%d.%d" % self.version, line)

    def _reworded(self, verb, line):
        code, rest = line[:2], line[2:]
        if code in (b"HD", b"OK"):
            code = b"OK" if self.version < (1, 6, 10) else b"HD"
        if self.version < (1, 6, 15) and code == b"EN":
            rest = b"\r\n"
        if self.version < (1, 6, 15) and verb == b"md" and code in (b"HD", b"OK", b"NF", b"EX"):
            rest = b" " + b"".join(b" " + flag for flag in rest.split()) + b"\r\n"
        return code + rest
