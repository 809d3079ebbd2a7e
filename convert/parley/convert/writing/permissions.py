"""Converting permissions, on request.

An `allow` is never made broader, and is left out if a rule that limits it cannot be written.
"""

import re
from typing import Any, NamedTuple

from parley.convert.pack import why_dropped
from parley.convert.storing.outputs import SettingOutput
from parley.convert.vocabulary import ToolRule
from parley.convert.writing.job import ConversionJob, ItemReport

_WEAKEST_FIRST = ("allow", "ask", "deny")


class TargetPermission(NamedTuple):
    """A permission, translated for one target."""

    report: ItemReport
    decision: str
    value: Any


def write(job: ConversionJob, *, requested: bool) -> None:
    """Convert each permission for each target, or report why it is left out."""
    items = job.pack.items_of("permission")
    items.sort(key=lambda item: _WEAKEST_FIRST.index(item.fields["decision"]), reverse=True)
    for target in job.targets:
        permission_format = target.spec.permissions if target.permissions else None
        translated: list[TargetPermission] = []
        lost: list[ToolRule] = []
        for item in items:
            report = job.new_report(target, item)
            decision = item.fields["decision"]
            rule = item.fields["rule"]
            restricts = decision != "allow"
            value = permission_format.translate(decision, rule) if permission_format else None
            if not requested:
                reason = "permissions are converted only with --permissions"
                report.leave_out(why_dropped(reason, restricts=restricts), warning=restricts)
            elif not permission_format or value is None or job.may_be_secret(item, rule.pattern):
                reason = why_dropped("not expressible", restricts=restricts)
                report.leave_out(reason, warning=restricts)
                if restricts:
                    lost.append(rule)
            elif not restricts and any(_may_overlap(rule, limit) for limit in lost):
                report.leave_out(
                    "held back: a rule that limits it is not expressible", warning=True
                )
            else:
                report.mark_carried("decision", "rule")
                if (
                    permission_format.matches_by_prefix
                    and rule.tool == "Bash"
                    and not _allows_more_words(rule)
                ):
                    report.mark_adapted("rule", "it covers every command that starts like this")
                translated.append(TargetPermission(report, decision, value))
        if permission_format and translated:
            permission_format.write(translated)


def write_lists(permissions: list[TargetPermission]) -> None:
    """Write permissions as one list for each decision."""
    for report, decision, value in permissions:
        path = report.target.permissions[0]
        report.add_output(SettingOutput(path, ("permissions", decision), value, in_list=True))


def translate_unchanged(decision: str, rule: ToolRule) -> object:
    return str(rule)


def _may_overlap(one: ToolRule, other: ToolRule) -> bool:
    """Whether two rules could match the same use of a tool."""
    family = {"Write": "Edit", "Grep": "Read", "Glob": "Read"}
    same = family.get(one.tool, one.tool) == family.get(other.tool, other.tool)
    if not (same or other.tool.startswith(f"{one.tool.removesuffix('__*')}__")):
        return False
    first, second = (re.split(r"[*?]", rule.pattern.lstrip("./"))[0] for rule in (one, other))
    return first.startswith(second.rstrip()) or second.startswith(first.rstrip())


def _allows_more_words(rule: ToolRule) -> bool:
    return not rule.pattern or rule.pattern.endswith(" *")


def command_prefix(decision: str, rule: ToolRule) -> str | None:
    """A shell rule as a prefix of words. None if it is not one, or if an `allow` would grow."""
    words = rule.pattern.removesuffix(" *")
    plain = rule.tool == "Bash" and re.fullmatch(r"[^*\"'()]+", words)
    return words if plain and (decision != "allow" or _allows_more_words(rule)) else None


def project_path(rule: ToolRule) -> str | None:
    """A rule's path from the project's root, or None if it is outside."""
    return None if rule.pattern.startswith(("//", "~")) else re.sub(r"^\.?/", "", rule.pattern)
