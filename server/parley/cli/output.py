"""Results on standard output."""

import json
import os
import sys
from collections.abc import Sequence
from textwrap import indent

import typer

from parley.core.text import printable
from parley.engine import report
from parley.engine.results import Answered, CompareResult, Finding, ReviewResult, RunResult
from parley.engine.run import PlannedCall

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def show(result: RunResult, form: str) -> None:
    if form == "json":
        show_json(result.model_dump(mode="json"))
    elif form == "markdown":
        print(report.report(result), end="")
    elif isinstance(result, ReviewResult):
        _show_review(result)
    elif isinstance(result, CompareResult):
        for section in report.comparison(result, str):
            show_markdown(section)
            print()
        print(report.summary(result), file=sys.stderr)
    elif isinstance(result, Answered):
        _show_answer(result)


def show_json(value: object) -> None:
    # On a terminal, escaping all but ASCII keeps control characters from acting.
    print(json.dumps(value, indent=2, ensure_ascii=sys.stdout.isatty()))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Plain columns that never wrap, so that a line is a row for `grep` too."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(styled(line.rstrip(), bold=row is headings))


def show_plan(result: RunResult, calls: Sequence[PlannedCall], form: str) -> None:
    if form == "json":
        show_json({"notes": result.notes, "calls": [call.model_dump() for call in calls]})
        return
    for note in result.notes:
        print(f"# {printable(note)}")
    for call in calls:
        print(f"# {call.role}: {call.target}")
        show_json(call.invocation.model_dump() if call.invocation else None)
    for prompt in dict.fromkeys(call.prompt for call in calls if call.prompt):
        print(f"# prompt\n{printable(prompt)}")


def show_markdown(markdown: str) -> None:
    """Rendered for a person, and as it was written for a pipe."""
    if not sys.stdout.isatty():
        print(printable(markdown))
        return

    from rich.console import Console
    from rich.markdown import Markdown

    from parley.engine.markdown import inert

    Console().print(Markdown(inert(markdown), hyperlinks=False, code_theme="ansi_dark"))


def styled(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    text = printable(text)
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return text
    return typer.style(text, fg=colour, bold=bold or None, dim=dim or None)


def _show_answer(result: Answered) -> None:
    if result.answer:
        show_markdown("\n\n".join(report.answer(result, "##", str)))
    else:
        for attempt in result.attempts:
            if attempt.text and attempt.failure != "flooded":
                show_markdown(f"## {attempt.target} (unfinished)\n\n{attempt.text}")
    if result.status != "complete" or result.kind != "ask":
        print(report.summary(result), file=sys.stderr)


def _show_review(result: ReviewResult) -> None:
    for finding in result.findings:
        show_finding(finding)
    for finding in result.fixed:
        print(styled("fixed", "green"), styled(f"{finding.path}: {finding.message}", dim=True))
    for attempt in result.failures:
        if attempt.failure == "unreadable" and attempt.text:
            print(styled(f"{attempt.target} wrote:", bold=True))
            print(indent(printable(attempt.text.strip()), "    "), end="\n\n")
    for file in result.skipped:
        print(styled(f"skipped {file.path}: {file.reason}", dim=True))
    print(styled(report.summary(result), None if result.status == "complete" else "red", bold=True))


def show_finding(finding: Finding) -> None:
    print(
        styled(f"{report.location(finding)}:", bold=True),
        styled(f"{finding.severity}:", _COLOURS[finding.severity]),
        styled(finding.message),
    )
    for mark, code, colour in (("| ", finding.quote, None), ("+ ", finding.replacement, "green")):
        if code:
            print(styled(indent(code, f"    {mark}", lambda _: True), colour, dim=colour is None))
    if remark := finding.refuted or finding.dismissal:
        print(styled(indent(remark, "    ")))
    label = finding.status.replace("_", " ")
    print(styled(f"    {finding.id}, {label}, {report.support(finding)}", dim=True), end="\n\n")
