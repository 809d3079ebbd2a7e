"""opencode's configuration."""

import re
from collections.abc import Iterator
from functools import partial
from operator import eq
from pathlib import Path
from posixpath import basename

from parley.adapters.homes import AgentHome
from parley.convert import markup, templates
from parley.convert.pack import Item
from parley.convert.reading import item_files
from parley.convert.reading.settings import SettingsReader, permission_item
from parley.convert.spec import (
    SHARED_SKILLS,
    CommandFormat,
    ConfigSpec,
    Fields,
    InstructionFormat,
    PermissionFormat,
    Places,
    ServerFormat,
    SkillFormat,
    SourceFormat,
)
from parley.convert.storing.outputs import SettingOutput
from parley.convert.tree import FileTree
from parley.convert.vocabulary import ToolNames, ToolRule, parse_tool_rule
from parley.convert.writing import permissions, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_NAMES = {
    "Read": "read",
    "Glob": "glob",
    "Grep": "grep",
    "LS": "list",
    "Write": "edit",
    "Edit": "edit",
    "Bash": "bash",
    "WebFetch": "webfetch",
    "WebSearch": "websearch",
    "TodoWrite": "todowrite",
    "Skill": "skill",
    "Task": "task",
}
_TOOLS = ToolNames(_NAMES, mcp_prefix="")
_FALLBACK = "CLAUDE.md"


def _in_project(tree: FileTree) -> Places[str]:
    settings = "opencode.jsonc" if tree.exists("opencode.jsonc") else "opencode.json"
    return Places(
        home=".opencode",
        instructions=("AGENTS.md", ".opencode/instructions.md"),
        rules=(),
        commands=(".opencode/commands", ".opencode/command"),
        skills=(SHARED_SKILLS, ".opencode/skills", ".opencode/skill", ".claude/skills"),
        subagents=(".opencode/agents", ".opencode/agent"),
        servers=(settings,),
        hooks=(),
        permissions=(settings,),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(),
        commands=(home.folder / "commands", home.folder / "command"),
        skills=(
            home.shared_skills,
            home.skills,
            home.folder / "skill",
            Path.home() / ".claude/skills",
        ),
        subagents=(home.folder / "agents", home.folder / "agent"),
        servers=(home.servers,),
        hooks=(),
        permissions=(home.settings,),
    )


def _register(report: ItemReport, path: str) -> None:
    """List a file other than AGENTS.md in the settings, so that opencode reads it."""
    is_fallback = basename(path) == basename(report.item.path) == _FALLBACK
    if is_fallback or path.endswith("/instructions.md"):
        report.add_output(
            SettingOutput(report.target.servers[0], ("instructions",), path, in_list=True)
        )


class _Renderer(templates.DollarInsertionRenderer):
    """Writes placeholders for opencode, which counts from `$1` and has no escapes."""

    def literal(self, text: str) -> str:
        if "!`" in text:
            self.changes["text"] = "a space keeps !` from running a command"
        return templates.DollarRenderer.literal(self, text.replace("!`", "! `"))

    def argument(self, index: int) -> str:
        return f"${index + 1}"

    def shell(self, command: str) -> str:
        self.risks["shell"] = "runs without asking, whatever the permissions say"
        return super().shell(command)


def _write_command(report: ItemReport, fields: Fields, body: str) -> None:
    path, body = skills.place_command(report, body, "/")
    fields = {"description": report.description(10**9), **fields}
    report.mark_carried(skills.MANUAL_ONLY)  # the model never starts a command there
    if report.item.fields.get("context") == "fork":
        fields["subtask"] = True
        report.mark_adapted("context", "it runs as a subtask")
    report.add_file(f"{path}.md", markup.format_markdown(fields, body, report.notice))


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key="steps")
    del fields["name"]  # the path is the name
    fields = {"description": fields["description"], "mode": "subagent", **fields}
    if subagents.is_restricted(report.item):
        fields["permission"] = _denials(report, subagents.carry_restrictions(report))
    subagents.save(report, ".md", fields, body)


def _denials(report: ItemReport, usable: list[str]) -> dict[str, str]:
    """Deny each tool that is not `usable`. An `allow` would skip the user's own questions."""
    agent = report.item
    kept = {_TOOLS.to_agent(tool) for tool in usable}
    names = [own for own in _NAMES.values() if own not in kept]
    names += [
        _TOOLS.to_agent(tool) or ""
        for tool in sorted(subagents.denied_tools(agent))
        if "__" in tool
    ]
    if subagents.allowed_tools(agent) is not None:
        servers = {tool.split("__")[1] for tool in usable if tool.startswith("mcp__")}
        names += [f"{name}_*" for name in report.job.servers if name not in servers]
        text = "MCP tools are denied by whole server, and only for the pack's own servers"
        report.mark_adapted("tools", text, warning=True)
    if "edit" in kept and not {"Edit", "Write"} <= set(usable):
        report.mark_adapted("tools", "one permission covers both Edit and Write", warning=True)
    return dict.fromkeys(names, "deny")


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    server = servers.rename_keys(
        servers.rewrite_variables(report, server, "{{env:{}}}"), env="environment"
    )
    if "url" in server:
        return {"type": "remote", **server}
    command = [server.pop("command"), *server.pop("args", [])]
    return {"type": "local", "command": command, **server}


def _translate_permission(decision: str, rule: ToolRule) -> object:
    tool = _TOOLS.to_agent(rule.tool)
    if tool is None:
        return None
    if not rule.pattern:
        return tool, "*"
    if tool == "bash":
        return tool, rule.pattern
    path = permissions.project_path(rule) if tool in ("read", "edit") else None
    if path is None or (decision == "allow" and re.search(r"(?<!\*)\*(?!\*)", path)):
        return None  # there, one * also crosses folders
    path = path.replace("**/", "*").replace("**", "*")
    return tool, path if decision == "allow" or path.startswith("*") else f"*{path}"


def _write_permissions(translated: list[permissions.TargetPermission]) -> None:
    """Write each tool's rules as one entry, to keep their order: the last match wins."""
    tables: dict[str, dict[str, str]] = {}
    for _, decision, (tool, pattern) in reversed(translated):
        tables.setdefault(tool, {}).pop(pattern, None)
        tables[tool][pattern] = decision
    for report, _, (tool, _) in translated:
        table = tables[tool]
        value = table["*"] if [*table] == ["*"] else table
        path = report.target.permissions[0]
        is_same = partial(eq, table) if isinstance(value, str) else None
        report.add_output(SettingOutput(path, ("permission", tool), value, is_same=is_same))


def _read_subagent(fields: Fields, tools: ToolNames) -> None:
    """Turn a subagent's maps of tools into `disallowedTools`. The rest stays, to be reported."""
    denied = set()
    known = {"*", *_NAMES.values(), *map(str.lower, _NAMES)}
    rest: Fields = {}
    for key in ("tools", "permission"):
        if isinstance(given := fields.get(key), dict):
            denied |= {name for name, decision in given.items() if decision in ("false", "deny")}
            allowed = {name for name, decision in given.items() if decision in ("true", "allow")}
            del fields[key]
            rest |= {
                n: decision for n, decision in given.items() if n not in allowed | (denied & known)
            }
            if "*" in denied:
                denied |= set(_NAMES.values()) - allowed
    if rest:
        fields["permission"] = rest
    off = [tool for tool, own in _NAMES.items() if {own, tool.lower()} & denied]
    if off:
        fields["disallowedTools"] = [*off, "NotebookEdit"] if "Edit" in off else off
    if fields.get("mode") == "subagent":
        del fields["mode"]


def _read_permissions(file: SettingsReader, key: str, table: object) -> Iterator[Item]:
    table = {"*": table} if isinstance(table, str) else table
    for name, given in file.expect(dict, table, "permission").items():
        if file.is_generated(("permission", name), given):
            continue
        tools = [tool for tool, own in _NAMES.items() if name in (own, "*")]
        for pattern, decision in (given if isinstance(given, dict) else {"*": given}).items():
            if not tools or decision not in ("allow", "ask", "deny"):
                yield file.setting(f"permission.{name}")
                continue
            for tool in tools:
                yield permission_item(file.path, decision, parse_tool_rule(f"{tool}({pattern})"))


SPEC = ConfigSpec(
    name="opencode",
    title="opencode",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=None,
        limit_spans_folders=False,
        follows_imports=False,
        misreads_at_signs=False,
        reads_all_agents_files=False,
        override=None,
        fallback=_FALLBACK,
        register=_register,
    ),
    rules=None,
    skills=SkillFormat(
        supported_fields=(), fills_arguments=False, runs_shell=False, add_files=None
    ),
    commands=CommandFormat(renderer=_Renderer, write=_write_command),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcp",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields={"enabled": False},
        entry=_server_entry,
        variable_pattern=r"\{env:(\w+)\}",
        read=None,
        transport_of=lambda entry: None,
    ),
    hooks=None,
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=False, write=_write_permissions
    ),
    source=SourceFormat(
        extensions={"command": ("md",), "subagent": ("md",)},
        legacy_instructions=(),
        misplaced_settings=(),
        settings_beside_home=("opencode.json", "opencode.jsonc"),
        has_plugins=False,
        unsupported_manifests=(),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_on_request=False,
        server_keys=("mcp", "mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=partial(item_files.parts_in_dollars, first=1),
        read_subagent=_read_subagent,
        read_permissions=_read_permissions,
        after_reading=None,
    ),
)
