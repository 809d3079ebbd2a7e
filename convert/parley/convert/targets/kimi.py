"""Kimi's configuration."""

from pathlib import Path

from parley.adapters.homes import Home
from parley.convert import templates
from parley.convert.spec import (
    SHARED_SKILLS,
    CommandFormat,
    Fields,
    HookFormat,
    InstructionFormat,
    PermissionFormat,
    Places,
    ServerFormat,
    SkillFormat,
    Spec,
)
from parley.convert.storing.outputs import Entry
from parley.convert.tree import Tree
from parley.convert.vocabulary import EVERY_EVENT, MCP, Rule, Tools
from parley.convert.writing import hooks, permissions, servers, skills, subagents
from parley.convert.writing.job import Account

_TOOLS = Tools(names=None, mcp_prefix=MCP)


def _in_project(tree: Tree) -> Places[str]:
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


def _in_home(home: Home) -> Places[Path]:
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


def _subagent(account: Account) -> None:
    fields, body = subagents.begin(account, turns_key=None)
    fields |= subagents.as_tool_list(account, can_deny=True)
    subagents.save(account, ".md", fields, subagents.without_templates(account, body))


def _server(account: Account, server: Fields) -> Fields:
    if "command" in server:
        return servers.unexpanded(account, server)[0]  # the server inherits the whole environment
    server, token, named = servers.remote(account, server)
    for header in named:
        account.drop("headers", f"{header} cannot come from a variable", warning=True)
    sse = {"transport": "sse"} if account.item.fields["type"] == "sse" else {}
    return server | sse | ({"bearerTokenEnvVar": token} if token else {})


def _hook(account: Account, hook: hooks.Hook) -> None:
    value = {"event": hook.event, **hook.matcher, **hook.handler}
    account.put(Entry(account.target.hooks[0], ("hooks",), value, in_list=True))


def _permission(decision: str, rule: Rule) -> object:
    return {"decision": decision, "pattern": str(rule)}


def _write_permissions(said: list[permissions.Permission]) -> None:
    """The first match wins. The rules are one entry, so that a later one cannot jump ahead."""
    path = said[0].account.target.permissions[0]
    entry = Entry(path, ("permission",), {"rules": [words for _, _, words in said]})
    for account, _, _ in said:
        account.put(entry)


SPEC = Spec(
    name="kimi",
    title="Kimi",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=32 * 1024,
        limit_spans_folders=False,
        follows_imports=False,
        trips_on_at_signs=False,
        reads_others_files=False,
        override=None,
        fallback=None,
        register=None,
    ),
    rules=None,
    skills=SkillFormat(
        heeded=(skills.MANUAL, "arguments"), fills_arguments=True, runs_shell=False, add_files=None
    ),
    commands=CommandFormat(rendering=templates.Dollars, write=skills.command_as_skill),
    write_subagent=_subagent,
    servers=ServerFormat(
        key="mcpServers",
        not_in_names=None,
        transports=("stdio", "http", "sse"),
        switched_off={"enabled": False},
        entry=_server,
    ),
    hooks=HookFormat(
        events={event: event for event in EVERY_EVENT},
        project_folder=hooks.GIT_ROOT,
        longest_seconds=600,
        timeout_key="timeout",
        units_per_second=1,
        write=_hook,
    ),
    permissions=PermissionFormat(
        spell=_permission, matches_by_prefix=False, write=_write_permissions
    ),
    source=None,
)
