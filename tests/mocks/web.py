"""A web server with one route for each thing that a gateway could get wrong."""

import hashlib
import http.server
import json
import os
import ssl
import subprocess
import threading
import zlib

import echo
import mcp
import model
import websocket
from notes import note

RELEASED = threading.Event()


class Handler(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, *args):
        super().__init__(*args, directory="site")

    def log_message(self, *args):
        pass

    def setup(self):
        if isinstance(self.request, ssl.SSLSocket):
            self.request.do_handshake()
        super().setup()

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def reply(self, body, headers=(), status=200):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", str(len(body)))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self):
        """Sends its second event only once the client shows that it has the first."""
        RELEASED.clear()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
        if RELEASED.wait(60):
            self.wfile.write(b"7\r\nsecond\n\r\n0\r\n\r\n")

    def websocket(self):
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\n"
                         b"Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
        self.close_connection = True
        while frames := self.connection.recv(4096):
            self.wfile.write(frames)

    def model_turn(self, body):
        kind, pieces = model.reply(self.path, body)
        plan, packer = model.plan(), zlib.compressobj(wbits=31)
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        if plan.get("gzip"):
            self.send_header("Content-Encoding", "gzip")
            pieces = [packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces]
            pieces.append(packer.flush())
        self.end_headers()
        RELEASED.clear()
        for number, piece in enumerate([*pieces, b""]):
            if number == plan.get("pause_after"):
                RELEASED.wait(60)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def model_socket(self):
        if not model.plan().get("socket"):
            self.send_error(426)
            return
        self.wfile.write(websocket.acceptance(self.headers["Sec-WebSocket-Key"]))
        self.close_connection = True
        conversation = model.Socket()
        for message in websocket.messages(self.rfile):
            for event in conversation.answer(message):
                self.wfile.write(websocket.frame(event))

    def git(self, body):
        path, _, query = self.path.removeprefix("/git").partition("?")
        variables = {"GIT_PROJECT_ROOT": "git", "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
                     "PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command,
                     "CONTENT_TYPE": self.headers["Content-Type"] or ""}
        output = subprocess.check_output(["git", "http-backend"], input=body,
                                         env=os.environ | variables)
        head, _, content = output.partition(b"\r\n\r\n")
        self.reply(content, [line.split(": ") for line in head.decode().split("\r\n")])

    def serve(self):
        body = self.read_body()
        note("http", method=self.command, path=self.path, peer=self.client_address[1],
             headers={name.lower(): value for name, value in self.headers.items()}, size=len(body))
        if self.path == "/stream":
            self.stream()
        elif self.path == "/release":
            RELEASED.set()
            self.reply(b"")
        elif self.path == "/socket":
            self.websocket()
        elif self.path.startswith("/echo/"):
            # Over TLS each byte is then a record, and so a read, of its own.
            for byte in echo.reply(self.path.removeprefix("/echo/"), self.headers):
                self.wfile.write(bytes([byte]))
            self.close_connection = True
            if self.path == "/echo/close" and isinstance(self.connection, ssl.SSLSocket):
                self.connection.unwrap()
        elif self.path == "/headers":
            self.reply(json.dumps(dict(self.headers)).encode())
        elif self.path == "/sha256":
            self.reply(hashlib.sha256(body).hexdigest().encode() + b"  -\n")
        elif self.path == "/mirror":
            self.reply(body)
        elif self.path == "/v1/responses" and self.command == "GET":
            self.model_socket()
        elif self.command == "POST" and self.path.startswith(("/v1/", "/v1beta/")):
            self.model_turn(body)
        elif self.path == "/mcp":
            answer = mcp.answer(body) if body else b""
            self.reply(answer, [("Content-Type", "application/json")],
                       200 if answer else 202 if body else 405)
        elif self.path.startswith("/git/private") and not self.headers["Authorization"]:
            self.wfile.write(b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm=git\r\n"
                             b"Content-Length: 0\r\n\r\n")
        elif self.path.startswith("/git/"):
            self.git(body)
        elif os.path.exists(self.translate_path(self.path)) and self.path != "/":
            super().do_GET()
        else:
            self.reply(b"hello\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve
