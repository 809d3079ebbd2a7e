"""Waiting out a passing rate limit for an agent that gives up on it at once."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass

import anyio
from anyio.abc import TaskGroup, TaskStatus

from parley.adapters.base import AgentError, AgentEvent, Conversation, Text, ToolUse, Waiting
from parley.adapters.failures import PATIENCE_SECONDS
from parley.core.process import background

FIRST_WAIT_SECONDS = 2

Opener = Callable[[], AbstractAsyncContextManager[Conversation]]


@asynccontextmanager
async def resending(opener: Opener) -> AsyncIterator[Conversation]:
    """A conversation that starts anew if it is turned away before it has done anything.

    Nothing has then been paid for or changed, so nothing is done twice.
    """
    async with opener() as first, background() as tasks:
        yield _Resending(first, opener, tasks)


@dataclass
class _Resending:
    conversation: Conversation
    opener: Opener
    tasks: TaskGroup
    has_begun: bool = False

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        give_up_at, wait = time.monotonic() + PATIENCE_SECONDS, FIRST_WAIT_SECONDS
        while True:
            try:
                async with aclosing(self.conversation.send(prompt)) as events:
                    async for event in events:
                        self.has_begun |= isinstance(event, Text | ToolUse)
                        yield event
                return
            except AgentError as error:
                if self.has_begun or not error.may_pass or time.monotonic() >= give_up_at:
                    raise
                stated = error.resets_at - time.time() if error.resets_at else 0
            yield Waiting("rate limited")
            await anyio.sleep(max(stated, min(wait, give_up_at - time.monotonic())))
            wait *= 2
            self.conversation = await self.tasks.start(self._keep_open)

    async def _keep_open(self, task_status: TaskStatus[Conversation]) -> None:
        """In a task of its own, since an agent's tasks cannot stay open across a yield."""
        async with self.opener() as conversation:
            task_status.started(conversation)
            await anyio.sleep_forever()
