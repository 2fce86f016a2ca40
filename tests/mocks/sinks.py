"""A syslog socket and a webhook, which append what they get to files. The webhook's /hook fails
twice, /busy refuses once with Retry-After, and /missing always refuses."""

import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

statuses = [500, 503]


def append(name, line):
    with open(name, "ab") as file:
        file.write(line + b"\n")


class Webhook(BaseHTTPRequestHandler):
    busy_until = 0.0

    def answer(self, status):
        append("answered", b"%d" % status)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/missing"):
            return self.answer(404)
        if self.path.endswith("/busy"):
            Webhook.busy_until = Webhook.busy_until or time.monotonic() + 1
            return self.answer(429 if time.monotonic() < Webhook.busy_until else 204)
        if not statuses:
            append("posted", body)
        self.answer(statuses.pop() if statuses else 204)


syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
syslog.bind("log")
threading.Thread(target=HTTPServer(("127.0.0.1", 8099), Webhook).serve_forever).start()
print("ready", flush=True)
while True:
    append("logged", syslog.recv(1 << 20))
