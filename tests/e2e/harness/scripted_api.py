"""As much of the API of Kubernetes as a fleet uses, with faults on demand."""

import itertools
import json
import queue
import ssl
import threading
import time
from collections import namedtuple
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.servers import free_port

Request = namedtuple("Request", "verb token time")  # a verb is such as "patch leases"


def failure(code, message):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": code}


class ScriptedApi:
    def __init__(self, lab):
        self.port, self.token_file = free_port(), lab.file("token", "first")
        self.address, self.ca = f"127.0.0.1:{self.port}", lab.authority.file
        self.objects = {"configmaps": {}, "leases": {}}
        self.versions, self.lock = itertools.count(1), threading.Lock()
        self.requests, self.watches = [], []
        self.refuses = lambda request: None  # or gives a status, a body and headers
        self.clock_lead = 0
        self.drops_idle_connections = False
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(lab.authority.local["cert"], lab.authority.local["key"])
        self.server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True, do_handshake_on_connect=False)
        self.server.api = self
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()

    def new_namespace(self):
        return {"server": f"https://{self.address}", "namespace": "cache", "ca": self.ca, "token_file": self.token_file}

    def count(self, verb):
        return sum(request.verb == verb for request in self.requests)

    def silence_watches(self):
        """They stay open. It gives the queues of their events."""
        with self.lock:
            watches, self.watches = self.watches, []
        return watches

    def end_watches(self, *last_events):
        for watch in self.silence_watches():
            for event in [*last_events, None]:
                watch.put(event)

    def close(self):
        self.end_watches()
        self.server.shutdown()
        self.server.server_close()

    def watch(self):
        events = queue.Queue()
        with self.lock:
            self.watches.append(events)
            for each in self.objects["configmaps"].values():
                events.put({"type": "ADDED", "object": each})
        return events

    def answer(self, verb, kind, name, body):
        objects = self.objects[kind]
        if verb == "list":
            return 200, {"items": list(objects.values())}
        if verb in ("get", "update", "delete") and name not in objects:
            return 404, failure(404, f'{kind} "{name}" not found')
        if verb in ("get", "delete"):
            return 200, objects[name] if verb == "get" else objects.pop(name)
        metadata = body["metadata"]
        present = objects.get(metadata["name"], {"metadata": {}})["metadata"].get("resourceVersion")
        if verb != "patch" and present != metadata.get("resourceVersion"):
            return 409, failure(409, "the object has been modified")
        metadata["resourceVersion"] = f"v{next(self.versions)}"  # clients must not take it for a number
        objects[metadata["name"]] = body
        for watch in self.watches if kind == "configmaps" else []:
            watch.put({"type": "MODIFIED", "object": body})
        return 200 if present else 201, body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass

    def date_time_string(self, *_):
        return super().date_time_string(time.time() + self.server.api.clock_lead)

    def serve(self):
        api, (path, _, query) = self.server.api, self.path.partition("?")
        kind, _, name = path.partition("/namespaces/cache/")[2].partition("/")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        reading = "get" if name else "watch" if "watch=1" in query else "list"
        verb = {"GET": reading, "POST": "create", "PUT": "update"}.get(self.command, self.command.lower())
        request = Request(f"{verb} {kind}", self.headers["Authorization"].removeprefix("Bearer "), time.monotonic())
        api.requests.append(request)
        if refusal := api.refuses(request):
            return self.reply(*refusal)
        if verb == "watch":
            return self.stream(api.watch())
        with api.lock:
            answer = api.answer(verb, kind, name, body)
        self.reply(*answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def reply(self, status, body, headers=()):
        data = (body if isinstance(body, str) else json.dumps(body) + "\n").encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
        self.close_connection |= self.server.api.drops_idle_connections

    def stream(self, events):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in iter(events.get, None):
            line = json.dumps(event).encode() + b"\n"
            self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
        self.wfile.write(b"0\r\n\r\n")
