"""The requests and events of `picket api`, apart from how they are sent and read."""

import base64
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

from ._errors import (CommandFailed, CommandTimeout, CopyFailed, KilledByRule, PicketError,
                      SandboxEnded)
from ._types import Ending, Output, Result, Violation

VERSION = 1
MAX_OUTPUT = 64 << 20
KILLED = 137

Event = dict[str, Any]
Request = dict[str, Any]
StrPath = str | os.PathLike[str]
Args = str | Sequence[StrPath]
OnOutput = Callable[[bytes], object] | None

log = logging.getLogger("picket")


class SandboxBase:
    """What the two forms of a sandbox share: its settings, and the requests on it."""

    def __init__(self, policy: StrPath | Sequence[StrPath] | None = None, *,
                 outlive: bool = False, program: StrPath = "picket", **options: Any) -> None:
        """`options` are the flags of `picket create`, such as tier="gvisor" or allow=["pypi.org"].

        With `outlive`, the sandbox goes on after this process has exited or crashed.
        """
        self.id = ""
        self.ending: Ending | None = None
        self._command = [os.fspath(program), "api"]
        self._outlives = outlive
        self._options: dict[str, Any] = {"policy": policy, **options}

    def _create_request(self) -> Request:
        if self.id:
            raise PicketError(f"the sandbox {self.id} has been started already")
        options = {name: [f"{key}={each}" for key, each in value.items()]
                   if isinstance(value, Mapping) else value
                   for name, value in self._options.items()}
        owner = {} if self._outlives else {"owner": os.getpid()}
        return {"op": "create", "options": {**owner, **options}}

    def _request(self, op: str, **fields: Any) -> Request:
        if not self.id:
            raise PicketError("the sandbox has not been started; use `with`, or call open()")
        return {"op": op, "sandbox": self.id, **fields}

    def _exec_request(self, args: Args, cwd: StrPath | None, env: Mapping[str, str] | None,
                      timeout: float | None, data: bytes | str | None) -> Request:
        return self._request(
            "exec", args=["sh", "-c", args] if isinstance(args, str) else args, cwd=cwd,
            env=[f"{name}={value}" for name, value in (env or {}).items()],
            timeout=None if timeout is None else f"{timeout:f}s", input=data is not None)


def as_bytes(data: bytes | str | None) -> bytes:
    return data.encode() if isinstance(data, str) else data or b""


def stdin_for(request: Request, data: bytes | str | None = None) -> IO[bytes]:
    """A file and not a pipe, so that a command that reads none of its input blocks nobody."""
    line = json.dumps({"version": VERSION, **request}, default=os.fspath)
    file = open(os.memfd_create("picket-request"), "w+b")
    file.writelines([line.encode(), b"\n", as_bytes(data)])
    file.seek(0)
    return file


def parse(line: bytes) -> Event:
    """Raises an event that is an error, and logs one that is a notice."""
    event: Event = json.loads(line)
    if event["event"] == "notice":
        log.warning("%s", event["message"])
    if event["event"] != "error":
        return event
    if event["code"] != "ended":
        raise PicketError(event["message"])
    if rule := event["result"].get("rule"):
        raise KilledByRule(rule, event["result"].get("rule_reason", ""), True)
    raise SandboxEnded(event["message"])


def last_of(events: Sequence[Event], name: str) -> Event:
    if not events or events[-1]["event"] != name:
        raise PicketError(f"picket api stopped without the event {name!r}")
    return events[-1]


def violation_of(event: Event) -> Violation:
    return Violation(event["rule"], event["verdict"], event["type"], event["action"],
                     event.get("reason", ""), event.get("record", event))


def violations_of(events: Sequence[Event]) -> list[Violation]:
    last_of(events, "done")
    return [violation_of(event) for event in events if event["event"] == "violation"]


def ending_of(events: Sequence[Event]) -> Ending:
    event = last_of(events, "ended")
    return Ending(event["reason"], event["trail"], event.get("violations", {}))


def raise_if_ended_early(exit: Event, result: Result | None) -> None:
    with_sandbox = exit["reason"] == "sandbox"
    if "rule" in exit and exit["status"] == KILLED:
        raise KilledByRule(exit["rule"], exit.get("rule_reason", ""), with_sandbox, result)
    if with_sandbox or exit["reason"] == "timeout":
        raise (SandboxEnded if with_sandbox else CommandTimeout)(exit["message"], result)


def check_copy(events: Sequence[Event]) -> None:
    event = last_of(events, "copied")
    if event["reason"] == "sandbox":
        raise_if_ended_early(event, None)
    if event["failures"]:
        raise CopyFailed("; ".join(event["failures"]))


class Collector:
    """Makes a command's result from its events."""

    def __init__(self, max_output: int, on_stdout: OnOutput = None,
                 on_stderr: OnOutput = None) -> None:
        self._max_output = max_output
        self._callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        self._kept = {"stdout": bytearray(), "stderr": bytearray()}
        self._dropped = 0
        self._denials: list[Violation] = []
        self._exits: list[Event] = []

    def take(self, event: Event) -> Output | None:
        name = event["event"]
        if name == "denial":
            self._denials.append(violation_of(event))
        if name == "exited":
            self._exits.append(event)
        if name not in self._kept:
            return None
        data = base64.b64decode(event["data"])
        fits = data[:self._max_output - len(self._kept[name])]
        self._kept[name] += fits
        self._dropped += len(data) - len(fits)
        if callback := self._callbacks[name]:
            callback(data)
        return Output(name, data)

    def finish(self, check: bool) -> Result:
        exit = last_of(self._exits, "exited")
        result = Result(exit["status"], bytes(self._kept["stdout"]), bytes(self._kept["stderr"]),
                        self._dropped, self._denials, exit.get("message", ""))
        raise_if_ended_early(exit, result)
        if check and result.status != 0:
            raise CommandFailed(result.message or f"the command exited with {result.status}",
                                result)
        return result
