"""Serves the OCI layout in the current folder as the image 127.0.0.1:5000/tool:1."""
import json
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

MANIFEST = json.loads(Path("index.json").read_text())["manifests"][0]


class Registry(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        name = MANIFEST["digest"] if path.endswith("/manifests/1") else path.split("/")[-1]
        return "blobs/" + name.replace(":", "/")

    def guess_type(self, path):
        return MANIFEST["mediaType"]


server = HTTPServer(("127.0.0.1", 5000), Registry)
print("ready", flush=True)
server.serve_forever()
