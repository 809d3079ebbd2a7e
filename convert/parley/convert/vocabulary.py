"""What each agent calls its tools and its hook events, and how it writes a variable."""

import re
from typing import NamedTuple

from parley.convert.pack import listed

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
WRITING_TOOLS = {"Edit", "Write", "NotebookEdit"}


def _columns(agents: str, table: str) -> dict[str, dict[str, str]]:
    rows = [line.split() for line in table.strip().splitlines()]
    return {
        agent: {row[0]: row[column] for row in rows if row[column] != "-"}
        for column, agent in enumerate(agents.split(), 1)
    }


TOOLS = _columns(
    "gemini qwen opencode antigravity cursor",
    """
    Read      read_file         read_file         read      view_file            Read
    Glob      glob              glob              glob      find_by_name         -
    Grep      grep_search       grep_search       grep      grep_search          Grep
    LS        list_directory    list_directory    list      list_dir             -
    Write     write_file        write_file        edit      write_to_file        Write
    Edit      replace           edit              edit      replace_file_content Write
    Bash      run_shell_command run_shell_command bash      run_command          Shell
    WebFetch  web_fetch         web_fetch         webfetch  read_url_content     WebFetch
    WebSearch google_web_search web_search        websearch search_web           -
    TodoWrite write_todos       todo_write        todowrite -                    -
    Skill     activate_skill    skill             skill     -                    -
    Task      -                 agent             task      -                    Task
    """,
)
EVENTS = _columns(
    "gemini cursor antigravity",
    """
    PreToolUse         BeforeTool   preToolUse         PreToolUse
    PostToolUse        AfterTool    postToolUse        PostToolUse
    PostToolUseFailure -            postToolUseFailure -
    UserPromptSubmit   BeforeAgent  beforeSubmitPrompt -
    Stop               AfterAgent   stop               Stop
    SessionStart       SessionStart sessionStart       SessionStart
    SessionEnd         SessionEnd   sessionEnd         -
    PreCompact         PreCompress  preCompact         -
    PostCompact        -            -                  -
    SubagentStart      -            subagentStart      -
    SubagentStop       -            subagentStop       -
    PermissionRequest  -            -                  -
    Notification       Notification -                  -
    """,
)
_EVERY_EVENT = {*EVENTS["gemini"], *EVENTS["cursor"], "PostCompact", "PermissionRequest"}
EVENTS |= {agent: {e: e for e in _EVERY_EVENT} for agent in ("claude", "qwen", "kimi", "copilot")}
EVENTS["codex"] = {e: e for e in _EVERY_EVENT - {"PostToolUseFailure", "Notification"}}

_SYNONYMS = {"MultiEdit": "Edit", "Agent": "Task"}
_MCP_PREFIX = {"gemini": "mcp_", "opencode": ""}


class Rule(NamedTuple):
    """A tool, or some uses of it: `Bash(npm test)`."""

    tool: str
    pattern: str = ""

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool


def rule(text: str) -> Rule:
    tool, _, pattern = text.strip().partition("(")
    pattern = pattern.removesuffix(")")
    if tool == "Bash":
        pattern = re.sub(r":\*$", " *", pattern)
    return Rule(_SYNONYMS.get(tool, tool), "" if pattern == "*" else pattern)


def rules(value: object) -> list[Rule]:
    words = (re.findall(r"[^\s(]+(?:\(.*?\)(?!\S))?", member) for member in listed(value))
    return [rule(word) for group in words for word in group]


def tool_for(agent: str, tool: str) -> str | None:
    if agent not in TOOLS:
        return tool
    if not tool.startswith("mcp__"):
        return TOOLS[agent].get(tool)
    if agent in _MCP_PREFIX:
        server, _, name = tool.removeprefix("mcp__").partition("__")
        return f"{_MCP_PREFIX[agent]}{server}_{name or '*'}"
    return tool if agent == "qwen" else None


def tool_from(agent: str, name: str) -> str:
    if agent == "gemini" and name.startswith("mcp_"):
        return "mcp__" + name.removeprefix("mcp_").replace("_", "__", 1).removesuffix("__*")
    return {own: tool for tool, own in TOOLS.get(agent, {}).items()}.get(name, name)


def event_from(agent: str, name: str) -> str:
    return {own: event for event, own in EVENTS[agent].items()}.get(name, name)
