"""The exceptions. Where one has a `result`, that holds the output up to the failure."""

from ._types import Result


class PicketError(Exception):
    """Picket could not do what was asked."""

    def __init__(self, message: str, result: Result | None = None) -> None:
        super().__init__(message)
        self.result = result


class SandboxEnded(PicketError):
    """The sandbox ended before the request, or during it."""


class KilledByRule(PicketError):
    """A rule killed the command, or the whole sandbox."""

    def __init__(self, rule: str, reason: str, sandbox_ended: bool,
                 result: Result | None = None) -> None:
        victim = "sandbox" if sandbox_ended else "command"
        super().__init__(f"the rule {rule} killed the {victim}" + (reason and f": {reason}"),
                         result)
        self.rule = rule
        self.reason = reason
        self.sandbox_ended = sandbox_ended


class CommandTimeout(PicketError):
    """The command passed its time limit, and was killed."""


class CommandFailed(PicketError):
    """With `check`, the command's status was not 0."""


class CopyFailed(PicketError):
    """Some or all of the files were not copied."""
