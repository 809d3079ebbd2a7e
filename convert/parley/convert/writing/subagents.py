"""Converting subagents. Their lists of tools are restrictions, which few targets keep whole."""

import re
from posixpath import dirname

from parley.convert import markup
from parley.convert.pack import Item
from parley.convert.spec import Fields
from parley.convert.vocabulary import EVERY_TOOL, WRITING_TOOLS, ToolRule, parse_tool_rules
from parley.convert.writing.job import ConversionJob, ItemReport


def write(job: ConversionJob) -> None:
    """Convert each subagent for each target."""
    for target in job.targets:
        for agent in job.pack.items_of("subagent"):
            report = job.new_report(target, agent)
            if agent.fields.get("model") == "inherit":
                report.mark_carried("model")
            target.spec.write_subagent(report)


def is_found_in_place(report: ItemReport) -> bool:
    """Whether the target loads the subagent's source file by itself."""
    return report.item.loads_as_is and dirname(report.item.path) in report.target.subagents


def common_fields_and_body(report: ItemReport, *, turns_key: str | None) -> tuple[Fields, str]:
    """The front matter that every agent takes, and the body. `turns_key` names its turn limit."""
    agent = report.item
    report.note_name(agent.slug)
    fields: Fields = {"name": agent.slug, "description": report.description(10**9)}
    turns = str(agent.fields.get("maxTurns"))
    if turns_key and re.fullmatch(r"[1-9]\d{0,5}", turns):
        fields[turns_key] = int(turns)
        report.mark_carried("maxTurns")
    body = report.relink(agent.body, report.target.subagents[0])
    return fields, report.mask(body) or fields["description"]


def save(report: ItemReport, suffix: str, fields: Fields, body: str) -> None:
    """Write a subagent as a Markdown file with front matter."""
    path = f"{report.target.subagents[0]}/{report.item.slug}{suffix}"
    report.add_file(path, markup.format_markdown(fields, body, report.notice))


def without_templates(report: ItemReport, body: str) -> str:
    """Break up each `${name}`, for an agent that would try to fill it in."""
    body, changed = re.subn(r"\$\{(\w+)\}", r"${ \1 }", body)
    if changed:
        report.mark_adapted("body", "spaces keep ${name} from being read as a template")
    return body


def is_restricted(agent: Item) -> bool:
    return allowed_tools(agent) is not None or bool(denied_tools(agent))


def allowed_tools(agent: Item) -> list[ToolRule] | None:
    """The subagent's list of tools, or None if it may use all."""
    allowed = parse_tool_rules(agent.fields["tools"]) if "tools" in agent.fields else None
    return None if allowed and ToolRule("*") in allowed else allowed


def denied_tools(agent: Item) -> set[str]:
    planning = WRITING_TOOLS if agent.fields.get("permissionMode") == "plan" else set()
    return {rule.tool for rule in parse_tool_rules(agent.fields.get("disallowedTools"))} | planning


def usable_tools(agent: Item) -> list[str]:
    """The tools that are allowed and not denied."""
    allowed = allowed_tools(agent)
    denied = denied_tools(agent)
    tools = EVERY_TOOL if allowed is None else [rule.tool for rule in allowed]
    return [tool for tool in dict.fromkeys(tools) if tool not in denied]


def is_read_only(agent: Item) -> bool:
    return not WRITING_TOOLS.intersection(usable_tools(agent))


def as_read_only(report: ItemReport, setting: Fields) -> Fields:
    """Return `setting` if the subagent writes nothing, for an agent that has no list of tools."""
    if not is_read_only(report.item):
        return {}
    for key in _restrictions(report.item):
        report.mark_adapted(key, "it is read-only, but has every tool that reads", warning=True)
    return setting


def as_tool_list(report: ItemReport, *, can_deny: bool) -> Fields:
    """The subagent's restrictions, for an agent that takes a list of tools."""
    agent = report.item
    if not is_restricted(agent):
        return {}
    usable = carry_restrictions(report)
    if allowed_tools(agent) is None:
        if can_deny:
            return {"disallowedTools": ", ".join(sorted(denied_tools(agent)))}
        report.mark_adapted(_restrictions(agent)[0], "became a list of the other built-in tools")
    own = report.spec.tools.to_agent
    tools = list(dict.fromkeys(filter(None, map(own, usable))))
    if not tools:
        report.mark_adapted("tools", "it may read, as an empty list would allow all", warning=True)
        tools = [own("Read") or "Read"]
    return {"tools": tools}


def carry_restrictions(report: ItemReport) -> list[str]:
    """Note what a list of whole tools cannot say, and return the tools that may be used."""
    agent = report.item
    report.mark_carried(*_restrictions(agent))
    allowed = allowed_tools(agent)
    usable = usable_tools(agent)
    if scoped := [str(rule) for rule in allowed or () if rule.pattern and rule.tool in usable]:
        report.mark_adapted("tools", f"{', '.join(scoped)} became the whole tool", warning=True)
    if missing := [tool for tool in usable if allowed and not report.spec.tools.to_agent(tool)]:
        report.mark_adapted("tools", f"it has no {', '.join(missing)}")
    return usable


def _restrictions(agent: Item) -> list[str]:
    """The subagent's fields that restrict its tools."""
    given: list[str] = [key for key in ("tools", "disallowedTools") if key in agent.fields]
    if agent.fields.get("permissionMode") == "plan":
        given.append("permissionMode")
    return given
