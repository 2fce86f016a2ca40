"""Network calls that no ordinary tool makes. Prints what came of each, or the error's name."""

import errno
import os
import socket
import ssl
import sys
import time
import urllib.request


def read_all(connection):
    while data := connection.recv(65536):
        sys.stdout.buffer.write(data)


def connect(host, port, timeout="30"):
    with socket.create_connection((host, int(port)), float(timeout)) as connection:
        print("connected", *connection.getpeername()[:2])


def send(host, port, *pieces):
    """Each piece, with its backslash escapes, goes in a packet of its own."""
    with socket.create_connection((host, int(port)), 30) as connection:
        for piece in pieces:
            connection.sendall(piece.encode().decode("unicode_escape").encode("latin-1"))
            time.sleep(0.05)
        connection.shutdown(socket.SHUT_WR)
        read_all(connection)


def datagram(host, port):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, int(port)))
    print("sent")


def strict_tls(host):
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context.wrap_socket(socket.create_connection((host, 443), 30), server_hostname=host)


def issuer(host):
    print(strict_tls(host).getpeercert()["issuer"][0][0][1])


def websocket(host):
    connection = strict_tls(host)
    connection.sendall(f"GET /socket HTTP/1.1\r\nHost: {host}\r\n"
                       "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n".encode())
    print(connection.recv(4096).split()[1].decode())
    for frame in b"\x81\x02hi", b"\x82\x04\r\n\r\n":
        connection.sendall(frame)
        print(connection.recv(4096) == frame)


def upgrade(host, path):
    """Prints all that the host sends after an offer of a WebSocket."""
    connection = strict_tls(host)
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}\r\nUpgrade: websocket\r\n"
                       "Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n".encode())
    read_all(connection)


def stream(url):
    with urllib.request.urlopen(url + "/stream") as reply:
        print(reply.readline().decode(), end="")
        urllib.request.urlopen(url + "/release").close()
        print(reply.read().decode(), end="")


def across(host, port, command):
    """Talks on one connection before and after a shell command."""
    with socket.create_connection((host, int(port)), 30) as connection:
        connection.sendall(b"before")
        print(connection.recv(100).decode(), flush=True)
        os.system(command)
        connection.sendall(b"after")
        print(connection.recv(100).decode())


def serve(address, port, command="true"):
    """Answers each connection with a line, after running a shell command."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.create_server((address, int(port)), family=family) as server:
        print("listening", flush=True)
        while True:
            with server.accept()[0] as connection:
                connection.recv(4096)
                os.system(command)
                connection.sendall(b"HTTP/1.0 200 OK\r\n\r\nfrom inside\n")


try:
    globals()[sys.argv[1]](*sys.argv[2:])
except socket.gaierror:
    print("unresolved")
except OSError as error:
    print(errno.errorcode[error.errno] if error.errno else "timeout")
