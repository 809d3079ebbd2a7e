"""A program that answers a prompt with a stream of JSON events of its own design."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, nullcontext
from pathlib import Path
from typing import NamedTuple

import anyio

from parley.adapters.base import AgentEvent, Spec, Usage
from parley.adapters.json_values import Json
from parley.adapters.transports.channel import JsonChannel, LogPatterns
from parley.adapters.transports.session import TransportSession
from parley.core.process import ChildProcess

LOG_SECONDS = 1


class LineProtocol(NamedTuple):
    """The transport for a program that prints its own JSON events, one on each line."""

    # Translates one turn's events and returns at its end. A cost is the conversation's so far.
    read_turn: Callable[[AsyncIterator[Json]], AsyncGenerator[AgentEvent]]
    # Wraps a prompt as a message. Without it the prompt is all of stdin, so there is one turn.
    wrap_prompt: Callable[[str], Json] | None = None
    log_patterns: LogPatterns = {}
    # Gives the reply to an event that needs one, and None for the others.
    answer: Callable[[Json, Spec], Awaitable[Json | None]] | None = None

    @property
    def multi_turn(self) -> bool:
        return self.wrap_prompt is not None

    def __call__(self, child: ChildProcess, cwd: Path, spec: Spec) -> nullcontext[TransportSession]:
        return nullcontext(_LineSession(self, child, spec))


class _LineSession(TransportSession):
    def __init__(self, protocol: LineProtocol, child: ChildProcess, spec: Spec) -> None:
        self._spec = spec
        self._protocol = protocol
        self._child = child
        self._channel = JsonChannel(child, protocol.log_patterns)
        self._spent = 0.0

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        if self._protocol.wrap_prompt:
            self._channel.send(self._protocol.wrap_prompt(prompt))
        else:
            self._child.write(prompt.encode())
            self._child.close_stdin()
        async with (
            aclosing(self._messages()) as heard,
            aclosing(self._protocol.read_turn(heard)) as events,
        ):
            async for event in events:
                if isinstance(event, Usage) and event.cost_usd is not None:
                    total = event.cost_usd
                    event.cost_usd = total - self._spent
                    self._spent = total
                yield event
        if (
            "could_not_read" in self._protocol.log_patterns.values()
            and not self._protocol.multi_turn
        ):
            with anyio.move_on_after(LOG_SECONDS):  # its log may be behind its output
                await self._child.wait()
            for event in list(self._channel.log_events):
                yield event

    async def _messages(self) -> AsyncGenerator[Json]:
        async for event in self._channel:
            if self._protocol.answer and (reply := await self._protocol.answer(event, self._spec)):
                self._channel.send(reply)
            else:
                yield event
