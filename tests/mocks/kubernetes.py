"""An API server with just what the agent uses. It serves the pods in the current folder's pods/,
and notes the events that are posted. Its argument is the folder of its certificate.

A file refuse-VERB (list, watch or create) holds a status with which to refuse one such request.
Each answer is appended to the file `answered`, as VERB:STATUS."""

import contextlib
import http.server
import json
import pathlib
import ssl
import sys
import time

from notes import note


def read_pods():
    return {path.name: json.loads(path.read_text()) for path in pathlib.Path("pods").glob("[!.]*")}


class Handler(http.server.BaseHTTPRequestHandler):
    listed: list[dict] = []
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

    def watch(self, known):
        while True:
            now = read_pods()
            for name in known.keys() | now.keys():
                if known.get(name) != now.get(name):
                    kind = "MODIFIED" if name in now else "DELETED"
                    self.say({"type": kind, "object": now.get(name) or known[name]})
            known = now
            time.sleep(0.02)

    def do_GET(self):
        if not self.begin("watch" if "watch=true" in self.path else "list"):
            return
        if "watch=true" in self.path:
            self.watch(self.listed[int(self.path.rpartition("resourceVersion=")[2])])
        self.listed.append(read_pods())
        self.say({"metadata": {"resourceVersion": str(len(self.listed) - 1)},
                  "items": list(self.listed[-1].values())})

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
