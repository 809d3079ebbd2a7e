"""The interface that every transport implements, and the helpers that they share."""

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from parley.adapters.base import AgentEvent, Spec, Text, Waiting
from parley.adapters.failures import RATE_LIMIT_WAIT_SECONDS, TurnError, classify, output_tail
from parley.core.process import ChildProcess

STRAY_KEPT = 2000  # bytes


class NewPart(Text):
    """Text that starts a new paragraph of the reply."""


@dataclass(frozen=True)
class Retrying(Waiting):
    """The agent is about to try again after `error`. Its conversation decides whether it may."""

    error: TurnError


def retrying(error: TurnError, delay: float = 0) -> Retrying:
    """Return the event for a retry that the agent will make after `delay` seconds."""
    if error.kind == "rate_limited" and delay > RATE_LIMIT_WAIT_SECONDS:
        error.resets_at = error.resets_at or time.time() + delay
    error.abandoned = True  # if it is raised, the program is still trying
    return Retrying("rate limited" if error.kind == "rate_limited" else error.words, error)


class TransportSession(ABC):
    """A conversation over one transport. Its failures are `TurnError`s."""

    async def ready(self) -> None:  # noqa: B027
        """Wait for the handshake, where there is one."""

    @abstractmethod
    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        """Send a prompt, and stream the events of that turn."""


class Transport(Protocol):
    """A way of talking to a running program. Calling it opens a session."""

    @property
    def multi_turn(self) -> bool: ...

    def __call__(
        self, child: ChildProcess, cwd: Path, spec: Spec
    ) -> AbstractAsyncContextManager[TransportSession]:
        """Connect to the program. `cwd` is the folder that its session works in."""


def log_output(child: ChildProcess) -> str:
    """Return what a program has printed besides its protocol: stderr, then stray output."""
    unfinished = child.stdout.buffer[-STRAY_KEPT:]  # such as a prompt, which ends no line
    stray = child.stray + (b"" if unfinished.startswith(b"{") else unfinished)
    return b"\n".join(filter(None, [child.stderr, stray])).decode(errors="replace")


async def exit_error(child: ChildProcess, last_output: str = "") -> TurnError:
    """Return the error for a program that exited before its turn ended."""
    status = await child.wait()
    log = output_tail(log_output(child))
    said = output_tail(last_output)[-STRAY_KEPT:]
    words = "\n".join(filter(None, [said, log]))
    if status == 0:
        return TurnError(words, "no_answer")
    ending = f"signal {-status}" if status < 0 else f"exit status {status}"
    # The log comes first in telling the kind, since half a reply may be about any error.
    return TurnError(f"{words} ({ending})", classify(log) if log else None)
