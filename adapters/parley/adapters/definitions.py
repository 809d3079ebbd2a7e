"""Agents and analysers as users write them in their own config."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from parley.core.model import Model

Argv = Annotated[list[str], Field(min_length=1)]


class AgentDefinition(Model):
    """A program of the user's, a profile of a built-in agent, or changes to a built-in one."""

    command: Argv | None = None
    extends: str | None = None
    env: dict[str, str] = {}
    withhold_env: list[str] = []

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.command and self.extends:
            raise ValueError("give either command or extends, not both")
        return self


class AnalyserDefinition(Model):
    """A command that prints SARIF for the files appended to it."""

    command: Argv
    include: list[str] = ["*"]
