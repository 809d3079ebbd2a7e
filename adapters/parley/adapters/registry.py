"""The built-in agents, and those that the user's config adds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parley.adapters.agents import (
    aider,
    amazon_q,
    antigravity,
    claude,
    codex,
    copilot,
    cursor,
    gemini,
    goose,
    kimi,
    opencode,
    qwen,
)
from parley.adapters.base import Agent
from parley.adapters.cli_description import CliDescription
from parley.adapters.definitions import PRESETS, AgentDefinition
from parley.adapters.running import user_command
from parley.adapters.running.endpoint_agent import EndpointAgent
from parley.adapters.running.program_agent import ProgramAgent
from parley.core.errors import UsageError

# In the order in which they fill the default panel.
_MODULES = (
    claude,
    codex,
    gemini,
    copilot,
    opencode,
    qwen,
    kimi,
    aider,
    cursor,
    goose,
    amazon_q,
    antigravity,
)
BUILT_IN: dict[str, CliDescription] = {module.CLI.name: module.CLI for module in _MODULES}

INSTRUCTION_FILES: tuple[str, ...] = tuple(
    dict.fromkeys(name for cli in BUILT_IN.values() for name in cli.instruction_files)
)


def load_agents(
    definitions: Mapping[str, AgentDefinition], folders: Sequence[Path]
) -> dict[str, Agent]:
    """Return every agent by name, installed or not. `folders` comes from `search_path`."""
    definitions_by_name = {**dict.fromkeys(BUILT_IN, AgentDefinition()), **definitions}
    return {name: _load_agent(name, definitions_by_name, folders) for name in definitions_by_name}


def load_presets() -> dict[str, Agent]:
    """Return the APIs that a target may name with no config, such as `ollama`.

    They appear in lists of agents only once the config names them.
    """
    return {name: _load_agent(name, {name: AgentDefinition()}, ()) for name in PRESETS}


def _load_agent(
    name: str, definitions_by_name: Mapping[str, AgentDefinition], folders: Sequence[Path]
) -> Agent:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError(
            f"{name!r} cannot be written in a target.",
            "Name the agent with letters, digits, dots and dashes.",
        )
    definition = definitions_by_name[name]
    origin = definition.extends or name
    api: dict[str, Any] = (
        PRESETS.get(origin, {})
        | _set_fields(definitions_by_name.get(origin))
        | _set_fields(definition)
    )
    if "base_url" in api and not definition.command:
        return EndpointAgent(name, origin, AgentDefinition.model_construct(**api))
    cli = _cli_description(name, definition)
    if stray := _set_fields(definition).keys() & {"api_key_env", "model", "temperature"}:
        raise UsageError(
            f"agents.{name} sets {', '.join(sorted(stray))}, which only an API takes.",
            f"Remove that. To choose a model, write the target as {name}:MODEL.",
        )
    return ProgramAgent(name, cli, definition, folders)


def _set_fields(definition: AgentDefinition | None) -> dict[str, Any]:
    fields = definition.model_fields_set if definition else ()
    return {name: value for name in fields if (value := getattr(definition, name)) is not None}


def _cli_description(name: str, definition: AgentDefinition) -> CliDescription:
    if definition.command:
        own = user_command.describe(name, definition)
        return replace(own, title=BUILT_IN[name].title) if name in BUILT_IN else own
    if cli := BUILT_IN.get(definition.extends or name):
        return cli
    problem = f"extends {definition.extends!r}" if definition.extends else "has no command"
    raise UsageError(
        f"agents.{name} {problem}, and is not a built-in agent.",
        f"Give it a command or a base_url, or set extends to one of: {', '.join(BUILT_IN)}.",
    )
