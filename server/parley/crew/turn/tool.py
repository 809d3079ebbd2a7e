"""A crew tool is an async function. Its name, docstring and arguments are what an agent sees."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

from pydantic import AfterValidator

from parley.adapters.base import Access
from parley.core.model import Model
from parley.core.tool_schemas import meant
from parley.crew.personas import Persona
from parley.crew.requests import Text
from parley.crew.settings import CrewSettings
from parley.crew.state.rows import masked
from parley.crew.state.turns import Effect, Lease
from parley.crew.store import Store
from parley.engine.config import validated
from parley.engine.project import Project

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


@dataclass(frozen=True)
class Tool:
    function: Callable[[Caller, Any], Awaitable[str]]
    skill: str | None  # which a persona must be allowed

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def arguments(self) -> type[Model]:
        model: type[Model] = get_type_hints(self.function)["given"]
        return model

    async def __call__(self, caller: Caller, given: Mapping[str, object]) -> str:
        return await self.function(caller, validated(self.arguments, meant(given), "Bad arguments"))


def tool(skill: str | None) -> Callable[[Callable[[Caller, Any], Awaitable[str]]], Tool]:
    return lambda function: Tool(function, skill)
