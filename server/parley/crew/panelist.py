"""The target `crew:NAME`: a persona played by its agent, which may only read. No daemon runs."""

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


def guise(name: str) -> PersonaTarget:
    persona = personas.load(name)
    return PersonaTarget(persona.target, partial(PersonaAgent, persona))


class PersonaAgent(Agent):
    """It keeps its agent's name, so that quotas and a project's rules apply to that agent."""

    def __init__(self, persona: personas.Persona, actor: Panelist) -> None:
        agent, self._actor = actor.agent, actor
        self.name, self.vendor, self.title = agent.name, agent.vendor, f"crew:{persona.name}"
        self.multi_turn, self.can_disable_tools = agent.multi_turn, agent.can_disable_tools
        self.turns_at_once = agent.turns_at_once
        self.takes_any_effort = agent.takes_any_effort
        self.reach, self.max_hidden = agent.reach, agent.max_hidden
        known = skills.prompt_section(skills.available(persona))
        parts = filter(None, [personas.prompt_section(persona), known, _READ_ONLY_NOTE])
        self.opening = without_secrets("".join(f"{part}\n\n" for part in parts))

    def status(self) -> AgentStatus:
        return self._actor.agent.status()

    def read_rules(self, folders: Sequence[Path]) -> list[ReadRules]:
        return self._actor.agent.read_rules(folders)

    def invocation(self, spec: Spec) -> Invocation:
        return self._actor.agent.invocation(self._for_actor(spec))

    @asynccontextmanager
    async def open(self, spec: Spec) -> AsyncIterator[Conversation]:
        async with self._actor.agent.open(self._for_actor(spec)) as conversation:
            yield _PersonaConversation(conversation, self.opening)

    def _for_actor(self, spec: Spec) -> Spec:
        if spec.access != "read" or spec.supervision:
            raise AgentError("refused", f"{self.title} can only read.", "Name its agent instead.")
        target = self._actor.target
        return replace(spec, model=target.model, effort=spec.effort or target.effort)


@dataclass
class _PersonaConversation:
    conversation: Conversation
    opening: str

    def send(self, prompt: str) -> AsyncGenerator[AgentEvent]:
        opening, self.opening = self.opening, ""
        return self.conversation.send(opening + prompt)
