"""Permissions, on request. An `allow` never grows, and never outlives the rule that fenced it."""

import json
import re
from collections.abc import Callable
from typing import Any

from parley.convert.storing.outputs import SIGNATURE, Entry, File, Output
from parley.convert.vocabulary import Rule, tool_for
from parley.convert.writing.job import Account, Job

_WEAKEST_FIRST = ("allow", "ask", "deny")


def write(job: Job, *, requested: bool) -> None:
    items = job.pack.of("permission")
    items.sort(key=lambda item: _WEAKEST_FIRST.index(item.fields["decision"]), reverse=True)
    for target in job.targets:
        said: list[tuple[Account, str, Any]] = []
        lost: list[Rule] = []
        for item in items:
            account = job.account(target, item)
            decision, rule = item.fields["decision"], item.fields["rule"]
            restricts = decision != "allow"
            words = _SPELLINGS[target.name](decision, rule) if target.permissions else None
            if not requested:
                reason = "permissions are converted only with --permissions"
                account.skip(
                    reason + ", so it does not restrict there" * restricts, warning=restricts
                )
            elif words is None or job.may_be_secret(item, rule.pattern):
                reason = "not expressible" + ", so it does not restrict there" * restricts
                account.skip(reason, warning=restricts)
                lost += [rule] * restricts
            elif not restricts and any(_overlap(rule, fence) for fence in lost):
                account.skip("held back: a rule that limits it is not expressible", warning=True)
            else:
                account.carry("decision", "rule")
                if target.name in _BY_PREFIX and rule.tool == "Bash" and not _is_open(rule):
                    account.adapt("rule", "it covers every command that starts like this")
                said.append((account, decision, words))
        _put(said)


def _put(said: list[tuple[Account, str, Any]]) -> None:
    """Where order decides, the rules are one entry, so that a later one cannot jump the queue."""
    if not said:
        return
    name, path = said[0][0].target.name, said[0][0].target.permissions[0]
    together: Output | None = None
    tables: dict[str, dict[str, str]] = {}
    if name == "codex":
        lines = [f"# {SIGNATURE}.", *(words for _, _, words in said), ""]
        together = File(f"{path}/parley.rules", "\n".join(lines).encode())
    elif name == "kimi":  # the first match wins
        together = Entry(path, ("permission",), {"rules": [words for _, _, words in said]})
    elif name == "opencode":  # the last match wins
        for _, decision, (tool, pattern) in reversed(said):
            tables.setdefault(tool, {}).pop(pattern, None)
            tables[tool][pattern] = decision
    entries = {
        tool: Entry(path, ("permission", tool), table["*"] if [*table] == ["*"] else table)
        for tool, table in tables.items()
    }
    for account, decision, words in said:
        if name == "opencode":
            account.put(entries[words[0]])
        elif name == "gemini":
            key = {"allow": "allowed", "ask": "confirmationRequired", "deny": "exclude"}[decision]
            account.put(Entry(path, ("tools", key), words, in_list=True))
        else:
            account.put(together or Entry(path, ("permissions", decision), words, in_list=True))


def _overlap(one: Rule, other: Rule) -> bool:
    family = {"Write": "Edit", "Grep": "Read", "Glob": "Read"}
    same = family.get(one.tool, one.tool) == family.get(other.tool, other.tool)
    if not (same or other.tool.startswith(f"{one.tool.removesuffix('__*')}__")):
        return False
    first, second = (re.split(r"[*?]", rule.pattern.lstrip("./"))[0] for rule in (one, other))
    return first.startswith(second.rstrip()) or second.startswith(first.rstrip())


def _is_open(rule: Rule) -> bool:
    return not rule.pattern or rule.pattern.endswith(" *")


def _prefix(decision: str, rule: Rule) -> str | None:
    """The words that a command starts with. They cover more than an exact command does."""
    words = rule.pattern.removesuffix(" *")
    plain = rule.tool == "Bash" and re.fullmatch(r"[^*\"'()]+", words)
    return words if plain and (decision != "allow" or _is_open(rule)) else None


def _claude(decision: str, rule: Rule) -> object:
    return str(rule)


def _kimi(decision: str, rule: Rule) -> object:
    return {"decision": decision, "pattern": str(rule)}


def _codex(decision: str, rule: Rule) -> object:
    if not (prefix := _prefix(decision, rule)):
        return None
    verdict = {"allow": "allow", "ask": "prompt", "deny": "forbidden"}[decision]
    pattern = json.dumps(prefix.split(), ensure_ascii=False)
    return f'prefix_rule(pattern={pattern}, decision="{verdict}")'


def _gemini(decision: str, rule: Rule) -> object:
    """Whole tools only: it ignores a denied command, and an allowed one denies all the others."""
    return None if rule.pattern else tool_for("gemini", rule.tool)


def _antigravity(decision: str, rule: Rule) -> object:
    if rule.tool == "Bash":
        prefix = _prefix(decision, rule) if rule.pattern else "*"
        return prefix and f"command({prefix})"
    action = {"Read": "read_file", "Edit": "write_file", "Write": "write_file"}.get(rule.tool)
    return f"{action}(*)" if action and not rule.pattern else None


def _cursor(decision: str, rule: Rule) -> object:
    if decision == "ask":
        return None
    if rule.tool == "Bash":
        command, _, words = rule.pattern.partition(" ")
        if decision == "allow" and command and not words:  # it would allow any arguments too
            return None
        return f"Shell({command}:{words})" if words.strip("*") else f"Shell({command or '*'})"
    if rule.tool.startswith("mcp__"):
        server, _, name = rule.tool.removeprefix("mcp__").partition("__")
        return f"Mcp({server}:{name or '*'})"
    if rule.tool == "WebFetch":
        return f"WebFetch({rule.pattern.removeprefix('domain:') or '*'})"
    tool = tool_for("cursor", rule.tool)
    path = _path(rule) if tool in ("Read", "Write") else None
    return None if path is None else f"{tool}({path or '**'})"


def _opencode(decision: str, rule: Rule) -> object:
    tool = tool_for("opencode", rule.tool)
    if tool is None or not rule.pattern:
        return tool and (tool, "*")
    if tool == "bash":
        return tool, rule.pattern
    path = _path(rule) if tool in ("read", "edit") else None
    if path is None or (decision == "allow" and re.search(r"(?<!\*)\*(?!\*)", path)):
        return None  # there, one * also crosses folders
    path = path.replace("**/", "*").replace("**", "*")
    return tool, path if decision == "allow" or path.startswith("*") else f"*{path}"


def _path(rule: Rule) -> str | None:
    """A path inside the project. Each agent has its own way to name the others."""
    return None if rule.pattern.startswith(("//", "~")) else re.sub(r"^\.?/", "", rule.pattern)


_BY_PREFIX = ("codex", "antigravity")
_SPELLINGS: dict[str, Callable[[str, Rule], object]] = {
    "claude": _claude,
    "qwen": _claude,
    "kimi": _kimi,
    "codex": _codex,
    "gemini": _gemini,
    "antigravity": _antigravity,
    "cursor": _cursor,
    "opencode": _opencode,
}
