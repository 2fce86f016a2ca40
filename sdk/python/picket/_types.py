"""What a sandbox reports."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Violation:
    """One action that broke one rule."""

    rule: str
    verdict: str  # alert, deny, freeze or kill
    type: str  # of the event, such as exec or connect
    action: str  # what was tried, in words
    reason: str
    record: dict[str, Any] = field(repr=False)  # the trail's record, or the denial as it was sent


@dataclass(frozen=True)
class Output:
    """A piece of a command's output, as it arrives."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Result:
    """How a command ended, and what it wrote."""

    status: int
    stdout: bytes
    stderr: bytes
    dropped: int  # bytes past `max_output`, which only the callbacks got
    denials: list[Violation]
    message: str  # from Picket, unless the command simply exited

    @property
    def text(self) -> str:
        """Its stdout, as UTF-8."""
        return self.stdout.decode(errors="replace")


@dataclass(frozen=True)
class Ending:
    """How a sandbox ended."""

    reason: str  # as in the trail's `end` record
    trail: str
    violations: dict[str, int]  # by rule
