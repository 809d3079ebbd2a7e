"""Copilot's configuration."""

from pathlib import Path
from posixpath import dirname

from parley.adapters.homes import Home
from parley.convert import templates
from parley.convert.pack import Item
from parley.convert.spec import (
    OVERFLOW,
    SHARED_SKILLS,
    CommandFormat,
    Fields,
    HookFormat,
    InstructionFormat,
    Places,
    RuleFormat,
    ServerFormat,
    SkillFormat,
    Spec,
)
from parley.convert.tree import Tree
from parley.convert.vocabulary import EVERY_EVENT, MCP, Tools
from parley.convert.writing import hooks, instructions, servers, skills, subagents
from parley.convert.writing.job import Account

_TOOLS = Tools(names=None, mcp_prefix=MCP)
_SUBAGENT_CHARACTERS = 30_000


def _in_project(tree: Tree) -> Places[str]:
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


def _in_home(home: Home) -> Places[Path]:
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


def _scope(paths: list[str] | None) -> Fields:
    return {"applyTo": instructions.joined_globs(paths) if paths else "**"}


def _subagent(account: Account) -> None:
    if subagents.is_found_in_place(account) and _loads_as_it_is(account.item):
        account.in_place(("name", "description", "tools"))
        return
    fields, body = subagents.begin(account, turns_key=None)
    fields |= subagents.as_tool_list(account, can_deny=False)
    if len(body) > _SUBAGENT_CHARACTERS:
        path = f"{OVERFLOW}/subagents/{account.item.slug}.md"
        body = account.relink(account.clean(account.item.body), dirname(path))
        account.write(path, f"<!-- {account.remark} -->\n\n{body}")
        account.adapt("body", f"it is over the size limit, so it is in {path}", warning=True)
        body = f"Your instructions are in `{account.job.shown(path)}`. Read that file first."
    subagents.save(account, ".agent.md", fields, body)


def _loads_as_it_is(agent: Item) -> bool:
    scoped = any(allowed.pattern for allowed in subagents.allowed_tools(agent) or ())
    if scoped or subagents.denied_tools(agent):
        return False
    return "description" in agent.fields and len(agent.body) <= _SUBAGENT_CHARACTERS


def _server(account: Account, server: Fields) -> Fields:
    tools = servers.take(account, "includeTools").get("includeTools", ["*"])
    required: Fields = {"args": []} if "command" in server else {}
    return {"type": account.item.fields["type"], **required, **server, "tools": tools}


SPEC = Spec(
    name="copilot",
    title="Copilot",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=None,
        limit_spans_folders=False,
        follows_imports=True,
        trips_on_at_signs=False,
        reads_others_files=True,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=RuleFormat(suffix=".instructions.md", has_description=True, limit=None, scope=_scope),
    skills=SkillFormat(
        heeded=(skills.MANUAL, "user-invocable", "argument-hint"),
        fills_arguments=False,
        runs_shell=False,
        add_files=None,
    ),
    commands=CommandFormat(rendering=templates.Rendering, write=skills.command_as_skill),
    write_subagent=_subagent,
    servers=ServerFormat(
        key="mcpServers",
        not_in_names=None,
        transports=("stdio", "http", "sse"),
        switched_off=None,
        entry=_server,
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder=hooks.GIT_ROOT,
        longest_seconds=hooks.ONE_DAY,
        timeout_key="timeoutSec",
        units_per_second=1,
        write=hooks.write_flat,
    ),
    permissions=None,
    source=None,
)
