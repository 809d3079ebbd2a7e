"""An agent for tests. It starts no process and spends nothing."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

from parley.adapters.base import (
    Agent,
    AgentEvent,
    AgentStatus,
    Conversation,
    Invocation,
    Spec,
    Text,
)

Reply = str | Callable[[str], str | Awaitable[str]]


class FakeAgent(Agent):
    """Answers with `reply`, or with that function's result for the prompt.

    The function fails the attempt by raising. In write mode, `edits` are written first: texts by
    path. `prompts` holds all that it has been asked.
    """

    can_edit = True

    def __init__(self, name: str, reply: Reply, *, edits: Mapping[str, str] | None = None) -> None:
        self.name = self.title = self.vendor = name
        self.reply = reply
        self.edits = edits or {}
        self.prompts: list[str] = []

    def status(self) -> AgentStatus:
        return AgentStatus(
            name=self.name, title=self.title, vendor=self.vendor, state="ready", read_only=True
        )

    def invocation(self, spec: Spec) -> Invocation:
        return Invocation(command=self.name, args=[])

    def open(self, spec: Spec) -> nullcontext[Conversation]:
        return nullcontext(_FakeConversation(self, spec))


@dataclass(frozen=True)
class _FakeConversation:
    agent: FakeAgent
    spec: Spec

    async def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        self.agent.prompts.append(prompt)
        for path, text in self.agent.edits.items() if self.spec.access == "edit" else ():
            (self.spec.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.spec.folder / path).write_bytes(text.encode())
        reply = self.agent.reply(prompt) if callable(self.agent.reply) else self.agent.reply
        yield Text(await reply if inspect.isawaitable(reply) else reply)
