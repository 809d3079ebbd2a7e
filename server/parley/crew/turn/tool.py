"""The types behind the crew's tools."""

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
    """The session and turn that a tool acts for."""

    store: CrewStore
    settings: CrewSettings
    project: Project
    lease: TurnLease
    persona: Persona
    access: Access
    effects: list[Effect] = field(default_factory=list)  # for when the turn ends
    children: dict[str, str] = field(
        default_factory=dict
    )  # the personas of the queued children, by id

    @property
    def memory_owner(self) -> tuple[str, str]:
        """The persona and the project folder that the caller's memories belong to."""
        return self.persona.name, str(self.project.root)


@dataclass(frozen=True)
class CrewTool(FunctionTool[ToolCaller]):
    """A tool that a crew's agent can call."""

    skill: str | None  # the skill that a persona needs for it, if any


def tool(skill: str | None) -> Callable[[Callable[[ToolCaller, Any], Awaitable[str]]], CrewTool]:
    """Make a function a tool, for personas that may use `skill`. None is for every persona."""
    return lambda function: CrewTool(function, skill)
