"""The target `crew:NAME`, which puts a persona on a panel. It only reads, and needs no daemon."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from parley.adapters.base import (
    Agent,
    AgentError,
    AgentEvent,
    AgentStatus,
    Conversation,
    Invocation,
    Spec,
)
from parley.adapters.read_access.policy import ReadRules
from parley.core.secrets import without_secrets
from parley.crew import personas
from parley.crew.personas import skills
from parley.engine.agents.roster import Panelist, PersonaTarget

_READ_ONLY_NOTE = (
    "# The request\n\nHere you work alone, and can only read. Where the request below asks for a"
    " form of reply, use that form."
)


def persona_target(name: str) -> PersonaTarget:
    """Return the target for a persona. This is the entry point of `crew:` targets."""
    persona = personas.load(name)
    return PersonaTarget(persona.target, partial(PersonaAgent, persona))


class PersonaAgent(Agent):
    """An agent whose first prompt starts with a persona.

    It keeps the real agent's name, so that quotas and a project's rules apply to that agent.
    """

    def __init__(self, persona: personas.Persona, panelist: Panelist) -> None:
        agent = panelist.agent
        self._panelist = panelist
        self.name = agent.name
        self.vendor = agent.vendor
        self.title = f"crew:{persona.name}"
        self.multi_turn = agent.multi_turn
        self.toolless = agent.toolless
        self.turns_at_once = agent.turns_at_once
        self.takes_any_effort = agent.takes_any_effort
        self.reach = agent.reach
        self.max_hidden = agent.max_hidden
        skill_texts = skills.prompt_section(skills.available(persona))
        parts = filter(None, [personas.prompt_section(persona), skill_texts, _READ_ONLY_NOTE])
        self.opening = without_secrets("".join(f"{part}\n\n" for part in parts))

    def status(self) -> AgentStatus:
        return self._panelist.agent.status()

    def read_rules(self, folders: Sequence[Path]) -> list[ReadRules]:
        return self._panelist.agent.read_rules(folders)

    def invocation(self, spec: Spec) -> Invocation:
        return self._panelist.agent.invocation(self._panelist_spec(spec))

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        async with self._panelist.agent.open(self._panelist_spec(spec)) as conversation:
            yield _PersonaConversation(conversation, self.opening)

    def _panelist_spec(self, spec: Spec) -> Spec:
        if spec.access != "read" or spec.supervision:
            raise AgentError("refused", f"{self.title} can only read.", "Name its agent instead.")
        target = self._panelist.target
        return replace(spec, model=target.model, effort=spec.effort or target.effort)


@dataclass
class _PersonaConversation:
    """A conversation that puts `opening` before its first prompt."""

    conversation: Conversation
    opening: str

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        opening = self.opening
        self.opening = ""
        return self.conversation.send(opening + prompt)
