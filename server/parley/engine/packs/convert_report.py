"""Formatting the result of a conversion, for a terminal or an editor."""

from collections import Counter, defaultdict

from parley.core.text import count
from parley.engine.packs.convert import (
    CheckResult,
    ConvertResult,
    ItemNote,
    ItemOutcome,
    PackProblem,
)

STATUSES = ("carried", "adapted", "dropped", "conflict")
MAX_NAMES = 3

_VERBS = {"create": "created", "update": "updated", "adopt": "adopted", "remove": "removed"}
_NOUNS = {"instructions": "instruction file", "server": "MCP server", "other": "other item"}


def contents(result: CheckResult) -> str:
    """Count a pack's items in words, such as "2 commands, 1 skill"."""
    return (
        ", ".join(count(n, _NOUNS.get(kind, kind)) for kind, n in result.found.items()) or "nothing"
    )


def problem_line(problem: PackProblem) -> str:
    return f"{problem.path}:{problem.line}:{problem.column}: {problem.severity}: {problem.message}"


def table(result: ConvertResult) -> list[list[str]]:
    """A header, then a row for each target with its number of items in each status."""
    counts = Counter[tuple[str, str]]((item.target, item.status) for item in result.items)
    rows = [[name, *(f"{counts[name, s]:,}" for s in STATUSES)] for name in result.targets]
    return [["target", *STATUSES], *rows]


def remarks(result: ConvertResult, *, warnings: bool) -> list[str]:
    """List the warnings, or else what was left out. Like notes share a line, with their targets."""
    concerned: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for item in result.items:
        for note in item.notes:
            is_left_out = note.status == "dropped" and not note.warning
            is_wanted = note.warning if warnings else is_left_out
            if is_wanted:
                concerned[item.kind, _note_text(note), item.name].append(item.target)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (kind, words, name), targets in concerned.items():
        alike[kind, words, *dict.fromkeys(targets)].append(name)
    lines = []
    for (kind, words, *targets), names in alike.items():
        more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
        whom = "every target" if len(targets) == len(result.targets) > 1 else ", ".join(targets)
        label = "" if kind in ("other", "instructions") else f"{kind} "
        lines.append(f"{label}{', '.join(names[:MAX_NAMES])}{more}: {words} ({whom})")
    return lines


def item_line(item: ItemOutcome) -> str:
    notes = f" ({'; '.join(map(_note_text, item.notes))})" if item.notes else ""
    place = f" -> {item.outputs[0]}" if item.outputs else ""
    return f"{item.target}: {item.status}: {item.kind} {item.name}{place}{notes}"


def _note_text(note: ItemNote) -> str:
    return f"{note.field}: {note.text}" if note.field else note.text


def summary(result: CheckResult) -> str:
    """One sentence that counts the changes and the problems."""
    severities = Counter(problem.severity for problem in result.problems)
    parts = [count(number, severity) for severity, number in sorted(severities.items())]
    if not isinstance(result, ConvertResult):
        return f"Checked {contents(result)}: {', '.join(parts) or 'no problems'}."
    actions = Counter(change.action for change in result.changes)
    done = [
        f"{count(number, 'file')} {_VERBS[action] if result.written else f'to {action}'}"
        for action, number in actions.items()
    ]
    if not done:
        done.append("Nothing to change")
    if result.unchanged:
        done.append(f"{result.unchanged:,} unchanged")
    if result.conflicts:
        done.append(count(len(result.conflicts), "conflict"))
    text = ", ".join([*done, *parts]) + "."
    if result.unsaved:
        text += f" Unsaved changes to {', '.join(result.unsaved)} are left out."
    return text


def markdown(result: ConvertResult) -> str:
    """The whole report, as a document for an editor."""
    from parley.core.markdown import escape_markdown
    from parley.core.text import fenced, printable

    header, *rows = table(result)
    sections = {
        "Conflicts": [f"{conflict.path}: {conflict.reason}" for conflict in result.conflicts],
        "Problems": list(map(problem_line, result.problems)),
        "Warnings": remarks(result, warnings=True),
        "Left out": remarks(result, warnings=False),
        "Files": [f"{change.action} {change.path}" for change in result.changes],
    }
    blocks = [
        f"# Convert from {result.source}",
        f"{escape_markdown(summary(result))} The source has {contents(result)}.",
        "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)),
    ]
    for title, lines in sections.items():
        if lines:
            blocks += [f"## {title}", "\n".join(f"- {escape_markdown(line)}" for line in lines)]
    if diff := "".join(c.diff or "" for c in result.changes if c.action != "create"):
        blocks += ["## Changes to existing files", fenced(printable(diff), "diff")]
    return "\n\n".join(blocks) + "\n"
