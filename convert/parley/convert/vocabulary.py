"""The names that a pack uses for tools, hook events and variables. They are Claude Code's."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from parley.convert.pack import as_list

# `${NAME}` or `${NAME:-default}`. The default can hold variables too, two deep.
VARIABLE = re.compile(r"\$\{(\w+)(?::-((?:\$\{(?:\$\{[^{}]*\}|[^{}])*\}|[^}])*))?\}")
PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
WRITING_TOOLS = {"Edit", "Write", "NotebookEdit"}
EVERY_TOOL = (
    "Read",
    "Glob",
    "Grep",
    "LS",
    "Write",
    "Edit",
    "Bash",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
    "Skill",
    "Task",
)
EVERY_EVENT = (
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "UserPromptSubmit",
    "Stop",
    "SessionStart",
    "SessionEnd",
    "PreCompact",
    "SubagentStart",
    "SubagentStop",
    "PostCompact",
    "PermissionRequest",
    "Notification",
)
MCP = "mcp__"

_SYNONYMS = {"MultiEdit": "Edit", "Agent": "Task"}


def variable_names(text: str) -> list[str]:
    """The variables that a text uses, including those in another's default."""
    names = []
    for name, default in VARIABLE.findall(text):
        names += [name, *variable_names(default)]
    return names


def quote_keeping_variables(word: str) -> str:
    """Quote one word of a shell command so that only its variables are expanded."""
    return f'"{_escape_around_variables(word)}"'


def _escape_around_variables(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return f"\\{match[0]}"
        return f"${{{name}:-{_escape_around_variables(default)}}}" if default else f"${{{name}}}"

    return re.sub(VARIABLE.pattern + r'|[\\"$`]', escape, text)


class ToolRule(NamedTuple):
    """A tool, or some uses of it: `Bash(npm test)`."""

    tool: str
    pattern: str = ""

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool


def parse_tool_rule(text: str) -> ToolRule:
    """Parse one rule, such as `Bash(git push:*)`."""
    tool, _, pattern = text.strip().partition("(")
    pattern = pattern.removesuffix(")")
    if tool == "Bash":
        pattern = re.sub(r":\*$", " *", pattern)
    return ToolRule(_SYNONYMS.get(tool, tool), "" if pattern == "*" else pattern)


def parse_tool_rules(value: object) -> list[ToolRule]:
    """Parse a field that lists rules, with commas or spaces between them."""
    return [rule for member in as_list(value) for rule in _rules_in(member)]


@lru_cache(maxsize=1024)  # each target asks several times for each subagent
def _rules_in(text: str) -> tuple[ToolRule, ...]:
    return tuple(map(parse_tool_rule, re.findall(r"[^\s(]+(?:\(.*?\)(?!\S))?", text)))


class ToolNames(NamedTuple):
    """What one agent calls its tools."""

    names: Mapping[str, str] | None  # by Claude Code's names. None if it takes those
    mcp_prefix: str | None  # of a server's tools. None if they cannot be named

    def to_agent(self, tool: str) -> str | None:
        """The agent's name for one of the pack's tools, if it has that tool."""
        if not tool.startswith(MCP):
            return tool if self.names is None else self.names.get(tool)
        if self.mcp_prefix is None:
            return None
        if self.mcp_prefix == MCP:
            return tool
        server, _, name = tool.removeprefix(MCP).partition("__")
        return f"{self.mcp_prefix}{server}_{name or '*'}"

    def to_pack(self, name: str) -> str:
        """The pack's name for one of the agent's tools."""
        prefix = self.mcp_prefix
        if prefix and prefix != MCP and name.startswith(prefix):
            return MCP + name.removeprefix(prefix).replace("_", "__", 1).removesuffix("__*")
        return {own: tool for tool, own in (self.names or {}).items()}.get(name, name)
