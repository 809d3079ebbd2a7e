"""A crew's tool, and the turn that calls it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator

from parley.adapters.base import Access
from parley.crew.personas import Persona
from parley.crew.requests import Text
from parley.crew.settings import CrewSettings
from parley.crew.state.rows import masked
from parley.crew.state.turns import Effect, Lease
from parley.crew.store import Store
from parley.engine.project import Project
from parley.engine.tools import FunctionTool

Words = Annotated[Text, AfterValidator(masked)]


@dataclass
class Caller:
    """The one session, in its one turn, that a tool acts for."""

    store: Store
    settings: CrewSettings
    project: Project
    lease: Lease
    persona: Persona
    access: Access
    effects: list[Effect] = field(default_factory=list)  # for when the turn ends
    children: dict[str, str] = field(default_factory=dict)  # among those; personas by id

    @property
    def memory_owner(self) -> tuple[str, str]:
        return self.persona.name, str(self.project.root)


@dataclass(frozen=True)
class Tool(FunctionTool[Caller]):
    skill: str | None  # which a persona must be allowed


def tool(skill: str | None) -> Callable[[Callable[[Caller, Any], Awaitable[str]]], Tool]:
    return lambda function: Tool(function, skill)
