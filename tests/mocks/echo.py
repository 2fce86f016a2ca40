"""Replies that give back the last credentials that any connection sent, each in another way."""

import gzip
import zlib

LAST = [b""]


def chunks(pieces, trailer=b""):
    framed = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    return framed + b"0\r\n" + trailer + b"\r\n"


def sized(body, fields=b"", status=b"200 OK"):
    return b"HTTP/1.1 %s\r\n%sContent-Length: %d\r\n\r\n%s" % (status, fields, len(body), body)


def part(body, wanted):
    first, last = wanted.removeprefix("bytes=").split("-")
    start = int(first) if first else max(0, len(body) - int(last))
    piece = body[start:int(last) + 1 if first and last else None]
    place = b"Content-Range: bytes %d-%d/%d\r\n" % (start, start + len(piece) - 1, len(body))
    return sized(piece, place, b"206 Partial Content")


def reply(way, headers):
    """Returns the whole reply, head and all."""
    LAST[0] = (headers["X-Key"] or headers["Authorization"] or "").encode() or LAST[0]
    body = b"key: %s\n" % LAST[0]
    single = [bytes([byte]) for byte in body]
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    if way == "range":
        return part(b"." * 100 + body + b"." * 100, headers["Range"])
    return {
        "plain": sized(body),
        "chunks": chunked + chunks(single),
        "header": sized(b"", b"X-Echo: %s\r\n" % LAST[0]),
        "trailer": chunked + chunks([b"x"], b"X-Echo: %s\r\n" % LAST[0]),
        "close": b"HTTP/1.0 200 OK\r\n\r\n" + body,
        "gzip": sized(gzip.compress(body), b"Content-Encoding: gzip\r\n"),
        "deflate": sized(zlib.compress(body), b"Content-Encoding: deflate\r\n"),
        "zstd": sized(body, b"Content-Encoding: zstd\r\n"),
        "transfer": chunked.replace(b"chunked", b"gzip, chunked") + chunks([gzip.compress(body)]),
        "part": part(body, "bytes=0-12"),
        "malformed": b"HTTP/1.1 200 OK\n\n" + body,
        "extra": sized(b"") + body,
        "socket": b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n\x01\x00"
                  + b"".join(b"\x00\x01" + byte for byte in single) + b"\x80\x00",
    }[way]
