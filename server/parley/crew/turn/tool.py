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
from parley.crew.state.turns import Effect, TurnLease
from parley.crew.store import CrewStore
from parley.engine.agents.function_tool import FunctionTool
from parley.engine.project import Project

MaskedText = Annotated[Text, AfterValidator(masked)]


@dataclass
class ToolCaller:
    """The one session, in its one turn, that a tool acts for."""

    store: CrewStore
    settings: CrewSettings
    project: Project
    lease: TurnLease
    persona: Persona
    access: Access
    effects: list[Effect] = field(default_factory=list)  # for when the turn ends
    children: dict[str, str] = field(default_factory=dict)  # among those; personas by id

    @property
    def memory_owner(self) -> tuple[str, str]:
        return self.persona.name, str(self.project.root)


@dataclass(frozen=True)
class CrewTool(FunctionTool[ToolCaller]):
    skill: str | None  # which a persona must be allowed


def tool(skill: str | None) -> Callable[[Callable[[ToolCaller, Any], Awaitable[str]]], CrewTool]:
    return lambda function: CrewTool(function, skill)
