"""The asyncio form. Its methods are those of Sandbox; a task takes the place of `start`."""

import asyncio
import tempfile
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path, PurePath

from . import _protocol as protocol
from ._errors import PicketError
from ._protocol import MAX_OUTPUT, Args, Collector, Event, OnOutput, Request, StrPath
from ._types import Ending, Output, Result, Violation

LONGEST_EVENT = 8 << 20


class AsyncSandbox(protocol.SandboxBase):
    """A running sandbox. `async with` starts it, and ends it. Cancelling a command ends it."""

    async def __aenter__(self) -> "AsyncSandbox":
        return self if self.id else await self.open()

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def open(self) -> "AsyncSandbox":
        self.id = protocol.last_of(await self._call(self._create_request()), "created")["sandbox"]
        return self

    @classmethod
    def connect(cls, sandbox: str, program: StrPath = "picket") -> "AsyncSandbox":
        box = cls(program=program)
        box.id = sandbox
        return box

    async def close(self) -> Ending:
        self.ending = self.ending or protocol.ending_of(await self._call(self._request("end")))
        return self.ending

    async def exec(self, args: Args, *, cwd: StrPath | None = None,
                   env: Mapping[str, str] | None = None, timeout: float | None = None,
                   input: bytes | str | None = None, check: bool = False,
                   on_stdout: OnOutput = None, on_stderr: OnOutput = None,
                   max_output: int = MAX_OUTPUT) -> Result:
        collector = Collector(max_output, on_stdout, on_stderr)
        request = self._exec_request(args, cwd, env, timeout, input)
        async with aclosing(self._events(request, input)) as events:
            async for event in events:
                collector.take(event)
        return collector.finish(check)

    async def stream(self, args: Args, *, cwd: StrPath | None = None,
                     env: Mapping[str, str] | None = None, timeout: float | None = None,
                     input: bytes | str | None = None) -> AsyncGenerator[Output, None]:
        collector = Collector(max_output=0)
        request = self._exec_request(args, cwd, env, timeout, input)
        async with aclosing(self._events(request, input)) as events:
            async for event in events:
                if output := collector.take(event):
                    yield output
        collector.finish(check=True)

    async def copy_in(self, source: StrPath, destination: StrPath = ".") -> None:
        protocol.check_copy(
            await self._call(self._request("copy_in", source=source, destination=destination)))

    async def copy_out(self, source: StrPath, destination: StrPath = ".") -> None:
        protocol.check_copy(
            await self._call(self._request("copy_out", source=source, destination=destination)))

    async def write(self, path: StrPath, data: bytes | str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, PurePath(path).name)
            await asyncio.to_thread(file.write_bytes, protocol.as_bytes(data))
            await self.copy_in(file, f"{PurePath(path).parent}/.")

    async def read(self, path: StrPath) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            await self.copy_out(path, Path(folder, "file"))
            return await asyncio.to_thread(Path(folder, "file").read_bytes)

    async def violations(self) -> list[Violation]:
        return protocol.violations_of(await self._call(self._request("violations")))

    async def _events(self, request: Request,
                      data: bytes | str | None = None) -> AsyncGenerator[Event, None]:
        with protocol.stdin_for(request, data) as stdin:
            try:
                process = await asyncio.create_subprocess_exec(
                    *self._command, stdin=stdin, stdout=asyncio.subprocess.PIPE,
                    limit=LONGEST_EVENT)
            except OSError as error:
                raise PicketError(f"cannot run {self._command[0]}: {error.strerror}") from error
        try:
            while process.stdout and (line := await process.stdout.readline()):
                yield protocol.parse(line)
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        finally:
            await process.communicate()

    async def _call(self, request: Request) -> list[Event]:
        return [event async for event in self._events(request)]
