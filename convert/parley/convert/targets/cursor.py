"""Cursor's configuration."""

from functools import partial
from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.reading import item_files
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
    RuleFormat,
    ServerFormat,
    SkillFormat,
    SourceFormat,
)
from parley.convert.tree import FileTree
from parley.convert.vocabulary import ToolNames, ToolRule
from parley.convert.writing import hooks, permissions, rules, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_TOOLS = ToolNames(
    names={
        "Read": "Read",
        "Grep": "Grep",
        "Write": "Write",
        "Edit": "Write",
        "Bash": "Shell",
        "WebFetch": "WebFetch",
        "Task": "Task",
    },
    mcp_prefix=None,
)


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".cursor",
        instructions=("AGENTS.md",),
        rules=(".cursor/rules",),
        commands=(".cursor/skills", ".cursor/commands"),
        skills=(SHARED_SKILLS, ".cursor/skills", ".claude/skills", ".codex/skills"),
        subagents=(".cursor/agents", ".claude/agents"),
        servers=(".cursor/mcp.json",),
        hooks=(".cursor/hooks.json", ".claude/settings.json"),
        permissions=(".cursor/cli.json",),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(),
        rules=(),
        commands=(home.skills, home.folder / "commands"),
        skills=(
            home.shared_skills,
            home.skills,
            Path.home() / ".claude/skills",
            Path.home() / ".codex/skills",
        ),
        subagents=(home.folder / "agents", Path.home() / ".claude/agents"),
        servers=(home.servers,),
        hooks=(home.folder / "hooks.json", Path.home() / ".claude/settings.json"),
        permissions=(home.settings,),
    )


def _rule_scope(paths: list[str] | None) -> Fields:
    if not paths:
        return {"alwaysApply": True}
    return {"globs": rules.joined_globs(paths), "alwaysApply": False}


def _write_subagent(report: ItemReport) -> None:
    # A copy of its own wins over the original, and can at least be read-only.
    if subagents.is_found_in_place(report) and not subagents.is_read_only(report.item):
        report.mark_read_in_place(("name", "description"))
        return
    fields, body = subagents.common_fields_and_body(report, turns_key=None)
    fields |= subagents.as_read_only(report, {"readonly": True})
    subagents.save(report, ".md", fields, body)


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    server = servers.without_cwd(report, servers.rewrite_variables(report, server, "${{env:{}}}"))
    return server if "command" in server else servers.rename_keys(server, type="")


def _translate_permission(decision: str, rule: ToolRule) -> object:
    if decision == "ask":
        return None
    if rule.tool == "Bash":
        command, _, words = rule.pattern.partition(" ")
        if decision == "allow" and command and not words:  # it would allow any arguments too
            return None
        return f"Shell({command}:{words})" if words.strip("*") else f"Shell({command or '*'})"
    if rule.tool.startswith("mcp__"):
        server, _, name = rule.tool.removeprefix("mcp__").partition("__")
        return f"Mcp({server}:{name or '*'})"
    if rule.tool == "WebFetch":
        return f"WebFetch({rule.pattern.removeprefix('domain:') or '*'})"
    tool = _TOOLS.to_agent(rule.tool)
    path = permissions.project_path(rule) if tool in ("Read", "Write") else None
    return None if path is None else f"{tool}({path or '**'})"


def _read_shell_rule(pattern: str) -> str:
    """Rewrite Cursor's `command:arguments` as the pack's `command arguments`."""
    command, colon, words = pattern.partition(":")
    return f"{command} {words if colon else '*'}"


SPEC = ConfigSpec(
    name="cursor",
    title="Cursor",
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
        fallback=None,
        register=None,
    ),
    rules=RuleFormat(suffix=".mdc", has_description=True, limit=None, scope=_rule_scope),
    skills=SkillFormat(
        supported_fields=(skills.MANUAL_ONLY, "paths"),
        fills_arguments=False,
        runs_shell=False,
        add_files=None,
    ),
    commands=CommandFormat(renderer=templates.PlainRenderer, write=skills.command_as_skill),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields=None,
        entry=_server_entry,
        variable_pattern=None,
        read=None,
        transport_of=lambda entry: None,
    ),
    hooks=HookFormat(
        events={
            "PreToolUse": "preToolUse",
            "PostToolUse": "postToolUse",
            "PostToolUseFailure": "postToolUseFailure",
            "UserPromptSubmit": "beforeSubmitPrompt",
            "Stop": "stop",
            "SessionStart": "sessionStart",
            "SessionEnd": "sessionEnd",
            "PreCompact": "preCompact",
            "SubagentStart": "subagentStart",
            "SubagentStop": "subagentStop",
        },
        project_folder="${CURSOR_PROJECT_DIR}",
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeout",
        units_per_second=1,
        write=hooks.write_flat,
    ),
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=False, write=permissions.write_lists
    ),
    source=SourceFormat(
        extensions={"rule": ("mdc",), "command": ("md",), "subagent": ("md",)},
        legacy_instructions=(".cursorrules",),
        misplaced_settings=(),
        settings_beside_home=(),
        has_plugins=False,
        unsupported_manifests=(".cursor-plugin/plugin.json", ".cursor-plugin/marketplace.json"),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_on_request=True,
        server_keys=("mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=lambda pack, command: [command.body],
        read_subagent=item_files.translate_tools,
        read_permissions=partial(SettingsReader.permissions, command=_read_shell_rule),
        after_reading=None,
    ),
)
