"""Claude Code's configuration."""

from functools import partial
from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.reading import item_files
from parley.convert.reading.settings import SettingsReader, mark_disabled
from parley.convert.spec import (
    CommandFormat,
    ConfigSpec,
    HookFormat,
    InstructionFormat,
    PermissionFormat,
    Places,
    RuleFormat,
    ServerFormat,
    SkillFormat,
    SourceFormat,
)
from parley.convert.tree import FileTree
from parley.convert.vocabulary import EVERY_EVENT, MCP, ToolNames
from parley.convert.writing import hooks, permissions, rules, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_TOOLS = ToolNames(names=None, mcp_prefix=MCP)


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".claude",
        instructions=("CLAUDE.md", ".claude/CLAUDE.md"),
        rules=(".claude/rules",),
        commands=(".claude/commands",),
        skills=(".claude/skills",),
        subagents=(".claude/agents",),
        servers=(".mcp.json",),
        hooks=(".claude/settings.json",),
        permissions=(".claude/settings.json",),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(home.folder / "rules",),
        commands=(home.folder / "commands",),
        skills=(home.skills,),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.hooks,),
        permissions=(home.settings,),
    )


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key="maxTurns")
    fields |= subagents.as_tool_list(report, can_deny=True)
    if "tools" in fields:
        fields["tools"] = ", ".join(fields["tools"])
    subagents.save(report, ".md", fields, body)


SPEC = ConfigSpec(
    name="claude",
    title="Claude Code",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=None,
        limit_spans_folders=False,
        follows_imports=True,
        misreads_at_signs=True,
        reads_all_agents_files=False,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=RuleFormat(suffix=".md", has_description=False, limit=None, scope=rules.scope_as_list),
    skills=SkillFormat(
        supported_fields=skills.EVERY_FIELD, fills_arguments=True, runs_shell=True, add_files=None
    ),
    commands=CommandFormat(
        renderer=templates.DollarInsertionRenderer, write=skills.command_as_markdown
    ),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse", "ws"),
        disabled_fields=None,
        entry=servers.without_cwd,
        variable_pattern=None,
        read=None,
        transport_of=lambda entry: str(entry.get("type", "stdio")).removeprefix("streamable-"),
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder="${CLAUDE_PROJECT_DIR}",
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeout",
        units_per_second=1,
        write=hooks.write_grouped,
    ),
    permissions=PermissionFormat(
        translate=permissions.translate_unchanged,
        matches_by_prefix=False,
        write=permissions.write_lists,
    ),
    source=SourceFormat(
        extensions={"rule": ("md",), "command": ("md",), "subagent": ("md",)},
        legacy_instructions=(),
        misplaced_settings=("mcp.json",),
        settings_beside_home=(".mcp.json",),
        has_plugins=True,
        unsupported_manifests=(),
        model_starts_commands=True,
        subagents_need_names=True,
        unscoped_rules_on_request=False,
        server_keys=("mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=partial(item_files.parts_in_dollars, first=0),
        read_subagent=None,
        read_permissions=SettingsReader.permissions,
        after_reading=mark_disabled,
    ),
)
