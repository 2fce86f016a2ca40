"""A syslog socket, and a webhook that fails twice. Each appends what it gets to a file."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

statuses = [500, 503]


def append(name, line):
    with open(name, "ab") as file:
        file.write(line + b"\n")


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not statuses:
            append("posted", body)
        self.send_response(statuses.pop() if statuses else 204)
        self.end_headers()


syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
syslog.bind("log")
threading.Thread(target=HTTPServer(("127.0.0.1", 8099), Webhook).serve_forever).start()
print("ready", flush=True)
while True:
    append("logged", syslog.recv(1 << 20))
