"""Waits out a temporary rate limit and resends the prompt, for agents that do not do so."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup, TaskStatus

from parley.adapters.base import (
    AgentError,
    AgentEvent,
    Conversation,
    Retracted,
    Text,
    ToolUse,
    Waiting,
)
from parley.adapters.failures import RATE_LIMIT_WAIT_SECONDS
from parley.core.process import background

FIRST_WAIT_SECONDS = 2
MAX_INTERRUPTIONS = 3  # of work that had begun, since each may be paid for again

Opener = Callable[[], AbstractAsyncContextManager[Conversation]]

_INTERRUPTED = (
    "A rate limit interrupted your work on the request below. Carry on from whatever is already"
    " done, and give your whole answer.\n\n"
)


@asynccontextmanager
async def resend_when_rate_limited(
    opener: Opener, *, multi_turn: bool
) -> AsyncIterator[Conversation]:
    """Open a conversation that sends a prompt again after a temporary rate limit.

    A `multi_turn` agent keeps what it has done. Any other is restarted, so use this only for agents
    that cannot change the user's files.
    """
    async with opener() as first, background() as tasks:
        yield _Resending(first, opener, tasks, multi_turn)


@dataclass
class _Resending:
    conversation: Conversation
    opener: Opener
    tasks: TaskGroup
    multi_turn: bool
    has_history: bool = False

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        waits = _Backoff()
        interruptions = 0
        has_written = False
        while True:
            has_worked = False
            try:
                request = _INTERRUPTED + prompt if interruptions else prompt
                async with aclosing(self.conversation.send(request)) as events:
                    async for event in events:
                        has_worked |= isinstance(event, Text | ToolUse)
                        has_written |= isinstance(event, Text)
                        self.has_history |= has_worked
                        yield event
                return
            except AgentError as error:
                if has_worked:
                    waits = _Backoff()
                    interruptions = interruptions + 1
                if (
                    not error.is_temporary
                    or waits.is_exhausted()
                    or interruptions > MAX_INTERRUPTIONS
                ):
                    raise
                seconds = waits.next(error)
            if has_worked and has_written:
                yield Retracted()
                yield Text("\n\n")
            yield Waiting("rate limited")
            await anyio.sleep(seconds)
            if not (self.multi_turn and self.has_history):
                self.conversation = await self.tasks.start(self._keep_open)

    async def _keep_open(self, task_status: TaskStatus[Conversation]) -> None:
        """Hold a new conversation open. Its tasks cannot stay open across `send`'s yields."""
        async with self.opener() as conversation:
            task_status.started(conversation)
            await anyio.sleep_forever()


class _Backoff:
    """Pauses that double, until a limit has held for too long."""

    def __init__(self) -> None:
        self._end: float | None = None
        self._seconds: float = FIRST_WAIT_SECONDS

    def is_exhausted(self) -> bool:
        return self._left() <= 0

    def next(self, error: AgentError) -> float:
        stated = error.resets_at - time.time() if error.resets_at else 0
        seconds = min(self._seconds, self._left())
        self._seconds *= 2
        return max(stated, seconds)

    def _left(self) -> float:
        """The seconds of waiting that are left, counted from the first refusal."""
        self._end = self._end or time.monotonic() + RATE_LIMIT_WAIT_SECONDS
        return self._end - time.monotonic()
