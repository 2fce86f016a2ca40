"""The outside world of the network tests. Run it in a network namespace that has these addresses
and no route out, in a folder with host.crt and host.key."""

import select
import signal
import socket
import socketserver
import ssl
import struct
import threading

import http2
import web
from notes import note

PUBLIC = "203.0.113.10"
PUBLIC6 = "2001:db8::10"
DEAD6 = "2001:db8::dead"
PRIVATE = "10.9.0.1"
NAMES = {
    "v6.test": [PUBLIC6],
    "dual.test": [DEAD6, PUBLIC],
    "private.test": [PRIVATE],
    "loop.test": ["127.0.0.1"],
    "mixed.test": [PRIVATE, PUBLIC],
    "unrouted.test": ["198.51.100.1"],
    "absent.test": [],
    "db.work.svc.cluster.test": [PRIVATE],
}
A, TXT, AAAA, SRV = 1, 16, 28, 33
RECORDS = {
    # The target points back into the question, past its two service labels.
    ("_mongodb._tcp.ok.test", SRV): [struct.pack("!3H", 0, 0, 27017) + b"\x02n1\xc0\x1a"],
    ("ok.test", TXT): [b"\x05set=a"],
    ("long.test", TXT): [b"\xc8" + letter * 200 for letter in (b"a", b"b", b"c")],
}


def answer(query):
    labels, end = [], 12
    while query[end]:
        labels.append(query[end + 1:end + 1 + query[end]].decode())
        end += query[end] + 1
    name, kind = ".".join(labels).lower(), query[end + 2]
    note("dns", name=name)
    if name == "mute6.test" and kind == AAAA:
        return b""
    addresses = NAMES.get(name, [PUBLIC])
    family = socket.AF_INET6 if kind == AAAA else socket.AF_INET
    answers = [socket.inet_pton(family, ip) for ip in addresses
               if (":" in ip) == (kind == AAAA)]
    if kind not in (A, AAAA):
        answers = RECORDS.get((name, kind), [])
    flags = 0x8180 if addresses else 0x8183
    reply = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0) + query[12:end + 5]
    for record in answers:
        reply += struct.pack("!3HIH", 0xC00C, kind, 1, 60, len(record)) + record
    return reply


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        if reply := answer(query):
            server.sendto(reply, self.client_address)


class StreamResolver(socketserver.StreamRequestHandler):
    def handle(self):
        while size := self.rfile.read(2):
            reply = answer(self.rfile.read(int.from_bytes(size, "big")))
            self.wfile.write(len(reply).to_bytes(2, "big") + reply)


class Datagrams(socketserver.BaseRequestHandler):
    def handle(self):
        note("udp")


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        note("connection")
        while data := self.request.recv(65536):
            note("tcp", data=data.decode("latin-1"))
            self.request.sendall(data)


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"220 ready\n")


class Resetter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(1)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        head = self.request.recv(65536)
        method, target = head.decode().split()[:2]
        note("proxy", head=head.decode())
        if "no.test" in target:
            self.request.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        tunnels = method == "CONNECT"
        port = int(target.split(":")[1]) if tunnels else 80
        with socket.create_connection((PUBLIC, port)) as host:
            if tunnels:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                host.sendall(head)
            while data := (source := select.select([host, self.request], [], [])[0][0]).recv(65536):
                (self.request if source is host else host).sendall(data)


def serve(address, port, handler, base=socketserver.ThreadingTCPServer, tls=None):
    class Server(base):
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        request_queue_size = 1024
        daemon_threads = True

    server = Server((address, port), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def deaf(address, port):
    """A port whose queue is full, so that it answers no SYN."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.create_server((address, port), family=family, backlog=0), \
        socket.create_connection((address, port))


def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("host.crt", "host.key")
    # OpenSSL's own default, which older Pythons change.
    tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    only_http2 = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    only_http2.load_cert_chain("host.crt", "host.key")
    only_http2.set_alpn_protocols(["h2"])
    serve(PUBLIC, 8443, http2.Handler, tls=only_http2)
    serve("127.0.0.1", 53, Resolver, socketserver.UDPServer)
    serve("127.0.0.1", 53, StreamResolver)
    serve("127.0.0.1", 3128, Proxy)
    serve(PUBLIC, 7000, Datagrams, socketserver.UDPServer)
    serve(PUBLIC, 7001, Greeter)
    serve(PUBLIC, 7002, Resetter)
    for address in PUBLIC, PUBLIC6, PRIVATE, "127.0.0.1":
        serve(address, 80, web.Handler)
        serve(address, 8080, web.Handler)
        serve(address, 443, web.Handler, tls=tls)
        serve(address, 7000, Echo)
    held = deaf(PUBLIC, 7003), deaf(DEAD6, 80)
    print(f"ready, with {len(held)} deaf ports", flush=True)
    signal.pause()


main()
