"""Antigravity's configuration."""

from pathlib import Path
from posixpath import dirname

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.layouts import Layout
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
)
from parley.convert.storing.outputs import SIGNATURE, SettingOutput
from parley.convert.tree import FileTree
from parley.convert.vocabulary import VARIABLE, ToolNames, ToolRule
from parley.convert.writing import hooks, permissions, rules, servers, skills, subagents
from parley.convert.writing.job import ItemReport
from parley.core.jsonc import dumps

_TOOLS = ToolNames(
    names={
        "Read": "view_file",
        "Glob": "find_by_name",
        "Grep": "grep_search",
        "LS": "list_dir",
        "Write": "write_to_file",
        "Edit": "replace_file_content",
        "Bash": "run_command",
        "WebFetch": "read_url_content",
        "WebSearch": "search_web",
    },
    mcp_prefix=None,
)
_FILE_BYTES = 24_000


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".agents",
        instructions=("AGENTS.md",),
        rules=(".agents/rules",),
        commands=(".agents/plugins/commands/skills",),
        skills=(SHARED_SKILLS, ".agents/plugins/commands/skills"),
        subagents=(".agents/agents",),
        servers=(".agents/mcp_config.json",),
        hooks=(".agents/hooks.json",),
        permissions=(),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(),
        commands=(home.folder / "plugins/commands/skills",),
        skills=(home.skills,),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.folder / "hooks.json",),
        permissions=(home.settings,),
    )


def plugin_folder(layout: Layout) -> str:
    """The plugin whose skills the pack's commands become."""
    return dirname(layout.commands[0])


def _rule_scope(paths: list[str] | None) -> Fields:
    if not paths:
        return {"trigger": "always_on"}
    return {"trigger": "glob", "globs": rules.joined_globs(paths)}


def _add_manifest(report: ItemReport, folder: str, fields: Fields) -> None:
    """Write the manifest of the plugin that holds the commands."""
    if dirname(folder) in report.target.commands:
        manifest = {"name": "commands", "description": f"{SIGNATURE}."}
        report.add_file(f"{plugin_folder(report.target)}/plugin.json", dumps(manifest) + "\n")


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key=None)
    fields |= subagents.as_tool_list(report, can_deny=False)
    subagents.save(report, ".md", fields, body)


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    if VARIABLE.search(str(server)):
        text = "variables are kept, but only plugins' servers are known to expand them"
        report.mark_adapted("", text, warning=True)
    return servers.rename_keys(
        servers.rewrite_variables(report, server, "${{{}}}"), url="serverUrl"
    )


def _read_url(file: SettingsReader, name: str, given: Fields, fields: Fields) -> None:
    if "serverUrl" in given:
        fields["url"] = str(given["serverUrl"])


def _write_hook(report: ItemReport, hook: hooks.TargetHook) -> None:
    value = hook.grouped if "Tool" in hook.event else hook.flat
    report.add_output(
        SettingOutput(report.target.hooks[0], ("parley", hook.event), value, in_list=True)
    )


def _translate_permission(decision: str, rule: ToolRule) -> object:
    if rule.tool == "Bash":
        prefix = permissions.command_prefix(decision, rule) if rule.pattern else "*"
        return f"command({prefix})" if prefix else None
    action = {"Read": "read_file", "Edit": "write_file", "Write": "write_file"}.get(rule.tool)
    return f"{action}(*)" if action and not rule.pattern else None


SPEC = ConfigSpec(
    name="antigravity",
    title="Antigravity",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=_FILE_BYTES,
        limit_spans_folders=False,
        follows_imports=False,
        misreads_at_signs=False,
        reads_all_agents_files=False,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=RuleFormat(suffix=".md", has_description=True, limit=_FILE_BYTES, scope=_rule_scope),
    skills=SkillFormat(
        supported_fields=(skills.MANUAL_ONLY,),
        fills_arguments=False,
        runs_shell=False,
        add_files=_add_manifest,
    ),
    commands=CommandFormat(renderer=templates.PlainRenderer, write=skills.command_as_skill),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields={"disabled": True},
        entry=_server_entry,
        variable_pattern=None,
        read=_read_url,
        transport_of=lambda entry: None,
    ),
    hooks=HookFormat(
        events={
            "PreToolUse": "PreToolUse",
            "PostToolUse": "PostToolUse",
            "Stop": "Stop",
            "SessionStart": "SessionStart",
        },
        project_folder=hooks.GIT_ROOT,
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeout",
        units_per_second=1,
        write=_write_hook,
    ),
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=True, write=permissions.write_lists
    ),
    source=None,
)
