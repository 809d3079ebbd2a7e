"""opencode's configuration."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from parley.adapters.homes import Home
from parley.convert import markup, templates
from parley.convert.pack import Item
from parley.convert.reading import pages
from parley.convert.reading.settings import SettingsReader, permission
from parley.convert.spec import (
    SHARED_SKILLS,
    CommandFormat,
    Fields,
    InstructionFormat,
    PermissionFormat,
    Places,
    ServerFormat,
    SkillFormat,
    SourceFormat,
    Spec,
)
from parley.convert.storing.outputs import Entry
from parley.convert.tree import Tree
from parley.convert.vocabulary import Rule, Tools, rule
from parley.convert.writing import permissions, servers, skills, subagents
from parley.convert.writing.job import Account

_NAMES = {
    "Read": "read",
    "Glob": "glob",
    "Grep": "grep",
    "LS": "list",
    "Write": "edit",
    "Edit": "edit",
    "Bash": "bash",
    "WebFetch": "webfetch",
    "WebSearch": "websearch",
    "TodoWrite": "todowrite",
    "Skill": "skill",
    "Task": "task",
}
_TOOLS = Tools(_NAMES, mcp_prefix="")


def _in_project(tree: Tree) -> Places[str]:
    settings = "opencode.jsonc" if tree.exists("opencode.jsonc") else "opencode.json"
    return Places(
        home=".opencode",
        instructions=("AGENTS.md", ".opencode/instructions.md"),
        rules=(),
        commands=(".opencode/commands", ".opencode/command"),
        skills=(SHARED_SKILLS, ".opencode/skills", ".opencode/skill", ".claude/skills"),
        subagents=(".opencode/agents", ".opencode/agent"),
        servers=(settings,),
        hooks=(),
        permissions=(settings,),
    )


def _in_home(home: Home) -> Places[Path]:
    return Places(
        home=home.folder,
        instructions=(home.instructions,),
        rules=(),
        commands=(home.folder / "commands", home.folder / "command"),
        skills=(
            home.shared_skills,
            home.skills,
            home.folder / "skill",
            Path.home() / ".claude/skills",
        ),
        subagents=(home.folder / "agents", home.folder / "agent"),
        servers=(home.servers,),
        hooks=(),
        permissions=(home.settings,),
    )


def _register(account: Account, path: str) -> None:
    if path.endswith("/instructions.md"):
        account.put(Entry(account.target.servers[0], ("instructions",), path, in_list=True))


class _Rendering(templates.DollarsAndInsertions):
    def literal(self, text: str) -> str:
        if "!`" in text:
            self.changes["text"] = "a space keeps !` from running a command"
        return templates.Dollars.literal(self, text.replace("!`", "! `"))

    def argument(self, index: int) -> str:
        return f"${index + 1}"

    def shell(self, command: str) -> str:
        self.risks["shell"] = "runs without asking, whatever the permissions say"
        return super().shell(command)


def _command(account: Account, fields: Fields, body: str) -> None:
    path, body = skills.place_command(account, body, "/")
    fields = {"description": account.described(10**9), **fields}
    account.carry(skills.MANUAL)  # the model never starts a command there
    if account.item.fields.get("context") == "fork":
        fields["subtask"] = True
        account.adapt("context", "it runs as a subtask")
    account.write(f"{path}.md", markup.page(fields, body, account.remark))


def _subagent(account: Account) -> None:
    fields, body = subagents.begin(account, turns_key="steps")
    del fields["name"]  # the path is the name
    fields = {"description": fields["description"], "mode": "subagent", **fields}
    if subagents.is_restricted(account.item):
        fields["permission"] = _denials(account, subagents.carry_restrictions(account))
    subagents.save(account, ".md", fields, body)


def _denials(account: Account, usable: list[str]) -> dict[str, str]:
    """Only denials: an `allow` would also skip the questions that the user's config asks."""
    agent = account.item
    kept = {_TOOLS.own(tool) for tool in usable}
    names = [own for own in _NAMES.values() if own not in kept]
    names += [
        _TOOLS.own(tool) or "" for tool in sorted(subagents.denied_tools(agent)) if "__" in tool
    ]
    if subagents.allowed_tools(agent) is not None:
        servers = {tool.split("__")[1] for tool in usable if tool.startswith("mcp__")}
        names += [f"{name}_*" for name in account.job.servers if name not in servers]
        text = "MCP tools are denied by whole server, and only for the pack's own servers"
        account.adapt("tools", text, warning=True)
    if "edit" in kept and not {"Edit", "Write"} <= set(usable):
        account.adapt("tools", "one permission covers both Edit and Write", warning=True)
    return dict.fromkeys(names, "deny")


def _server(account: Account, server: Fields) -> Fields:
    server = servers.rename(servers.respell(account, server, "{{env:{}}}"), env="environment")
    if "url" in server:
        return {"type": "remote", **server}
    command = [server.pop("command"), *server.pop("args", [])]
    return {"type": "local", "command": command, **server}


def _permission(decision: str, rule: Rule) -> object:
    tool = _TOOLS.own(rule.tool)
    if tool is None or not rule.pattern:
        return tool and (tool, "*")
    if tool == "bash":
        return tool, rule.pattern
    path = permissions.project_path(rule) if tool in ("read", "edit") else None
    if path is None or (decision == "allow" and re.search(r"(?<!\*)\*(?!\*)", path)):
        return None  # there, one * also crosses folders
    path = path.replace("**/", "*").replace("**", "*")
    return tool, path if decision == "allow" or path.startswith("*") else f"*{path}"


def _write_permissions(said: list[permissions.Permission]) -> None:
    """The last match wins. A tool's rules are one entry, so that a later one cannot jump ahead."""
    tables: dict[str, dict[str, str]] = {}
    for _, decision, (tool, pattern) in reversed(said):
        tables.setdefault(tool, {}).pop(pattern, None)
        tables[tool][pattern] = decision
    for account, _, (tool, _) in said:
        table = tables[tool]
        value = table["*"] if [*table] == ["*"] else table
        account.put(Entry(account.target.permissions[0], ("permission", tool), value))


def _read_subagent(fields: Fields, tools: Tools) -> None:
    """Its maps say what is switched off. Whatever else they say stays, to be reported."""
    denied, known = set(), {"*", *_NAMES.values(), *map(str.lower, _NAMES)}
    rest: Fields = {}
    for key in ("tools", "permission"):
        if isinstance(given := fields.get(key), dict):
            denied |= {name for name, said in given.items() if said in ("false", "deny")}
            allowed = {name for name, said in given.items() if said in ("true", "allow")}
            del fields[key]
            rest |= {n: said for n, said in given.items() if n not in allowed | (denied & known)}
            if "*" in denied:
                denied |= set(_NAMES.values()) - allowed
    if rest:
        fields["permission"] = rest
    off = [tool for tool, own in _NAMES.items() if {own, tool.lower()} & denied]
    if off:
        fields["disallowedTools"] = off + ["NotebookEdit"] * ("Edit" in off)
    if fields.get("mode") == "subagent":
        del fields["mode"]


def _read_permissions(file: SettingsReader, key: str, table: object) -> Iterator[Item]:
    table = {"*": table} if isinstance(table, str) else table
    for name, given in file.expect(dict, table, "permission").items():
        if file.is_generated(("permission", name), given):
            continue
        tools = [tool for tool, own in _NAMES.items() if name in (own, "*")]
        for pattern, decision in (given if isinstance(given, dict) else {"*": given}).items():
            if not tools or decision not in ("allow", "ask", "deny"):
                yield file.setting(f"permission.{name}")
                continue
            for tool in tools:
                yield permission(file.path, decision, rule(f"{tool}({pattern})"))


SPEC = Spec(
    name="opencode",
    title="opencode",
    in_project=_in_project,
    in_home=_in_home,
    tools=_TOOLS,
    instructions=InstructionFormat(
        limit=None,
        limit_spans_folders=False,
        follows_imports=False,
        trips_on_at_signs=False,
        reads_others_files=False,
        override=None,
        fallback="CLAUDE.md",
        register=_register,
    ),
    rules=None,
    skills=SkillFormat(heeded=(), fills_arguments=False, runs_shell=False, add_files=None),
    commands=CommandFormat(rendering=_Rendering, write=_command),
    write_subagent=_subagent,
    servers=ServerFormat(
        key="mcp",
        not_in_names=None,
        transports=("stdio", "http", "sse"),
        switched_off={"enabled": False},
        entry=_server,
    ),
    hooks=None,
    permissions=PermissionFormat(
        spell=_permission, matches_by_prefix=False, write=_write_permissions
    ),
    source=SourceFormat(
        extensions={"command": ("md",), "subagent": ("md",)},
        older_instructions=(),
        stray_settings=(),
        settings_beside_home=("opencode.json", "opencode.jsonc"),
        has_plugins=False,
        unread_manifests=(),
        model_starts_commands=False,
        subagents_need_names=False,
        unscoped_rules_wait=False,
        variable=r"\{env:(\w+)\}",
        server_keys=("mcp", "mcpServers", "mcp_servers"),
        permission_keys=("permissions", "permission"),
        read_command=partial(pages.parts_in_dollars, first=1),
        read_subagent=_read_subagent,
        read_server=None,
        read_permissions=_read_permissions,
        finish=None,
    ),
)
