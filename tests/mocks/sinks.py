"""Receivers for the agent's outputs, which append what they get to files. The first argument is the
address to listen on, and the second a folder with a certificate.

The webhook's /hook fails twice, /busy refuses once with Retry-After, /missing always refuses, and
/moved redirects. OTLP's bodies go to `exported`. While the file `down` exists, HTTP is answered
with the status in it, and remote syslog is closed unread."""

import contextlib
import json
import pathlib
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

statuses = [500, 503]
down = pathlib.Path("down")


def append(name, line):
    with open(name, "ab") as file:
        file.write(line + b"\n")


class Receiver(BaseHTTPRequestHandler):
    busy_until = 0.0

    def answer(self, status):
        append("answered", b"%d" % status)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()

    def export(self, request):
        append("requests", json.dumps(request).encode())
        for record in request["resourceLogs"][0]["scopeLogs"][0]["logRecords"]:
            append("exported", record["body"]["stringValue"].encode())
        self.answer(200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        append("authorized", self.headers.get("Authorization", "").encode())
        if down.exists():
            return self.answer(int(down.read_text()))
        if self.path == "/v1/logs":
            return self.export(json.loads(body))
        if self.path.endswith(("/missing", "/moved")):
            return self.answer(404 if self.path.endswith("/missing") else 302)
        if self.path.endswith("/busy"):
            Receiver.busy_until = Receiver.busy_until or time.monotonic() + 1
            return self.answer(429 if time.monotonic() < Receiver.busy_until else 204)
        if not statuses:
            append("posted", body)
        self.answer(statuses.pop() if statuses else 204)


def serve_remote_syslog(listener, folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{folder}/host.crt", f"{folder}/host.key")
    while True:
        with contextlib.suppress(OSError), tls.wrap_socket(listener.accept()[0], True) as client:
            if down.exists():
                client.recv(1)
                append("answered", b"reset")
                continue
            stream = b"".join(iter(client.recv, b""))
            while stream:
                size, stream = stream.split(b" ", 1)
                append("remote", stream[:int(size)])
                stream = stream[int(size):]
            client.unwrap()


syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
syslog.bind("log")
threading.Thread(target=HTTPServer((sys.argv[1], 8099), Receiver).serve_forever).start()
if len(sys.argv) > 2:
    threading.Thread(target=serve_remote_syslog,
                     args=(socket.create_server((sys.argv[1], 6514)), sys.argv[2])).start()
print("ready", flush=True)
while True:
    append("logged", syslog.recv(1 << 20))
