"""Writes an OCI layout: image.py FOLDER [OUTSIDE].

With OUTSIDE, a folder of the host's, its last layer tries each way of writing there.
"""
import gzip
import hashlib
import io
import json
import platform
import sys
import tarfile
from pathlib import Path

LAYOUT = Path(sys.argv[1])
MEDIA = "application/vnd.oci.image."


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def store(kind, data):
    (LAYOUT / "blobs" / digest(data).replace(":", "/")).write_bytes(data)
    return {"mediaType": MEDIA + kind, "digest": digest(data), "size": len(data)}


def layer(entries):
    """Each entry is a name, with a file's bytes or a link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in entries:
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def main():
    (LAYOUT / "blobs/sha256").mkdir(parents=True)
    layers = [
        layer([("bin/busybox", Path("/bin/busybox").read_bytes()), ("bin/sh", "busybox"),
               ("data/gone", b""), ("data/kept", b"old\n"), ("cleared/lower", b"")]),
        layer([("data/.wh.gone", b""), ("data/kept", b"new\n"), ("cleared/upper", b""),
               ("cleared/.wh..wh..opq", b"")]),
    ]
    for outside in sys.argv[2:]:
        layers.append(layer([
            (outside + "/absolute", b""), ("../" * 20 + outside + "/climbed", b""),
            ("link", outside), ("link/through", b""), ("link/.wh.victim", b""),
            ("etc/passwd", outside + "/victim"), ("etc/hosts", outside + "/hosts")]))
    architecture = "amd64" if platform.machine() == "x86_64" else "arm64"
    config = {"architecture": architecture, "os": "linux", "config": {"Env": ["FROM=image"]},
              "rootfs": {"type": "layers", "diff_ids": [digest(data) for data in layers]}}
    manifest = {"schemaVersion": 2, "mediaType": MEDIA + "manifest.v1+json",
                "config": store("config.v1+json", json.dumps(config).encode()),
                "layers": [store("layer.v1.tar+gzip", gzip.compress(data, 1, mtime=0))
                           for data in layers]}
    entry = store("manifest.v1+json", json.dumps(manifest).encode())
    entry["annotations"] = {"org.opencontainers.image.ref.name": "one"}
    (LAYOUT / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))
    (LAYOUT / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')


main()
