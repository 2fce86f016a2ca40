"""The blocking form. Any number of threads may use one sandbox."""

import signal
import subprocess
import tempfile
import threading
from collections.abc import Generator, Mapping
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path, PurePath

from . import _protocol as protocol
from ._errors import PicketError
from ._protocol import MAX_OUTPUT, Args, Collector, Event, OnOutput, Request, StrPath
from ._types import Ending, Output, Result, Violation


def _events_of(process: "subprocess.Popen[bytes]") -> Generator[Event, None, None]:
    # Leaving early closes the pipe, which is how Picket learns that the command is abandoned.
    with process:
        for line in process.stdout or ():
            yield protocol.parse(line)


def _collect(process: "subprocess.Popen[bytes]", collector: Collector, check: bool) -> Result:
    with closing(_events_of(process)) as events:
        for event in events:
            collector.take(event)
    return collector.finish(check)


class Command:
    """A command in the background. A thread reads its output, and calls the callbacks."""

    def __init__(self, process: "subprocess.Popen[bytes]", collector: Collector) -> None:
        self._process = process
        self._result: Future[Result] = Future()
        threading.Thread(target=self._read, args=[collector], daemon=True).start()

    def _read(self, collector: Collector) -> None:
        try:
            self._result.set_result(_collect(self._process, collector, check=False))
        except Exception as error:
            self._result.set_exception(error)

    @property
    def running(self) -> bool:
        return not self._result.done()

    def wait(self, timeout: float | None = None) -> Result:
        """Raises as `exec` does, or concurrent.futures.TimeoutError while the command runs on."""
        return self._result.result(timeout)

    def send_signal(self, number: int = signal.SIGTERM) -> None:
        """HUP, INT, QUIT, TERM, USR1 or USR2."""
        self._process.send_signal(number)


class Sandbox(protocol.SandboxBase):
    """A running sandbox. `with` starts it, and ends it."""

    def __enter__(self) -> "Sandbox":
        return self if self.id else self.open()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open(self) -> "Sandbox":
        self.id = protocol.last_of(self._call(self._create_request()), "created")["sandbox"]
        return self

    @classmethod
    def connect(cls, sandbox: str, program: StrPath = "picket") -> "Sandbox":
        """Stands for a sandbox that is running already."""
        box = cls(program=program)
        box.id = sandbox
        return box

    def close(self) -> Ending:
        """Ends the sandbox and all its commands, unless it has ended."""
        self.ending = self.ending or protocol.ending_of(self._call(self._request("end")))
        return self.ending

    def exec(self, args: Args, *, cwd: StrPath | None = None, env: Mapping[str, str] | None = None,
             timeout: float | None = None, input: bytes | str | None = None, check: bool = False,
             on_stdout: OnOutput = None, on_stderr: OnOutput = None,
             max_output: int = MAX_OUTPUT) -> Result:
        """Runs a command to its end. A text is run by `sh -c`, and a list as it is."""
        process = self._send(self._exec_request(args, cwd, env, timeout, input), input)
        return _collect(process, Collector(max_output, on_stdout, on_stderr), check)

    def start(self, args: Args, *, cwd: StrPath | None = None, env: Mapping[str, str] | None = None,
              timeout: float | None = None, input: bytes | str | None = None,
              on_stdout: OnOutput = None, on_stderr: OnOutput = None,
              max_output: int = MAX_OUTPUT) -> Command:
        """Starts a command, such as a server, and returns at once."""
        process = self._send(self._exec_request(args, cwd, env, timeout, input), input)
        return Command(process, Collector(max_output, on_stdout, on_stderr))

    def stream(self, args: Args, *, cwd: StrPath | None = None,
               env: Mapping[str, str] | None = None, timeout: float | None = None,
               input: bytes | str | None = None) -> Generator[Output, None, None]:
        """Yields a command's output, and raises CommandFailed unless it exits with 0.

        The command waits while its output is not taken, and is ended if the generator is closed.
        """
        collector = Collector(max_output=0)
        process = self._send(self._exec_request(args, cwd, env, timeout, input), input)
        with closing(_events_of(process)) as events:
            yield from filter(None, map(collector.take, events))
        collector.finish(check=True)

    def copy_in(self, source: StrPath, destination: StrPath = ".") -> None:
        """Copies a file or a folder of the host's, as `picket cp` does."""
        protocol.check_copy(
            self._call(self._request("copy_in", source=source, destination=destination)))

    def copy_out(self, source: StrPath, destination: StrPath = ".") -> None:
        protocol.check_copy(
            self._call(self._request("copy_out", source=source, destination=destination)))

    def write(self, path: StrPath, data: bytes | str) -> None:
        """Makes or replaces a file in the sandbox."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, PurePath(path).name)
            file.write_bytes(protocol.as_bytes(data))
            self.copy_in(file, f"{PurePath(path).parent}/.")

    def read(self, path: StrPath) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.copy_out(path, Path(folder, "file"))
            return Path(folder, "file").read_bytes()

    def violations(self) -> list[Violation]:
        """All that the trail has so far, also once the sandbox has ended."""
        return protocol.violations_of(self._call(self._request("violations")))

    def _send(self, request: Request, data: bytes | str | None = None) -> "subprocess.Popen[bytes]":
        with protocol.stdin_for(request, data) as stdin:
            try:
                return subprocess.Popen(self._command, stdin=stdin, stdout=subprocess.PIPE)
            except OSError as error:
                raise PicketError(f"cannot run {self._command[0]}: {error.strerror}") from error

    def _call(self, request: Request) -> list[Event]:
        return list(_events_of(self._send(request)))
