"""Kimi's configuration."""

from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.reading.settings import SettingsReader
from parley.convert.spec import (
    SHARED_SKILLS,
    CommandFormat,
    ConfigSpec,
    Fields,
    HookFormat,
    InstructionFormat,
    PermissionFormat,
    Places,
    ServerFormat,
    SkillFormat,
)
from parley.convert.storing.outputs import SettingOutput
from parley.convert.tree import FileTree
from parley.convert.vocabulary import EVERY_EVENT, MCP, ToolNames, ToolRule
from parley.convert.writing import hooks, permissions, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_TOOLS = ToolNames(names=None, mcp_prefix=MCP)


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".kimi-code",
        instructions=("AGENTS.md", ".kimi-code/AGENTS.md"),
        rules=(),
        commands=(".kimi-code/skills",),
        skills=(SHARED_SKILLS, ".kimi-code/skills"),
        subagents=(".kimi-code/agents",),
        servers=(".kimi-code/mcp.json",),
        hooks=(),
        permissions=(),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(),
        commands=(home.skills,),
        skills=(home.shared_skills, home.skills),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.settings,),
        permissions=(home.settings,),
    )


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key=None)
    fields |= subagents.as_tool_list(report, can_deny=True)
    subagents.save(report, ".md", fields, subagents.without_templates(report, body))


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    if "command" in server:
        return servers.local_without_variables(report, server)[
            0
        ]  # the server inherits the whole environment
    server, token, named = servers.remote_without_variables(report, server)
    for header in named:
        report.mark_dropped("headers", f"{header} cannot come from a variable", warning=True)
    sse = {"transport": "sse"} if report.item.fields["type"] == "sse" else {}
    return server | sse | ({"bearerTokenEnvVar": token} if token else {})


def _read_token(file: SettingsReader, name: str, given: Fields, fields: Fields) -> None:
    if token := given.get("bearerTokenEnvVar"):
        fields.setdefault("headers", {})["Authorization"] = f"Bearer ${{{token}}}"


def _write_hook(report: ItemReport, hook: hooks.TargetHook) -> None:
    value = {"event": hook.event, **hook.matcher, **hook.handler}
    report.add_output(SettingOutput(report.target.hooks[0], ("hooks",), value, in_list=True))


def _translate_permission(decision: str, rule: ToolRule) -> object:
    return {"decision": decision, "pattern": str(rule)}


def _write_permissions(translated: list[permissions.TargetPermission]) -> None:
    """Write all the rules as one entry, to keep their order: the first match wins."""
    path = translated[0].report.target.permissions[0]
    entry = SettingOutput(path, ("permission",), {"rules": [value for _, _, value in translated]})
    for report, _, _ in translated:
        report.add_output(entry)


SPEC = ConfigSpec(
    name="kimi",
    title="Kimi",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=32 * 1024,
        limit_spans_folders=False,
        follows_imports=False,
        misreads_at_signs=False,
        reads_all_agents_files=False,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=None,
    skills=SkillFormat(
        supported_fields=(skills.MANUAL_ONLY, "arguments"),
        fills_arguments=True,
        runs_shell=False,
        add_files=None,
    ),
    commands=CommandFormat(renderer=templates.DollarRenderer, write=skills.command_as_skill),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields={"enabled": False},
        entry=_server_entry,
        variable_pattern=None,
        read=_read_token,
        transport_of=lambda entry: entry.get("transport", "http"),
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder=hooks.GIT_ROOT,
        max_seconds=600,
        timeout_key="timeout",
        units_per_second=1,
        write=_write_hook,
    ),
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=False, write=_write_permissions
    ),
    source=None,
)
