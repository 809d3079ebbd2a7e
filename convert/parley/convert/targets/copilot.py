"""Copilot's configuration."""

from pathlib import Path
from posixpath import dirname

from parley.adapters.homes import AgentHome
from parley.convert import templates
from parley.convert.pack import Item
from parley.convert.reading.settings import SettingsReader
from parley.convert.spec import (
    OVERFLOW_FOLDER,
    SHARED_SKILLS,
    CommandFormat,
    ConfigSpec,
    Fields,
    HookFormat,
    InstructionFormat,
    Places,
    RuleFormat,
    ServerFormat,
    SkillFormat,
)
from parley.convert.tree import FileTree
from parley.convert.vocabulary import EVERY_EVENT, MCP, ToolNames
from parley.convert.writing import hooks, rules, servers, skills, subagents
from parley.convert.writing.job import ItemReport

_TOOLS = ToolNames(names=None, mcp_prefix=MCP)
_SUBAGENT_CHARACTERS = 30_000


def _in_project(tree: FileTree) -> Places[str]:
    return Places(
        home=".github",
        instructions=(".github/copilot-instructions.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"),
        rules=(".github/instructions", ".claude/rules"),
        commands=(".github/skills", ".claude/commands"),
        skills=(SHARED_SKILLS, ".github/skills", ".claude/skills"),
        subagents=(".github/agents", ".claude/agents"),
        servers=(".github/mcp.json", ".mcp.json"),
        hooks=(".github/hooks/parley.json", ".claude/settings.json"),
        permissions=(),
    )


def _in_home(home: AgentHome) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(home.folder / "instructions",),
        commands=(home.skills,),
        skills=(home.shared_skills, home.skills),
        subagents=(home.folder / "agents",),
        servers=(home.servers,),
        hooks=(home.folder / "hooks/parley.json",),
        permissions=(),
    )


def _rule_scope(paths: list[str] | None) -> Fields:
    return {"applyTo": rules.joined_globs(paths) if paths else "**"}


def _write_subagent(report: ItemReport) -> None:
    if subagents.is_found_in_place(report) and _loads_as_it_is(report.item):
        report.mark_read_in_place(("name", "description", "tools"))
        return
    fields, body = subagents.common_fields_and_body(report, turns_key=None)
    fields |= subagents.as_tool_list(report, can_deny=False)
    if len(body) > _SUBAGENT_CHARACTERS:
        path = f"{OVERFLOW_FOLDER}/subagents/{report.item.slug}.md"
        body = report.relink(report.mask(report.item.body), dirname(path))
        report.add_file(path, f"<!-- {report.notice} -->\n\n{body}")
        report.mark_adapted("body", f"it is over the size limit, so it is in {path}", warning=True)
        body = f"Your instructions are in `{report.job.display_path(path)}`. Read that file first."
    subagents.save(report, ".agent.md", fields, body)


def _loads_as_it_is(agent: Item) -> bool:
    scoped = any(allowed.pattern for allowed in subagents.allowed_tools(agent) or ())
    if scoped or subagents.denied_tools(agent):
        return False
    return "description" in agent.fields and len(agent.body) <= _SUBAGENT_CHARACTERS


def _server_entry(report: ItemReport, server: Fields) -> Fields:
    tools = servers.carry_fields(report, "includeTools").get("includeTools", ["*"])
    required: Fields = {"args": []} if "command" in server else {}
    return {"type": report.item.fields["type"], **required, **server, "tools": tools}


def _read_tools(file: SettingsReader, name: str, given: Fields, fields: Fields) -> None:
    if given.get("tools", ["*"]) != ["*"]:
        fields["includeTools"] = file.expect(list, given["tools"], f"{name}.tools")


SPEC = ConfigSpec(
    name="copilot",
    title="Copilot",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=None,
        limit_spans_folders=False,
        follows_imports=True,
        misreads_at_signs=False,
        reads_all_agents_files=True,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=RuleFormat(
        suffix=".instructions.md", has_description=True, limit=None, scope=_rule_scope
    ),
    skills=SkillFormat(
        supported_fields=(skills.MANUAL_ONLY, "user-invocable", "argument-hint"),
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
        read=_read_tools,
        transport_of=lambda entry: "sse" if entry.get("type") == "sse" else "http",
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder=hooks.GIT_ROOT,
        max_seconds=hooks.ONE_DAY,
        timeout_key="timeoutSec",
        units_per_second=1,
        write=hooks.write_flat,
    ),
    permissions=None,
    source=None,
)
