"""A server that speaks only HTTP/2. /grpc echoes each piece at once, and ends with trailers."""

import hashlib
import json
import socketserver

import h2.config  # type: ignore
import h2.connection  # type: ignore
import h2.events  # type: ignore
import model
from notes import note


class Handler(socketserver.BaseRequestHandler):
    def answer(self, stream, headers, body):
        path = headers[":path"]
        kind, status = "text/plain", "404" if path == "/absent" else "200"
        if path.startswith("/v1"):
            kind, pieces = model.reply(path, body)
            body = b"".join(pieces)
        elif path == "/sha256":
            body = hashlib.sha256(body).hexdigest().encode() + b"  -\n"
        elif path != "/mirror":
            body = json.dumps(headers).encode() if path == "/headers" else b"hello\n"
        self.peer.send_headers(stream, [(":status", status), ("content-type", kind)])
        self.unsent[stream] = memoryview(body)

    def take(self, event):
        stream = getattr(event, "stream_id", 0)
        if isinstance(event, h2.events.RequestReceived):
            self.requests[stream] = dict(event.headers), bytearray()
            note("http2", headers=dict(event.headers), peer=self.client_address[1])
        if stream not in self.requests:
            return
        headers, body = self.requests[stream]
        echoes = headers[":path"] == "/grpc"
        if isinstance(event, h2.events.RequestReceived) and echoes:
            self.peer.send_headers(stream, [(":status", "200"),
                                            ("content-type", "application/grpc")])
        elif isinstance(event, h2.events.DataReceived):
            self.peer.acknowledge_received_data(event.flow_controlled_length, stream)
            body += event.data
            if echoes:
                self.peer.send_data(stream, event.data)
        elif isinstance(event, h2.events.StreamEnded) and echoes:
            self.peer.send_headers(stream, [("grpc-status", "0")], end_stream=True)
        elif isinstance(event, h2.events.StreamEnded):
            self.answer(stream, headers, bytes(body))
        elif isinstance(event, h2.events.StreamReset):
            self.unsent.pop(stream, None)

    def flush(self):
        for stream, rest in list(self.unsent.items()):
            while size := min(len(rest), self.peer.local_flow_control_window(stream), 16384):
                self.peer.send_data(stream, bytes(rest[:size]))
                rest = self.unsent[stream] = rest[size:]
            if not rest:
                self.peer.end_stream(stream)
                del self.unsent[stream]
        self.request.sendall(self.peer.data_to_send())

    def handle(self):
        self.request.do_handshake()
        self.peer = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.requests, self.unsent = {}, {}
        self.peer.initiate_connection()
        self.flush()
        while data := self.request.recv(65536):
            for event in self.peer.receive_data(data):
                self.take(event)
            self.flush()
