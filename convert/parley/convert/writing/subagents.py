"""Subagents. Their lists of tools are restrictions, which each agent can say only in part."""

import re
from posixpath import dirname
from typing import Any

from parley.convert import markup
from parley.convert.layouts import OVERFLOW
from parley.convert.pack import Item
from parley.convert.vocabulary import TOOLS, WRITING_TOOLS, Rule, rules, tool_for
from parley.convert.writing.job import Account, Job

COPILOT_CHARACTERS = 30_000

_LISTS = ("tools", "disallowedTools")
_TURNS = {"gemini": "max_turns", "opencode": "steps", "claude": "maxTurns", "qwen": "maxTurns"}
_EVERY_TOOL = list(TOOLS["qwen"])


def write(job: Job) -> None:
    for target in job.targets:
        for agent in job.pack.of("subagent"):
            _subagent(job.account(target, agent))


def _subagent(account: Account) -> None:
    agent, target, name = account.item, account.target, account.target.name
    if agent.fields.get("model") == "inherit":
        account.carry("model")
    if _loads_in_place(account):
        account.in_place(("name", "description", *(["tools"] if name == "copilot" else [])))
        return
    account.named(agent.slug)
    fields: dict[str, Any] = {"name": agent.slug, "description": account.described(10**9)}
    body = account.clean(agent.body) or fields["description"]
    if name == "opencode":  # the path is the name
        fields = {"description": fields["description"], "mode": "subagent"}
    if name in _TURNS and re.fullmatch(r"[1-9]\d{0,5}", turns := str(agent.fields.get("maxTurns"))):
        fields[_TURNS[name]] = int(turns)
        account.carry("maxTurns")
    if _is_restricted(agent):
        fields |= _restriction(account)
    if name in ("qwen", "kimi") and re.search(r"\$\{\w+\}", body):
        body = re.sub(r"\$\{(\w+)\}", r"${ \1 }", body)
        account.adapt("body", "spaces keep ${name} from being read as a template")
    if name == "copilot" and len(body) > COPILOT_CHARACTERS:
        path = f"{OVERFLOW}/subagents/{agent.slug}.md"
        account.write(path, f"<!-- {account.remark} -->\n\n{body}")
        account.adapt("body", f"it is over the size limit, so it is in {path}", warning=True)
        body = f"Your instructions are in `{account.job.shown(path)}`. Read that file first."
    path = f"{target.subagents[0]}/{agent.slug}"
    if name == "codex":
        fields["developer_instructions"] = body
        account.write(f"{path}.toml", markup.toml_page(fields, account.remark))
    else:
        suffix = ".agent.md" if name == "copilot" else ".md"
        account.write(path + suffix, markup.page(fields, body, account.remark))


def _loads_in_place(account: Account) -> bool:
    agent = account.item
    if not (agent.standard and dirname(agent.path) in account.target.subagents):
        return False
    if account.target.name == "cursor":  # its own copy wins, and can at least be read-only
        return not (_is_restricted(agent) and _is_read_only(agent))
    plain = not _denied(agent) and not any(rule.pattern for rule in _allowed(agent) or ())
    return plain and "description" in agent.fields and len(agent.body) <= COPILOT_CHARACTERS


def _is_restricted(agent: Item) -> bool:
    return _allowed(agent) is not None or bool(_denied(agent))


def _allowed(agent: Item) -> list[Rule] | None:
    allowed = rules(agent.fields["tools"]) if "tools" in agent.fields else None
    return None if allowed and Rule("*") in allowed else allowed


def _denied(agent: Item) -> set[str]:
    planning = WRITING_TOOLS if agent.fields.get("permissionMode") == "plan" else set()
    return {rule.tool for rule in rules(agent.fields.get("disallowedTools"))} | planning


def _usable(agent: Item) -> list[str]:
    allowed, denied = _allowed(agent), _denied(agent)
    tools = _EVERY_TOOL if allowed is None else [rule.tool for rule in allowed]
    return [tool for tool in dict.fromkeys(tools) if tool not in denied]


def _is_read_only(agent: Item) -> bool:
    return not WRITING_TOOLS.intersection(_usable(agent))


def _restriction(account: Account) -> dict[str, Any]:
    agent, name = account.item, account.target.name
    given = [key for key in _LISTS if key in agent.fields]
    given += ["permissionMode"] * (agent.fields.get("permissionMode") == "plan")
    if name in ("codex", "cursor"):
        if not _is_read_only(agent):
            return {}
        for key in given:
            account.adapt(key, "it is read-only, but has every tool that reads", warning=True)
        return {"sandbox_mode": "read-only"} if name == "codex" else {"readonly": True}
    account.carry(*given)
    allowed, usable = _allowed(agent), _usable(agent)
    if scoped := [str(rule) for rule in allowed or () if rule.pattern and rule.tool in usable]:
        account.adapt("tools", f"{', '.join(scoped)} became the whole tool", warning=True)
    if allowed is None and name in ("claude", "kimi"):
        return {"disallowedTools": ", ".join(sorted(_denied(agent)))}
    if missing := [tool for tool in usable if allowed and not tool_for(name, tool)]:
        account.adapt("tools", f"it has no {', '.join(missing)}")
    if name == "opencode":
        return {"permission": _opencode_denials(account, usable)}
    if allowed is None:
        account.adapt(given[0], "became a list of the other built-in tools")
    tools = list(dict.fromkeys(filter(None, (tool_for(name, tool) for tool in usable))))
    if not tools:
        account.adapt("tools", "it may read, as an empty list would allow all", warning=True)
        tools = [tool_for(name, "Read") or "Read"]
    return {"tools": ", ".join(tools) if name == "claude" else tools}


def _opencode_denials(account: Account, usable: list[str]) -> dict[str, str]:
    """Only denials: an `allow` would also skip the questions that the user's config asks."""
    agent, kept = account.item, {tool_for("opencode", tool) for tool in usable}
    names = [own for own in TOOLS["opencode"].values() if own not in kept]
    names += [tool_for("opencode", tool) or "" for tool in sorted(_denied(agent)) if "__" in tool]
    if _allowed(agent) is not None:
        servers = {tool.split("__")[1] for tool in usable if tool.startswith("mcp__")}
        names += [f"{name}_*" for name in account.job.servers if name not in servers]
        text = "MCP tools are denied by whole server, and only for the pack's own servers"
        account.adapt("tools", text, warning=True)
    if "edit" in kept and not {"Edit", "Write"} <= set(usable):
        account.adapt("tools", "one permission covers both Edit and Write", warning=True)
    return dict.fromkeys(names, "deny")
