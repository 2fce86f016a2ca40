"""A server's side of a WebSocket."""

import base64
import hashlib
import struct
from collections.abc import Iterator
from io import BufferedIOBase


def acceptance(key: str) -> bytes:
    digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
    return (b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n")


def messages(source: BufferedIOBase) -> Iterator[bytes]:
    message = b""
    while (head := source.read(2)) and head[0] & 15 != 8:
        size = head[1] & 127
        if size > 125:
            size = int.from_bytes(source.read(2 if size == 126 else 8), "big")
        mask = source.read(4)
        payload = bytes(byte ^ mask[at % 4] for at, byte in enumerate(source.read(size)))
        if not head[0] & 8:
            message += payload
            if head[0] & 128:
                yield message
                message = b""


def frame(text: bytes) -> bytes:
    size = len(text)
    return (bytes([129, size]) if size < 126 else struct.pack("!BBH", 129, 126, size)) + text
