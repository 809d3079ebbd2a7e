"""The built-in agents, and those that the user's config adds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from parley.adapters import command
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
from parley.adapters.definitions import AgentDefinition
from parley.adapters.description import Cli
from parley.adapters.program import ProgramAgent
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
BUILT_IN: dict[str, Cli] = {module.CLI.name: module.CLI for module in _MODULES}

INSTRUCTION_FILES: tuple[str, ...] = tuple(
    dict.fromkeys(name for cli in BUILT_IN.values() for name in cli.instruction_files)
)


def load_agents(
    definitions: Mapping[str, AgentDefinition], folders: Sequence[Path]
) -> dict[str, Agent]:
    """Every agent by name, installed or not. `folders` comes from `search_path`."""
    everyone = {**dict.fromkeys(BUILT_IN, AgentDefinition()), **definitions}
    return {
        name: ProgramAgent(name, _describe(name, definition), definition, folders)
        for name, definition in everyone.items()
    }


def _describe(name: str, definition: AgentDefinition) -> Cli:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise UsageError(
            f"{name!r} cannot be written in a target.",
            "Name the agent with letters, digits, dots and dashes.",
        )
    if definition.command:
        own = command.describe(name, definition.command)
        return replace(own, title=BUILT_IN[name].title) if name in BUILT_IN else own
    if cli := BUILT_IN.get(definition.extends or name):
        return cli
    problem = f"extends {definition.extends!r}" if definition.extends else "has no command"
    raise UsageError(
        f"agents.{name} {problem}, and is not a built-in agent.",
        f"Give it a command, or set extends to one of: {', '.join(BUILT_IN)}.",
    )
