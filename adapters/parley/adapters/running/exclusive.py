"""Running an agent of which only one copy may run at a time."""

import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import TaskGroup
from anyio.streams.memory import MemoryObjectSendStream

from parley.adapters.base import AgentError, AgentEvent
from parley.adapters.running.conversation import CheckedConversation

POLL_SECONDS = 0.1


@dataclass
class QueuedConversation:
    """A conversation that takes a lock and starts the program only when it has its prompt.

    A judge that held the lock while it waited for a prompt would stall its own panel.
    """

    start: Callable[[], AbstractAsyncContextManager[CheckedConversation]]
    lock_file: Path
    tasks: TaskGroup
    second_turn: AgentError
    used: bool = False
    started: CheckedConversation | None = None

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        if self.used:
            raise self.second_turn
        self.used = True
        # A task of its own, since the program's tasks cannot stay open across a yield.
        sink, events = anyio.create_memory_object_stream[AgentEvent | AgentError](math.inf)
        scope = anyio.CancelScope()
        self.tasks.start_soon(self._take_turn, prompt, sink, scope)
        try:
            async for event in events:
                if isinstance(event, AgentError):
                    raise event
                yield event
        except anyio.get_cancelled_exc_class():
            if self.started:
                yield self.started.report()
            raise
        finally:
            scope.cancel()

    async def _take_turn(
        self,
        prompt: str,
        sink: MemoryObjectSendStream[AgentEvent | AgentError],
        scope: anyio.CancelScope,
    ) -> None:
        with sink, scope:
            try:
                async with (
                    _locked(self.lock_file),
                    self.start() as self.started,
                    aclosing(self.started.send(prompt)) as events,
                ):
                    async for event in events:
                        await sink.send(event)
            except AgentError as error:
                await sink.send(error)


@asynccontextmanager
async def _locked(file: Path) -> AsyncIterator[None]:
    from filelock import AsyncFileLock

    lock = AsyncFileLock(file, mode=0o600, run_in_executor=False)
    await lock.acquire(poll_interval=POLL_SECONDS)
    try:
        yield
    finally:
        with anyio.CancelScope(shield=True):
            await lock.release()
