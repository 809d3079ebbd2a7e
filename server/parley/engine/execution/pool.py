"""Starts agents ahead of need. Each waits without a prompt, serves one conversation, and ends.

A waiting agent serves one run, so that nothing carries over. Some agents also keep to their read-
only settings only in a process's first session.
"""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio

from parley.adapters.base import (
    Agent,
    AgentError,
    Conversation,
    Spec,
    StandbyConversation,
    WarmStart,
)
from parley.engine.settings.config import PoolSettings

MAX_BYTES = 1_500_000_000
MEMORY_CHECK_SECONDS = 2


class _PooledAgent:
    """One agent process, in a task of its own so that nobody waits for it to start or end."""

    def __init__(self, name: str, spec: Spec, startup: WarmStart) -> None:
        self.key = _pool_key(name, spec)
        self.fingerprint = spec.policy, startup.fingerprint
        self.is_taken = False
        self.standby: StandbyConversation | None = None
        self.scope = anyio.CancelScope()
        self._opened = anyio.Event()
        self._failure: Exception | None = None
        self.task = asyncio.create_task(self._keep_open(startup))

    @property
    def is_waiting(self) -> bool:
        return not (self.is_taken or self.scope.cancel_called)

    @property
    def has_died(self) -> bool:
        return self.standby is not None and not self.standby.is_running()

    def take(self) -> None:
        self.is_taken = True
        self.scope.deadline = math.inf

    async def wait_until_opened(self) -> None:
        await self._opened.wait()

    async def conversation(self) -> Conversation:
        await self.wait_until_opened()
        if self._failure:
            raise self._failure
        assert self.standby
        return self.standby

    async def _keep_open(self, startup: WarmStart) -> None:
        try:
            with self.scope:
                async with startup.open() as self.standby:
                    self._opened.set()
                    await self.standby.wait_until_unusable()
                    if self.is_taken:  # its user learns of the failure at the next turn
                        await anyio.sleep_forever()
                    self.scope.cancel()
        except Exception as error:
            self._failure = error
        finally:
            self.scope.cancel()
            self._opened.set()


class Pool:
    """The agents that are waiting for a prompt, within a limit on their number and memory."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._members: list[_PooledAgent] = []  # the most recently wanted first
        self._memory_check: asyncio.Task[None] | None = None
        self._is_closed = False

    def warm(self, wanted: Sequence[tuple[Agent, Spec]], settings: PoolSettings) -> None:
        """Have an agent waiting for each of `wanted`. Those wanted longest ago make room."""
        size = settings.size if settings.enabled and not self._is_closed else 0
        chosen: list[_PooledAgent] = []
        for agent, spec in wanted:
            with suppress(AgentError, OSError):  # a run will say why it cannot start
                if len(chosen) < size and (startup := agent.startup(spec)):
                    member = self._find_or_start(agent, spec, startup, besides=chosen)
                    chosen.append(member)
                    member.scope.deadline = anyio.current_time() + settings.idle
        self._members = list(dict.fromkeys([*chosen, *self._members]))
        _end_agents(self._waiting()[size:])
        if chosen and (self._memory_check is None or self._memory_check.done()):
            self._memory_check = asyncio.create_task(self._keep_within_memory())

    @asynccontextmanager
    async def open(self, agent: Agent, spec: Spec) -> AsyncIterator[Conversation]:
        """Open a conversation, as `Agent.open` does, with a waiting agent if there is one.

        Leaving the block waits for the agent to end only after a failure or a cancellation.
        """
        if not (startup := agent.startup(spec)):
            async with agent.open(spec) as conversation:
                yield conversation
            return
        for waiting in self._keep_usable(agent, spec, startup):
            await waiting.wait_until_opened()  # only then does it show whether it has died
        member = self._find_or_start(agent, spec, startup)
        member.take()
        try:
            yield await member.conversation()
        except BaseException:
            await _end_and_wait([member])
            raise
        _end_agents([member])

    def stop_warming(self) -> None:
        self._is_closed = True
        _end_agents(self._waiting())

    async def aclose(self) -> None:
        self.stop_warming()
        if self._memory_check:
            self._memory_check.cancel()
        await _end_and_wait(self._members)

    def _waiting(self) -> list[_PooledAgent]:
        return [member for member in self._members if member.is_waiting]

    def _keep_usable(self, agent: Agent, spec: Spec, startup: WarmStart) -> list[_PooledAgent]:
        """End this agent's waiting processes that are outdated or dead, and return the others."""
        alike = [member for member in self._waiting() if member.key == _pool_key(agent.name, spec)]
        fingerprint = spec.policy, startup.fingerprint
        _end_agents(
            member for member in alike if member.fingerprint != fingerprint or member.has_died
        )
        return [member for member in alike if member.is_waiting]

    def _find_or_start(
        self, agent: Agent, spec: Spec, startup: WarmStart, besides: Sequence[_PooledAgent] = ()
    ) -> _PooledAgent:
        """Find a waiting agent that is up to date, or else start one."""
        for member in self._keep_usable(agent, spec, startup):
            if member not in besides:
                return member
        new = _PooledAgent(agent.name, spec, startup)
        self._members.append(new)
        new.task.add_done_callback(lambda _: self._members.remove(new))
        return new

    async def _keep_within_memory(self) -> None:
        while self._waiting():
            await anyio.sleep(MEMORY_CHECK_SECONDS)
            room = self._max_bytes
            for member in self._waiting():
                if member.standby:
                    room -= await anyio.to_thread.run_sync(member.standby.memory)
                if room < 0 and member.is_waiting:
                    _end_agents([member])


def _pool_key(name: str, spec: Spec) -> tuple[str, Spec]:
    """What an agent is wanted for. The policy is left out, so a new one replaces the agent."""
    return name, replace(spec, policy=None)


def _end_agents(members: Iterable[_PooledAgent]) -> None:
    for member in members:
        member.scope.cancel()


async def _end_and_wait(members: Sequence[_PooledAgent]) -> None:
    _end_agents(members)
    if members:
        with anyio.CancelScope(shield=True):
            await asyncio.wait([member.task for member in members])
