#!/usr/bin/python3
"""Both ends of the model benchmarks: model_peer.py serve|small|large HOST.

A client asks for 31 turns on one TLS connection. In the file `measured` it leaves the median of
the milliseconds from the start of a request to the first byte of its streamed reply.
"""

import http.client
import http.server
import json
import socket
import ssl
import statistics
import sys
import time
from pathlib import Path

PORT = 7443
EVENTS = [
    {"type": "message_start", "message": {"model": "peer", "usage": {"input_tokens": 1}}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
    {"type": "message_stop"}]


class Model(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
        for piece in [*(f"data: {json.dumps(event)}\n\n".encode() for event in EVENTS), b""]:
            self.wfile.write(head + b"%x\r\n%s\r\n" % (len(piece), piece))
            head = b""
            # A real model pauses between its events.
            time.sleep(0.002)


def serve(host: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("../peer.crt", "../peer.key")
    server = http.server.ThreadingHTTPServer((host, PORT), Model)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()


def conversation(size: int) -> bytes:
    """Calls, each with 5 KB of source code as its result."""
    source = '  if (name == "caf\u00e9") return count + 1;\n' * 110
    messages: list[object] = [{"role": "user", "content": "go"}]
    for number in range(size // 5000):
        call = {"type": "tool_use", "id": f"call{number}", "name": "Read", "input": {"path": "a"}}
        result = {"type": "tool_result", "tool_use_id": f"call{number}", "content": source}
        messages += [{"role": "assistant", "content": [call]},
                     {"role": "user", "content": [result]}]
    request = {"model": "peer", "stream": True, "messages": messages}
    return json.dumps(request, ensure_ascii=False).encode()


def ask(host: str, body: bytes) -> None:
    connection = http.client.HTTPConnection("peer.test", PORT)
    connection.sock = ssl.create_default_context().wrap_socket(
        socket.create_connection((host, PORT)), server_hostname="peer.test")
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    taken = []
    for _ in range(31):
        start = time.perf_counter()
        connection.request("POST", "/v1/messages", body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        reply.read(1)
        taken.append(time.perf_counter() - start)
        if b"message_stop" not in reply.read():
            sys.exit(f"the reply has status {reply.status}, and no end")
        time.sleep(0.01)
    Path("measured").write_text(str(1000 * statistics.median(taken)), encoding="ascii")


if sys.argv[1] == "serve":
    serve(sys.argv[2])
else:
    ask(sys.argv[2], conversation({"small": 0, "large": 5_000_000}[sys.argv[1]]))
