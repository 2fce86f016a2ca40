"""A container runtime with NRI, over runc, in the current folder.

  nri.py serve                    takes plugins at nri.sock
  nri.py run STYLE RUNC... ID     runs the bundle ID/ as containerd would, and exits as it does

With the STYLE `new` it gives plugins the seccomp profile and calls StartContainer; with `old` it
does neither. Like containerd, it drops a plugin that does not answer in time, and goes on."""

import ctypes
import json
import os
import pathlib
import socket
import struct
import subprocess
import sys
import threading
from itertools import islice

PLUGIN_CHANNEL, RUNTIME_CHANNEL = 1, 2
TIMEOUT_MS = 2000
PR_SET_CHILD_SUBREAPER = 36


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def encode(message):
    """A message is a dictionary by field number. A list is a repeated field."""
    data = b""
    for tag, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(tag << 3) + varint(value)
            elif value is not None:
                value = encode(value) if isinstance(value, dict) else os.fsencode(value)
                data += varint(tag << 3 | 2) + varint(len(value)) + value
    return data


class Message:
    def __init__(self, data):
        self.fields = []
        rest = iter(data)

        def number(byte):
            return byte & 127 | number(next(rest)) << 7 if byte > 127 else byte
        for first in rest:
            key, value = number(first), number(next(rest))
            is_text = key & 7 == 2
            self.fields.append((key >> 3, bytes(islice(rest, value)) if is_text else value))

    def all(self, tag):
        return [value for each, value in self.fields if each == tag]

    def one(self, tag, default=b""):
        return (self.all(tag) or [default])[-1]

    def __getitem__(self, tag):
        return Message(self.one(tag))


class Plugin:
    def __init__(self, connection):
        self.connection = connection
        self.stream = -1
        connection.settimeout(TIMEOUT_MS / 1000)
        self.receive(RUNTIME_CHANNEL)
        self.events = Message(self.call("Configure", encode({5: TIMEOUT_MS}))).one(2)
        self.call("Synchronize", b"")

    def read(self, size):
        data = b""
        while len(data) < size:
            data += self.connection.recv(size - len(data)) or self.fail()
        return data

    def fail(self):
        raise ConnectionError

    def receive(self, wanted):
        data = b""
        while len(data) < 10 or len(data) < 10 + struct.unpack(">I", data[:4])[0]:
            channel, size = struct.unpack(">II", self.read(8))
            assert channel == wanted and size <= 4096
            data += self.read(size)
        return Message(data[10:])

    def call(self, method, payload):
        self.stream += 2
        request = encode({1: "nri.pkg.api.v1alpha1.Plugin", 2: method, 3: payload})
        frame = struct.pack(">IIBB", len(request), self.stream, 1, 0) + request
        self.connection.sendall(struct.pack(">II", PLUGIN_CHANNEL, len(frame)) + frame)
        response = self.receive(PLUGIN_CHANNEL)
        if response[1].one(1, 0):
            raise ValueError(response[1].one(2).decode())
        return response.one(2)


def relay(plugins, event, method, payload):
    answer = b""
    for plugin in list(plugins):
        try:
            if plugin.events >> event - 1 & 1:
                answer = plugin.call(method, bytes.fromhex(payload)) or answer
        except ValueError as refusal:
            return {"error": str(refusal)}
        except OSError:
            plugins.remove(plugin)
            plugin.connection.close()
    return {"answer": answer.hex()}


def serve() -> None:
    plugins: list[Plugin] = []
    listener, control = (socket.create_server(name, family=socket.AF_UNIX)
                         for name in ("nri.sock", "runtime.sock"))

    def accept():
        while True:
            plugins.append(Plugin(listener.accept()[0]))
    threading.Thread(target=accept).start()
    print("ready", flush=True)
    while True:
        with control.accept()[0] as client:
            request = json.loads(client.makefile().readline())
            client.sendall(json.dumps(relay(plugins, *request)).encode())


def ask_plugins(event, method, message):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect("runtime.sock")
        client.sendall(json.dumps([event, method, encode(message).hex()]).encode() + b"\n")
        reply = json.load(client.makefile())
    if "error" in reply:
        sys.exit(f"{method}: {reply['error']}")
    return Message(bytes.fromhex(reply["answer"]))


def encode_profile(profile):
    return {1: profile["defaultAction"], 3: profile.get("architectures"), 7: [
        {1: entry["names"], 2: entry["action"],
         3: {1: entry["errnoRet"]} if "errnoRet" in entry else None,
         4: [{1: test["index"], 2: test["value"], 3: test.get("valueTwo"), 4: test["op"]}
             for test in entry.get("args", [])]}
        for entry in profile["syscalls"]]}


def decode_profile(profile):
    return {"defaultAction": profile.one(1).decode(),
            "architectures": [name.decode() for name in profile.all(3)],
            "syscalls": [
                {"names": [name.decode() for name in entry.all(1)], "action": entry.one(2).decode(),
                 **({"errnoRet": entry[3].one(1, 0)} if entry.all(3) else {}),
                 "args": [{"index": test.one(1, 0), "value": test.one(2, 0),
                           "valueTwo": test.one(3, 0), "op": test.one(4).decode()}
                          for test in map(Message, entry.all(4))]}
                for entry in map(Message, profile.all(7))]}


def run(style, runc, name):
    path = pathlib.Path(name, "config.json")
    config = json.loads(path.read_text())
    notes = {key.rpartition(".")[2]: value for key, value in config["annotations"].items()}
    labels = json.loads(pathlib.Path("labels", notes["sandbox-id"]).read_text())["Labels"]
    pod = {2: notes["sandbox-name"], 3: "0-" + notes["sandbox-name"], 4: notes["sandbox-namespace"],
           5: [{1: key, 2: value} for key, value in labels.items()]}

    def container(pid=None):
        profile = config["linux"].get("seccomp")
        told = {7: {1: 0 if profile else 1}, 8: profile and encode_profile(profile)}
        return {1: name, 3: notes["container-name"], 7: config["process"]["args"],
                6: [{1: key, 2: value} for key, value in config["annotations"].items()],
                8: config["process"]["env"], 11: told if style == "new" else {}, 12: pid}

    adjustment = ask_plugins(4, "CreateContainer", {1: pod, 2: container()})[1][6]
    if adjustment.all(6):
        config["linux"]["seccomp"] = decode_profile(adjustment[6])
        path.write_text(json.dumps(config))
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    subprocess.run([*runc, "create", "--bundle", name, "--pid-file", f"{name}/pid", name],
                   check=True)
    pid = int(pathlib.Path(name, "pid").read_text())
    try:
        if style == "new":
            ask_plugins(6, "StartContainer", {1: pod, 2: container(pid)})
        else:
            ask_plugins(6, "StateChange", {1: 6, 2: pod, 3: container(pid)})
        print("starting", file=sys.stderr, flush=True)
        subprocess.run([*runc, "start", name])
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    finally:
        subprocess.run([*runc, "delete", "--force", name])
    sys.exit(status if status >= 0 else 128 - status)


serve() if sys.argv[1] == "serve" else run(sys.argv[2], sys.argv[3:-1], sys.argv[-1])
