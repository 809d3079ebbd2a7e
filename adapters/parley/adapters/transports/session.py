"""What every transport gives."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from parley.adapters.base import AgentEvent, Spec, Text
from parley.adapters.failures import TurnError
from parley.core.process import Child

_NOISE = re.compile(r"^\s+at |\[DEBUG\]|^\s*$")  # stack frames, logging, blank lines


class NewPart(Text):
    """Text that does not continue the sentence before it."""


class Session(ABC):
    """A conversation that fails with `TurnError`."""

    async def ready(self) -> None:  # noqa: B027
        """Wait for the handshake, where there is one."""

    @abstractmethod
    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]: ...


class Transport(Protocol):
    @property
    def multi_turn(self) -> bool: ...

    def __call__(self, child: Child, cwd: Path, spec: Spec) -> AbstractAsyncContextManager[Session]:
        """Connect to the program. `cwd` is the folder that its session works in."""


async def exit_error(child: Child, last_output: str = "") -> TurnError:
    """Why a program ended before its turn did."""
    status = await child.wait()
    output = child.stderr.decode(errors="replace").strip() or last_output
    lines = [line for line in output.splitlines() if not _NOISE.search(line)]
    words = "\n".join(lines[-6:])
    if status == 0:
        return TurnError(words, "no_answer")
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    return TurnError(f"{words} ({ending})")
