"""Ending a program that asks its user to sign in, since nobody is there to answer."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Self

import anyio

from parley.adapters.base import AgentEvent, Text
from parley.adapters.failures import TurnError, output_tail
from parley.adapters.transports.session import log_output
from parley.core.process import ChildProcess, background

WAIT_SECONDS = 15
LONGEST_PROMPT = 1000

# Only a request counts: a program that logs "Authenticated" may well be thinking in silence.
_SIGN_IN = r"\b((sign|log)[ -]?in|authenticate|authori[sz]e)\b"
_OPEN = r"\b(open|visit|go to|navigate to|press)\b"
_REQUEST = (
    rf"(?im)^\W*(please )?({_OPEN}.*{_SIGN_IN}|(to )?{_SIGN_IN}.*({_OPEN}|https?://))"
    rf"|^\W*please {_SIGN_IN}|waiting for (you to )?(authenticat|authori[sz]|(sign|log)[ -]?in)"
    r"|\b(enter|paste) (the|your|this) .{0,30}(api key|token|password|code)\b.*:[ \w-]*$"
)


class SignInWatch:
    """Kills a program whose last output has been a request to sign in for `WAIT_SECONDS`."""

    def __init__(self, child: ChildProcess) -> None:
        self.error: TurnError | None = None  # set once it has been ended
        self._child = child
        self._prompt: str | None = None  # until the agent shows that it is at work
        self._said = ""
        self._sent = anyio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        async with background() as tasks:
            tasks.start_soon(self._watch)
            yield self

    @contextmanager
    def turn(self, prompt: str) -> Iterator[None]:
        """Watch the program during this block, if it is the first turn."""
        if not self._sent.is_set():
            self._prompt = prompt
            self._sent.set()
        try:
            yield
        finally:
            self._prompt = None

    def note(self, event: AgentEvent) -> None:
        """Take note of an event. Anything but a short text shows that the login works."""
        if isinstance(event, Text) and len(self._said) < LONGEST_PROMPT:
            self._said += event.text
        else:
            self._prompt = None

    async def _watch(self) -> None:
        await self._sent.wait()
        before = ""
        since = anyio.current_time()
        while (prompt := self._prompt) is not None:
            words = output_tail(f"{log_output(self._child)}\n{self._said}")[-LONGEST_PROMPT:]
            if words != before:
                before = words
                since = anyio.current_time()
            elif anyio.current_time() - since >= WAIT_SECONDS and _is_request(words, prompt):
                self.error = TurnError(words, "not_logged_in", abandoned=True)
                self._child.kill()
                return
            await anyio.sleep(WAIT_SECONDS / 10)


def _is_request(words: str, prompt: str) -> bool:
    """Whether the output asks to sign in, and is not just an echo of the prompt."""
    return any(found[0] not in prompt for found in re.finditer(_REQUEST, words))
