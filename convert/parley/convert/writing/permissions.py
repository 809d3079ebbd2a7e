"""Permissions, on request. An `allow` never grows, and never outlives the rule that fenced it."""

import re
from typing import Any, NamedTuple

from parley.convert.storing.outputs import Entry
from parley.convert.vocabulary import Rule
from parley.convert.writing.job import Account, Job

_WEAKEST_FIRST = ("allow", "ask", "deny")


class Permission(NamedTuple):
    """A permission in one agent's words."""

    account: Account
    decision: str
    words: Any


def write(job: Job, *, requested: bool) -> None:
    items = job.pack.of("permission")
    items.sort(key=lambda item: _WEAKEST_FIRST.index(item.fields["decision"]), reverse=True)
    for target in job.targets:
        form = target.spec.permissions if target.permissions else None
        said: list[Permission] = []
        lost: list[Rule] = []
        for item in items:
            account = job.account(target, item)
            decision, rule = item.fields["decision"], item.fields["rule"]
            restricts = decision != "allow"
            words = form.spell(decision, rule) if form else None
            if not requested:
                reason = "permissions are converted only with --permissions"
                account.skip(
                    reason + ", so it does not restrict there" * restricts, warning=restricts
                )
            elif not form or words is None or job.may_be_secret(item, rule.pattern):
                reason = "not expressible" + ", so it does not restrict there" * restricts
                account.skip(reason, warning=restricts)
                lost += [rule] * restricts
            elif not restricts and any(_overlap(rule, fence) for fence in lost):
                account.skip("held back: a rule that limits it is not expressible", warning=True)
            else:
                account.carry("decision", "rule")
                if form.matches_by_prefix and rule.tool == "Bash" and not _is_open(rule):
                    account.adapt("rule", "it covers every command that starts like this")
                said.append(Permission(account, decision, words))
        if form and said:
            form.write(said)


def write_lists(permissions: list[Permission]) -> None:
    for account, decision, words in permissions:
        path = account.target.permissions[0]
        account.put(Entry(path, ("permissions", decision), words, in_list=True))


def spell_unchanged(decision: str, rule: Rule) -> object:
    return str(rule)


def _overlap(one: Rule, other: Rule) -> bool:
    family = {"Write": "Edit", "Grep": "Read", "Glob": "Read"}
    same = family.get(one.tool, one.tool) == family.get(other.tool, other.tool)
    if not (same or other.tool.startswith(f"{one.tool.removesuffix('__*')}__")):
        return False
    first, second = (re.split(r"[*?]", rule.pattern.lstrip("./"))[0] for rule in (one, other))
    return first.startswith(second.rstrip()) or second.startswith(first.rstrip())


def _is_open(rule: Rule) -> bool:
    return not rule.pattern or rule.pattern.endswith(" *")


def command_prefix(decision: str, rule: Rule) -> str | None:
    """The words that a command starts with. They cover more than an exact command does."""
    words = rule.pattern.removesuffix(" *")
    plain = rule.tool == "Bash" and re.fullmatch(r"[^*\"'()]+", words)
    return words if plain and (decision != "allow" or _is_open(rule)) else None


def project_path(rule: Rule) -> str | None:
    """A path inside the project. Each agent has its own way to name the others."""
    return None if rule.pattern.startswith(("//", "~")) else re.sub(r"^\.?/", "", rule.pattern)
