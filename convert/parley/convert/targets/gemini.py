"""Gemini CLI's configuration."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import markup, templates
from parley.convert.reading import item_files
from parley.convert.reading.settings import SettingsReader, mark_disabled
from parley.convert.spec import (
    OVERFLOW_FOLDER,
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
    SourceFormat,
)
from parley.convert.storing.outputs import BlockOutput, SettingOutput
from parley.convert.tree import FileTree
from parley.convert.vocabulary import ToolNames, ToolRule
from parley.convert.writing import hooks, permissions, servers, skills, subagents
from parley.convert.writing.job import ItemReport
from parley.core.editing import parse_settings
from parley.core.errors import UsageError

_TOOLS = ToolNames(
    names={
        "Read": "read_file",
        "Glob": "glob",
        "Grep": "grep_search",
        "LS": "list_directory",
        "Write": "write_file",
        "Edit": "replace",
        "Bash": "run_shell_command",
        "WebFetch": "web_fetch",
        "WebSearch": "google_web_search",
        "TodoWrite": "write_todos",
        "Skill": "activate_skill",
    },
    mcp_prefix="mcp_",
)
_FILES = ("GEMINI.md", ".gemini/instructions.md")  # it reads the second only when told to
_SHARED_FILE = f"{OVERFLOW_FOLDER}/gemini.md"  # for the second, where git ignores that
_SETTINGS = ".gemini/settings.json"


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".gemini",
        instructions=_context_files(tree),
        rules=(),
        commands=(".gemini/commands",),
        skills=(SHARED_SKILLS, ".gemini/skills"),
        subagents=(".gemini/agents",),
        servers=(_SETTINGS,),
        hooks=(_SETTINGS,),
        permissions=(_SETTINGS,),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(),
        commands=(home.folder / "commands",),
        skills=(home.shared_skills, home.skills),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.hooks,),
        permissions=(home.settings,),
    )


def _context_files(tree: FileTree) -> tuple[str, ...]:
    """The instruction files that Gemini CLI is set to read. One that others share is first."""
    can_import = tree.real_path(_FILES[0]) == _FILES[0]
    is_unshared = can_import and tree.is_ignored(_FILES[1]) and not tree.is_ignored(_FILES[0])
    second = _SHARED_FILE if is_unshared else _FILES[1]
    with suppress(UsageError, LookupError, TypeError):  # whoever needs the file says what is wrong
        given = parse_settings(_SETTINGS, tree.read_text(_SETTINGS))["context"]["fileName"]
        if given == list(_FILES):
            return _FILES
        names = filter(
            re.compile(r"[\w-]+\.md").fullmatch, [given] if isinstance(given, str) else given
        )
        files = tuple(sorted(names, key=lambda name: name != "AGENTS.md")) or _FILES[:1]
        return (*files, second) if can_import and _FILES[0] in files else files
    return _FILES[0], second


def _register(report: ItemReport, path: str) -> None:
    """Make Gemini CLI read its second file, with an import from GEMINI.md where that is free.

    The import works wherever it is started, unlike the setting, and Copilot does not follow it.
    """
    if not (second := next(filter(path.endswith, (_FILES[1], _SHARED_FILE)), None)):
        return
    pack = report.job.pack
    usual = path.removesuffix(second) + _FILES[0]
    if pack.tree.real_path(usual) == usual and not pack.is_source(usual):
        report.add_output(BlockOutput(usual, pack.source.name, f"@./{second}\n"))
    else:
        report.add_output(SettingOutput(_SETTINGS, ("context", "fileName"), [_FILES[0], second]))


def _write_command(report: ItemReport, fields: Fields, body: str) -> None:
    path, body = skills.place_command(report, body, ":")
    fields = {"description": report.description(10**9), **fields, "prompt": body}
    report.mark_carried(skills.MANUAL_ONLY)  # the model never starts a command there
    report.add_file(f"{path}.toml", markup.format_toml(fields, report.notice))


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key="max_turns")
    fields |= subagents.as_tool_list(report, can_deny=False)
    subagents.save(report, ".md", fields, body)


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    server |= servers.carry_fields(report, "timeout", *servers.TOOL_FILTERS)
    return server | ({"type": report.item.fields["type"]} if "url" in server else {})


def _translate_permission(decision: str, rule: ToolRule) -> object:
    """Translate a rule for a whole tool, and no other.

    Gemini CLI ignores a denied command, and an allowed command denies all the others.
    """
    return None if rule.pattern else _TOOLS.to_agent(rule.tool)


def _write_permissions(translated: list[permissions.TargetPermission]) -> None:
    keys = {"allow": "allowed", "ask": "confirmationRequired", "deny": "exclude"}
    for report, decision, value in translated:
        path = report.target.permissions[0]
        report.add_output(SettingOutput(path, ("tools", keys[decision]), value, in_list=True))


SPEC = ConfigSpec(
    name="gemini",
    title="Gemini CLI",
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
        register=_register,
    ),
    rules=None,
    skills=SkillFormat(
        supported_fields=(), fills_arguments=False, runs_shell=False, add_files=None
    ),
    commands=CommandFormat(renderer=templates.BraceRenderer, write=_write_command),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcpServers",
        invalid_name_characters=None,
        transports=("stdio", "http", "sse"),
        disabled_fields=None,
        entry=_server_entry,
        variable_pattern=r"\$([A-Za-z_]\w*)",
        read=None,
        transport_of=lambda entry: "http" if "httpUrl" in entry else entry.get("type"),
    ),
    hooks=HookFormat(
        events={
            "PreToolUse": "BeforeTool",
            "PostToolUse": "AfterTool",
            "UserPromptSubmit": "BeforeAgent",
            "Stop": "AfterAgent",
            "SessionStart": "SessionStart",
            "SessionEnd": "SessionEnd",
            "PreCompact": "PreCompress",
            "Notification": "Notification",
        },
        project_folder="${GEMINI_PROJECT_DIR}",
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeout",
        units_per_second=1000,
        write=hooks.write_grouped,
    ),
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=False, write=_write_permissions
    ),
    source=SourceFormat(
        extensions={"command": ("toml",), "subagent": ("md",)},
        legacy_instructions=(),
        misplaced_settings=(),
        settings_beside_home=(),
        has_plugins=False,
        unsupported_manifests=("gemini-extension.json",),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_on_request=False,
        server_keys=("mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission", "tools"),
        read_command=item_files.parts_in_braces,
        read_subagent=item_files.translate_tools,
        read_permissions=partial(SettingsReader.permissions, command="{} *".format),
        after_reading=mark_disabled,
    ),
)
