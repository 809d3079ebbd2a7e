"""Qwen Code's configuration."""

from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.reading import item_files
from parley.convert.reading.settings import SettingsReader, mark_disabled
from parley.convert.spec import (
    SHARED_SKILLS,
    CommandFormat,
    ConfigSpec,
    Fields,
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

_TOOLS = ToolNames(
    names={
        "Read": "read_file",
        "Glob": "glob",
        "Grep": "grep_search",
        "LS": "list_directory",
        "Write": "write_file",
        "Edit": "edit",
        "Bash": "run_shell_command",
        "WebFetch": "web_fetch",
        "WebSearch": "web_search",
        "TodoWrite": "todo_write",
        "Skill": "skill",
        "Task": "agent",
    },
    mcp_prefix=MCP,
)
_MAX_HOOK_SECONDS = 999  # it takes more as milliseconds


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".qwen",
        instructions=("AGENTS.md", "QWEN.md"),
        rules=(".qwen/rules",),
        commands=(".qwen/commands",),
        skills=(SHARED_SKILLS, ".qwen/skills"),
        subagents=(".qwen/agents",),
        servers=(".qwen/settings.json",),
        hooks=(".qwen/settings.json",),
        permissions=(".qwen/settings.json",),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(home.folder / "rules",),
        commands=(home.folder / "commands",),
        skills=(home.shared_skills, home.skills),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.settings,),
        permissions=(home.settings,),
    )


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key="maxTurns")
    fields |= subagents.as_tool_list(report, can_deny=False)
    subagents.save(report, ".md", fields, subagents.without_templates(report, body))


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    server = servers.rewrite_variables(report, server, "${{{}}}")
    server |= servers.carry_fields(report, "timeout", *servers.TOOL_FILTERS)
    if report.item.fields["type"] == "http":
        return servers.rename_keys(server, url="httpUrl")
    return server


def _read_transport(file: SettingsReader, name: str, given: Fields, fields: Fields) -> None:
    """Mark a server with only a `url` as SSE, as Qwen Code takes it."""
    if "url" in given and not {"type", "command"} & given.keys():
        fields["type"] = "sse"


SPEC = ConfigSpec(
    name="qwen",
    title="Qwen Code",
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
        supported_fields=(skills.MANUAL_ONLY, "user-invocable", "argument-hint", "when_to_use"),
        fills_arguments=False,
        runs_shell=False,
        add_files=None,
    ),
    commands=CommandFormat(renderer=templates.BraceRenderer, write=skills.command_as_markdown),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields=None,
        entry=_server_entry,
        variable_pattern=r"\$([A-Za-z_]\w*)",
        read=_read_transport,
        transport_of=lambda entry: "http" if "httpUrl" in entry else "sse",
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder="${QWEN_PROJECT_DIR}",
        max_seconds=_MAX_HOOK_SECONDS,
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
        extensions={"rule": ("md",), "command": ("md", "toml"), "subagent": ("md",)},
        legacy_instructions=(),
        misplaced_settings=(),
        settings_beside_home=(),
        has_plugins=False,
        unsupported_manifests=("qwen-extension.json", "gemini-extension.json"),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_on_request=False,
        server_keys=("mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=item_files.parts_in_braces,
        read_subagent=item_files.translate_tools,
        read_permissions=SettingsReader.permissions,
        after_reading=mark_disabled,
    ),
)
