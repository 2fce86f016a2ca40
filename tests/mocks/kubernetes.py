"""An API server with just what the agent uses. It serves each kind of object from the folder of
that name, such as pods/, and notes the events that are posted and the patches. Its argument is the
folder of its certificate.

A file refuse-VERB (list, watch or create) holds a status with which to refuse one such request.
Each answer about pods and events is appended to the file `answered`, as VERB:STATUS, and each
version that a list asks for to `versions`."""

import contextlib
import http.server
import json
import pathlib
import ssl
import sys
import threading
import time
import urllib.parse

from notes import note


def read_objects(kind):
    return {path.name: json.loads(path.read_text()) for path in pathlib.Path(kind).glob("[!.]*")}


class Handler(http.server.BaseHTTPRequestHandler):
    listed: list[dict] = []
    lock = threading.Lock()
    busy_until = 0.0

    def finish(self):
        super().finish()
        # A newer curl takes an answer that ends without TLS's closing alert for a cut one.
        with contextlib.suppress(OSError):
            self.connection.unwrap()

    def status_for(self, verb):
        if self.headers["Authorization"] != "Bearer test-token":
            return 401
        if time.monotonic() < Handler.busy_until:
            return 429
        refusal = pathlib.Path(f"refuse-{verb}")
        if not refusal.exists():
            return 200
        status = int(refusal.read_text())
        refusal.unlink()
        if status == 429:
            Handler.busy_until = time.monotonic() + 1
        return status

    def begin(self, verb):
        status = self.status_for(verb)
        with open("answered", "a", encoding="utf-8") as log:
            log.write(f"{verb}:{status} ")
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        if status != 200:
            self.say({"kind": "Status", "code": status, "message": "the mock refuses"})
        return status == 200

    def say(self, value):
        self.wfile.write(json.dumps(value).encode() + b"\n")

    def watch(self, kind, known):
        while True:
            now = read_objects(kind)
            for name in known.keys() | now.keys():
                if known.get(name) != now.get(name):
                    change = "MODIFIED" if name in now else "DELETED"
                    self.say({"type": change, "object": now.get(name) or known[name]})
            known = now
            time.sleep(0.02)

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        kind = url.path.rpartition("/")[2]
        query = dict(urllib.parse.parse_qsl(url.query))
        if kind != "pods":
            self.send_response(200)
            self.end_headers()
        elif not self.begin("watch" if "watch" in query else "list"):
            return
        if "watch" in query:
            self.watch(kind, self.listed[int(query["resourceVersion"]) - 1])
        with open("versions", "a", encoding="utf-8") as log:
            log.write(f"{query.get('resourceVersion')} ")
        objects = read_objects(kind)
        with self.lock:
            self.listed.append(objects)
            version = len(self.listed)
        self.say({"metadata": {"resourceVersion": str(version)}, "items": list(objects.values())})

    def do_PATCH(self):
        patch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note("patch", path=self.path, **patch)
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.begin("create"):
            note("event", **event)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 6443), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{sys.argv[1]}/host.crt", f"{sys.argv[1]}/host.key")
server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
print("ready", flush=True)
server.serve_forever()
