"""Runs commands in Picket sandboxes, through the JSON interface of the `picket` program."""

from ._async import AsyncSandbox
from ._errors import (CommandFailed, CommandTimeout, CopyFailed, KilledByRule, PicketError,
                      SandboxEnded)
from ._sync import Command, Sandbox
from ._types import Ending, Output, Result, Violation

__all__ = ["AsyncSandbox", "Command", "CommandFailed", "CommandTimeout", "CopyFailed", "Ending",
           "KilledByRule", "Output", "PicketError", "Result", "Sandbox", "SandboxEnded",
           "Violation"]
