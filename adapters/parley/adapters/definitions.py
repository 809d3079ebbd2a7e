"""Agents and analysers as users write them in their own config."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from parley.core.model import Model

Argv = Annotated[list[str], Field(min_length=1)]
_ADDRESS = r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^\s?#]*)?"

PRESETS = {
    "openrouter": {"base_url": "https://openrouter.ai/api/v1", "api_key_env": "OPENROUTER_API_KEY"},
    "ollama": {"base_url": "http://localhost:11434/v1"},
}


class AgentDefinition(Model):
    """A program or an API of the user's, a profile of another agent, or changes to a built-in."""

    command: Argv | None = Field(None, description="A program, and its arguments.")
    protocol: Literal["text", "acp"] = Field(
        "text", description="What the command speaks: plain text, or the Agent Client Protocol."
    )
    read_only: bool | None = Field(
        None,
        description="You vouch that the command changes no file. Assumed for text, not for ACP.",
    )
    base_url: str | None = Field(None, description="The address of an OpenAI-compatible API.")
    api_key_env: str | None = Field(None, description="The variable that holds the API's key.")
    model: str | None = Field(None, description="The API's model, when a target names none.")
    temperature: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="The API's own when unset."
    )
    extends: str | None = Field(None, description="A built-in agent, or an API, to start from.")
    env: dict[str, str] = Field({}, description="Variables to set for it.")
    withhold_env: list[str] = Field([], description="Variables to keep from it.")
    ignore_project_provider: bool = Field(
        False, description="Use your own provider, also where a project's settings name another."
    )

    @field_validator("base_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not (re.fullmatch(_ADDRESS, url) and urlsplit(url).port != 0):
            raise ValueError(
                "write an address such as http://localhost:11434/v1, with no password or query"
            )
        return url

    @field_validator("api_key_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch("[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of a variable, in capitals, and never the key itself")
        return name

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.command, self.extends, self.base_url))) > 1:
            raise ValueError("give only one of command, extends and base_url")
        if not self.command and (self.protocol != "text" or self.read_only is not None):
            raise ValueError("protocol and read_only describe a command")
        return self


class AnalyserDefinition(Model):
    """A command that prints SARIF for the files appended to it."""

    command: Argv
    include: list[str] = ["*"]
