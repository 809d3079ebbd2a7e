"""Agents started ahead of need. Each waits without a prompt, serves one conversation, and ends."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio

from parley.adapters.base import Agent, AgentError, Conversation, Spec, Standby, Startup
from parley.engine.config import PoolSettings

MOST_BYTES = 1_500_000_000
WEIGHING_SECONDS = 2


class _Member:
    """A program in a task of its own, so that nobody need wait for it to start or to end."""

    def __init__(self, name: str, spec: Spec, startup: Startup) -> None:
        self.place = _place(name, spec)
        self.footing = spec.policy, startup.footing
        self.is_taken = False
        self.standby: Standby | None = None
        self.life = anyio.CancelScope()
        self._opened = anyio.Event()
        self._failure: Exception | None = None
        self.task = asyncio.create_task(self._live(startup))

    @property
    def is_waiting(self) -> bool:
        return not (self.is_taken or self.life.cancel_called)

    @property
    def has_died(self) -> bool:
        return self.standby is not None and not self.standby.is_running()

    def take(self) -> None:
        self.is_taken, self.life.deadline = True, math.inf

    async def conversation(self) -> Conversation:
        await self._opened.wait()
        if self._failure:
            raise self._failure
        assert self.standby
        return self.standby

    async def _live(self, startup: Startup) -> None:
        try:
            with self.life:
                async with startup.open() as self.standby:
                    self._opened.set()
                    await self.standby.lapsed()
                    if self.is_taken:  # whoever has it is told why, by its next turn
                        await anyio.sleep_forever()
                    self.life.cancel()
        except Exception as error:
            self._failure = error
        finally:
            self.life.cancel()
            self._opened.set()


class Pool:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._members: list[_Member] = []  # the most recently wanted first
        self._weighing: asyncio.Task[None] | None = None
        self._is_closed = False

    def warm(self, wanted: Sequence[tuple[Agent, Spec]], settings: PoolSettings) -> None:
        """Have one waiting for each of `wanted`. Those wanted longest ago make room."""
        size = settings.size if settings.enabled and not self._is_closed else 0
        chosen: list[_Member] = []
        for agent, spec in wanted:
            with suppress(AgentError, OSError):  # a run will say why it cannot start
                if len(chosen) < size and (startup := agent.startup(spec)):
                    chosen.append(member := self._member(agent, spec, startup, besides=chosen))
                    member.life.deadline = anyio.current_time() + settings.idle
        self._members = list(dict.fromkeys([*chosen, *self._members]))
        _end(self._waiting()[size:])
        if chosen and (self._weighing is None or self._weighing.done()):
            self._weighing = asyncio.create_task(self._keep_within_memory())

    @asynccontextmanager
    async def open(self, agent: Agent, spec: Spec) -> AsyncIterator[Conversation]:
        """As `Agent.open`, but only a block that fails or is cancelled waits for it to end."""
        if not (startup := agent.startup(spec)):
            async with agent.open(spec) as conversation:
                yield conversation
            return
        member = self._member(agent, spec, startup)
        member.take()
        try:
            yield await member.conversation()
        except BaseException:
            await _see_out([member])
            raise
        _end([member])

    def stop_warming(self) -> None:
        self._is_closed = True
        _end(self._waiting())

    async def aclose(self) -> None:
        self.stop_warming()
        if self._weighing:
            self._weighing.cancel()
        await _see_out(self._members)

    def _waiting(self) -> list[_Member]:
        return [member for member in self._members if member.is_waiting]

    def _member(
        self, agent: Agent, spec: Spec, startup: Startup, besides: Sequence[_Member] = ()
    ) -> _Member:
        """One that is waiting and up to date, or else a new one."""
        alike = [member for member in self._waiting() if member.place == _place(agent.name, spec)]
        footing = spec.policy, startup.footing
        _end(member for member in alike if member.footing != footing or member.has_died)
        for member in alike:
            if member.is_waiting and member not in besides:
                return member
        self._members.append(new := _Member(agent.name, spec, startup))
        new.task.add_done_callback(lambda _: self._members.remove(new))
        return new

    async def _keep_within_memory(self) -> None:
        while self._waiting():
            await anyio.sleep(WEIGHING_SECONDS)
            room = self._most_bytes
            for member in self._waiting():
                if member.standby:
                    room -= await anyio.to_thread.run_sync(member.standby.memory)
                if room < 0 and member.is_waiting:
                    _end([member])


def _place(name: str, spec: Spec) -> tuple[str, Spec]:
    """What an agent is wanted for. One with an earlier policy is replaced, and not kept beside."""
    return name, replace(spec, policy=None)


def _end(members: Iterable[_Member]) -> None:
    for member in members:
        member.life.cancel()


async def _see_out(members: Sequence[_Member]) -> None:
    _end(members)
    if members:
        with anyio.CancelScope(shield=True):
            await asyncio.wait([member.task for member in members])
