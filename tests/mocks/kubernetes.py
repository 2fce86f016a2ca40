"""An API server with just what the agent uses. It serves the pods in the current folder's pods/,
and notes the events that are posted. Its argument is the folder of its certificate."""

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

    def begin(self):
        allowed = self.headers["Authorization"] == "Bearer test-token"
        self.send_response(200 if allowed else 401)
        self.end_headers()
        return allowed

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
        if not self.begin():
            return
        if "watch=true" in self.path:
            self.watch(self.listed[int(self.path.rpartition("resourceVersion=")[2])])
        self.listed.append(read_pods())
        self.say({"metadata": {"resourceVersion": str(len(self.listed) - 1)},
                  "items": list(self.listed[-1].values())})

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.begin():
            note("event", **event)


server = http.server.ThreadingHTTPServer(("127.0.0.1", 6443), Handler)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(f"{sys.argv[1]}/host.crt", f"{sys.argv[1]}/host.key")
server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
print("ready", flush=True)
server.serve_forever()
