"""Codex's configuration."""

import json
from functools import partial
from pathlib import Path

from parley.adapters.homes import AgentHome
from parley.convert import markup, templates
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
    ServerFormat,
    SkillFormat,
    SourceFormat,
)
from parley.convert.storing.outputs import SIGNATURE, FileOutput
from parley.convert.tree import FileTree
from parley.convert.vocabulary import EVERY_EVENT, MCP, ToolNames, ToolRule
from parley.convert.writing import hooks, permissions, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_TOOLS = ToolNames(names=None, mcp_prefix=MCP)
_OVERRIDE = "AGENTS.override.md"
_POLICY = "agents/openai.yaml"
_MISSING_EVENTS = ("PostToolUseFailure", "Notification")


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".codex",
        instructions=("AGENTS.md", _OVERRIDE),
        rules=(),
        commands=(".codex/skills", ".codex/prompts"),
        skills=(SHARED_SKILLS, ".codex/skills"),
        subagents=(".codex/agents",),
        servers=(".codex/config.toml",),
        hooks=(".codex/hooks.json",),
        permissions=(".codex/rules",),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions, home.folder / _OVERRIDE),
        rules=(),
        commands=(home.skills, home.folder / "prompts"),
        skills=(home.shared_skills, home.skills),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.hooks,),
        permissions=(home.folder / "rules",),
    )


def _add_policy(report: ItemReport, folder: str, fields: Fields) -> None:
    """Write the file that keeps the model from starting a manual-only skill."""
    if not fields.get(skills.MANUAL_ONLY):
        return
    if not any(attachment.name == _POLICY for attachment in report.item.attachments):
        policy = f"# {report.notice}\npolicy:\n  allow_implicit_invocation: false\n"
        report.add_output(
            FileOutput(f"{folder}/{_POLICY}", policy.encode(), skill_file=f"{folder}/SKILL.md")
        )
    else:
        report.mark_dropped(skills.MANUAL_ONLY, f"the skill's own {_POLICY} decides")


def _write_subagent(report: ItemReport) -> None:
    fields, body = subagents.common_fields_and_body(report, turns_key=None)
    fields |= subagents.as_read_only(report, {"sandbox_mode": "read-only"})
    fields["developer_instructions"] = body
    path = f"{report.target.subagents[0]}/{report.item.slug}.toml"
    report.add_file(path, markup.format_toml(fields, report.notice))


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    if "command" in server:
        server, variables = servers.local_without_variables(report, server)
        server["env_vars"] = variables
    else:
        server, token, named = servers.remote_without_variables(report, server)
        server |= {"bearer_token_env_var": token, "env_http_headers": named}
    server |= servers.carry_fields(report, *servers.TOOL_FILTERS)
    if isinstance(report.item.fields.get("timeout"), int):
        server["tool_timeout_sec"] = servers.carry_fields(report, "timeout")["timeout"] / 1000
    names = {"includeTools": "enabled_tools", "excludeTools": "disabled_tools"}
    return {
        k: v for k, v in servers.rename_keys(server, headers="http_headers", **names).items() if v
    }


def _translate_permission(decision: str, rule: ToolRule) -> object:
    if not (prefix := permissions.command_prefix(decision, rule)):
        return None
    verdict = {"allow": "allow", "ask": "prompt", "deny": "forbidden"}[decision]
    pattern = json.dumps(prefix.split(), ensure_ascii=False)
    return f'prefix_rule(pattern={pattern}, decision="{verdict}")'


def _write_permissions(translated: list[permissions.TargetPermission]) -> None:
    lines = [f"# {SIGNATURE}.", *(value for _, _, value in translated), ""]
    folder = translated[0].report.target.permissions[0]
    file = FileOutput(f"{folder}/parley.rules", "\n".join(lines).encode())
    for report, _, _ in translated:
        report.add_output(file)


def _read_variables(file: SettingsReader, name: str, given: Fields, fields: Fields) -> None:
    """Rewrite Codex's keys for variables and timeouts in the pack's form."""

    def extend(key: str, pairs: dict[str, str]) -> None:
        if pairs:
            fields[key] = fields.get(key, {}) | pairs

    passed = file.expect(list, fields.pop("env_vars", []), f"{name}.env_vars")
    extend("env", {str(variable): f"${{{variable}}}" for variable in passed})
    named = file.expect(dict, fields.pop("env_http_headers", {}), f"{name}.env_http_headers")
    extend("headers", {header: f"${{{variable}}}" for header, variable in named.items()})
    if token := fields.pop("bearer_token_env_var", None):
        extend("headers", {"Authorization": f"Bearer ${{{token}}}"})
    if "tool_timeout_sec" in fields:
        fields["timeout"] = round(fields.pop("tool_timeout_sec") * 1000)


SPEC = ConfigSpec(
    name="codex",
    title="Codex",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=32 * 1024,
        limit_spans_folders=True,
        follows_imports=False,
        misreads_at_signs=False,
        reads_all_agents_files=False,
        override=_OVERRIDE,
        fallback=None,
        register=None,
    ),
    rules=None,
    skills=SkillFormat(
        supported_fields=(skills.MANUAL_ONLY,),
        fills_arguments=False,
        runs_shell=False,
        add_files=_add_policy,
    ),
    commands=CommandFormat(renderer=templates.PlainRenderer, write=skills.command_as_skill),
    write_subagent=_write_subagent,
    servers=ServerFormat(
        key="mcp_servers",
        invalid_name_characters=r"[^A-Za-z0-9_-]",
        transports=("stdio", "http"),
        disabled_fields={"enabled": False},
        entry=_server_entry,
        variable_pattern=None,
        read=_read_variables,
        transport_of=lambda entry: "http",
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT if event not in _MISSING_EVENTS},
        project_folder=hooks.GIT_ROOT,
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeout",
        units_per_second=1,
        write=hooks.write_grouped,
    ),
    permissions=PermissionFormat(
        translate=_translate_permission, matches_by_prefix=True, write=_write_permissions
    ),
    source=SourceFormat(
        extensions={"command": ("md",), "subagent": ("toml",)},
        legacy_instructions=(),
        misplaced_settings=(),
        settings_beside_home=(),
        has_plugins=False,
        unsupported_manifests=(".codex-plugin/plugin.json", ".agents/plugins/marketplace.json"),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_on_request=False,
        server_keys=("mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=partial(item_files.parts_in_dollars, first=1),
        read_subagent=item_files.translate_tools,
        read_permissions=SettingsReader.permissions,
        after_reading=None,
    ),
)
