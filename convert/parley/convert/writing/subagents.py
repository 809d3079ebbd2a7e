"""Subagents. Their lists of tools are restrictions, which each agent can say only in part."""

import re
from posixpath import dirname

from parley.convert import markup
from parley.convert.pack import Item
from parley.convert.spec import Fields
from parley.convert.vocabulary import EVERY_TOOL, WRITING_TOOLS, Rule, rules
from parley.convert.writing.job import Account, Job


def write(job: Job) -> None:
    for target in job.targets:
        for agent in job.pack.of("subagent"):
            account = job.account(target, agent)
            if agent.fields.get("model") == "inherit":
                account.carry("model")
            target.spec.write_subagent(account)


def is_found_in_place(account: Account) -> bool:
    return account.item.standard and dirname(account.item.path) in account.target.subagents


def begin(account: Account, *, turns_key: str | None) -> tuple[Fields, str]:
    """The front matter that every agent takes, and the body."""
    agent = account.item
    account.named(agent.slug)
    fields: Fields = {"name": agent.slug, "description": account.described(10**9)}
    if turns_key and re.fullmatch(r"[1-9]\d{0,5}", turns := str(agent.fields.get("maxTurns"))):
        fields[turns_key] = int(turns)
        account.carry("maxTurns")
    body = account.relink(agent.body, account.target.subagents[0])
    return fields, account.clean(body) or fields["description"]


def save(account: Account, suffix: str, fields: Fields, body: str) -> None:
    path = f"{account.target.subagents[0]}/{account.item.slug}{suffix}"
    account.write(path, markup.page(fields, body, account.remark))


def without_templates(account: Account, body: str) -> str:
    body, changed = re.subn(r"\$\{(\w+)\}", r"${ \1 }", body)
    if changed:
        account.adapt("body", "spaces keep ${name} from being read as a template")
    return body


def is_restricted(agent: Item) -> bool:
    return allowed_tools(agent) is not None or bool(denied_tools(agent))


def allowed_tools(agent: Item) -> list[Rule] | None:
    allowed = rules(agent.fields["tools"]) if "tools" in agent.fields else None
    return None if allowed and Rule("*") in allowed else allowed


def denied_tools(agent: Item) -> set[str]:
    planning = WRITING_TOOLS if agent.fields.get("permissionMode") == "plan" else set()
    return {rule.tool for rule in rules(agent.fields.get("disallowedTools"))} | planning


def usable_tools(agent: Item) -> list[str]:
    allowed, denied = allowed_tools(agent), denied_tools(agent)
    tools = EVERY_TOOL if allowed is None else [rule.tool for rule in allowed]
    return [tool for tool in dict.fromkeys(tools) if tool not in denied]


def is_read_only(agent: Item) -> bool:
    return not WRITING_TOOLS.intersection(usable_tools(agent))


def as_read_only(account: Account, setting: Fields) -> Fields:
    """`setting` if the subagent writes nothing, for an agent that has no list of tools."""
    if not is_read_only(account.item):
        return {}
    for key in _restrictions(account.item):
        account.adapt(key, "it is read-only, but has every tool that reads", warning=True)
    return setting


def as_tool_list(account: Account, *, can_deny: bool) -> Fields:
    """The subagent's restrictions, for an agent that takes a list of tools."""
    agent = account.item
    if not is_restricted(agent):
        return {}
    usable = carry_restrictions(account)
    if allowed_tools(agent) is None:
        if can_deny:
            return {"disallowedTools": ", ".join(sorted(denied_tools(agent)))}
        account.adapt(_restrictions(agent)[0], "became a list of the other built-in tools")
    own = account.spec.tools.own
    tools = list(dict.fromkeys(filter(None, map(own, usable))))
    if not tools:
        account.adapt("tools", "it may read, as an empty list would allow all", warning=True)
        tools = [own("Read") or "Read"]
    return {"tools": tools}


def carry_restrictions(account: Account) -> list[str]:
    """Note what a list of whole tools cannot say, and return the tools that may be used."""
    agent = account.item
    account.carry(*_restrictions(agent))
    allowed = allowed_tools(agent)
    usable = usable_tools(agent)
    if scoped := [str(rule) for rule in allowed or () if rule.pattern and rule.tool in usable]:
        account.adapt("tools", f"{', '.join(scoped)} became the whole tool", warning=True)
    if missing := [tool for tool in usable if allowed and not account.spec.tools.own(tool)]:
        account.adapt("tools", f"it has no {', '.join(missing)}")
    return usable


def _restrictions(agent: Item) -> list[str]:
    given = [key for key in ("tools", "disallowedTools") if key in agent.fields]
    return given + ["permissionMode"] * (agent.fields.get("permissionMode") == "plan")
