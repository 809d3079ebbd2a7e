"""Printing results on standard output."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from textwrap import TextWrapper, indent
from typing import TYPE_CHECKING

import typer

from parley.core.secrets import find_secrets, hide, line_by_line, secret_values, without_secrets
from parley.core.text import printable, split_lines
from parley.engine.project import is_uri
from parley.engine.proof import proof_text
from parley.engine.reporting import phrases, report
from parley.engine.results import (
    Answered,
    CompareResult,
    Finding,
    FixOutcome,
    FixResult,
    ProveResult,
    ReviewResult,
    RunResult,
)
from parley.engine.review.output.masking import masked_finding

if TYPE_CHECKING:
    from parley.engine.run import PlannedCall

CODE_CONTEXT = 4
CODE_CHARACTERS = 300
OUTCOME_COLOURS: dict[FixOutcome, str | None] = {
    "fixed": "green",
    "disputed": "yellow",
    "left": "red",
    "skipped": None,
}
SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}


def show(result: RunResult, output_format: str) -> None:
    """Print the result of a run, as "text", "markdown" or "json"."""
    if output_format == "json":
        show_json(result.model_dump(mode="json"))
    elif output_format == "markdown":
        print(report.report(result), end="")
    elif isinstance(result, ReviewResult):
        _show_review(result)
    elif isinstance(result, ProveResult):
        show_finding(result.finding, Path(result.folder))
        show_proof(result.finding)
        if result.status != "complete":
            print(printable(phrases.summary(result)), file=sys.stderr)
    elif isinstance(result, FixResult):
        _show_fix(result)
    elif isinstance(result, CompareResult):
        for section in report.comparison(result, str):
            show_markdown(section)
            print()
        print(phrases.summary(result), file=sys.stderr)
    elif isinstance(result, Answered):
        _show_answer(result)


def show_json(value: object) -> None:
    # On a terminal, escaping all but ASCII keeps control characters from acting.
    print(json.dumps(value, indent=2, ensure_ascii=sys.stdout.isatty()))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print plain columns. They never wrap, so each row is one line for `grep`."""
    cells = [[f"{c:,}" if isinstance(c, int) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(styled(line.rstrip(), bold=row is headings))


def show_plan(result: RunResult, calls: Sequence["PlannedCall"], output_format: str) -> None:
    """Print what a dry run would start, and its prompts."""
    if output_format == "json":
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
    """Print Markdown: rendered on a terminal, and as source for a pipe."""
    if not sys.stdout.isatty():
        print(printable(markdown))
        return

    from rich.console import Console
    from rich.markdown import Markdown

    from parley.core.markdown import safe_markdown

    Console().print(Markdown(safe_markdown(markdown), hyperlinks=False, code_theme="ansi_dark"))


def styled(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Make `text` safe to print, and colour it if the output is a terminal."""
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
    # A script gets only the answer of `ask`. A person is also told which agent gave it.
    if result.status != "complete" or result.kind != "ask" or sys.stdout.isatty():
        print(phrases.summary(result), file=sys.stderr)


def _show_review(result: ReviewResult) -> None:
    root = Path(result.folder)
    for finding in result.findings:
        show_finding(finding, root)
    for finding in result.fixed:
        gone = f"{_relative_to_cwd(finding.path, root)}: {finding.message}"
        print(styled("fixed", "green"), styled(_wrapped(gone, after="fixed "), dim=True))
    for attempt in result.failures:
        if attempt.failure == "unreadable" and attempt.text and attempt.role != "grouper":
            print(styled(f"{attempt.target} wrote:", bold=True))
            print(indent(printable(attempt.text.strip()), "    "), end="\n\n")
    for words in result.closing_words:
        print(styled(_wrapped(without_secrets(f"{words.reviewer}: {words.text}")), dim=True))
    for file in result.skipped:
        print(
            styled(
                _wrapped(f"skipped {_relative_to_cwd(file.path, root)}: {file.reason}"), dim=True
            )
        )
    _show_summary(result)


def _show_summary(result: RunResult) -> None:
    colour = None if result.status == "complete" else "red"
    print(styled(_wrapped(phrases.summary(result)), colour, bold=True))


def _show_fix(result: FixResult) -> None:
    for patch in result.patches:
        if patch.files:
            show_markdown("\n\n".join(report.patch_of(result, patch)))
            print()
    root = Path(result.folder)
    for outcome, colour in OUTCOME_COLOURS.items():
        for each in result.with_outcome(outcome):
            finding = each.finding
            text = f"{_location_from_cwd(finding, root)}: {finding.message} ({finding.id})"
            print(styled(outcome, colour), styled(_wrapped(text, after=f"{outcome} ")))
            if each.reason:
                print("   ", styled(_wrapped(each.reason, after="    "), dim=True))
    _show_summary(result)
    if result.attempts:
        print(phrases.total_cost(result), file=sys.stderr)


def show_finding(finding: Finding, root: Path, *, in_full: bool = False) -> None:
    """Print a finding. `in_full` adds the words of every reviewer who raised it."""
    finding = masked_finding(finding)
    place = _location_from_cwd(finding, root)
    print(
        styled(f"{place}:", bold=True),
        styled(f"{finding.severity}:", SEVERITY_COLOURS[finding.severity]),
        styled(_wrapped(finding.message, after=f"{place}: {finding.severity}: ")),
    )
    for mark, code, colour in (("| ", finding.quote, None), ("+ ", finding.replacement, "green")):
        if code:
            print(styled(indent(code, f"    {mark}", lambda _: True), colour, dim=colour is None))
    for title, remark in (("Refuted", finding.refuted), ("Dismissed", finding.dismissal)):
        if remark:
            print("   ", styled(_wrapped(f"{title}: {remark}", after="    ")))
    if finding.proof:
        text = _wrapped(proof_text.sentence(finding.proof), after="    ")
        print("   ", styled(text, "green" if finding.is_proved else None))
    for opinion in finding.opinions:
        if opinion.path or (in_full and len(finding.opinions) > 1):
            text = f"{phrases.author(opinion)} ({opinion.severity}): {opinion.message}"
            print("   ", styled(_wrapped(text, after="    ")))
    label = phrases.status(finding)
    facts = _wrapped(f"{finding.id}, {label}, {phrases.support(finding)}", after="    ")
    print("   ", styled(facts, dim=True), end="\n\n")


def show_code(finding: Finding, lines: Sequence[str]) -> None:
    """Print the lines of a finding, marked, between their neighbours."""
    if not (finding.start_line and finding.end_line):
        return
    text = "".join(lines)
    lines = split_lines(hide(text, line_by_line(text, find_secrets(text, secret_values()))))
    first = max(finding.start_line - CODE_CONTEXT, 1)
    for number, line in enumerate(lines[first - 1 : finding.end_line + CODE_CONTEXT], first):
        is_in_finding = finding.start_line <= number <= finding.end_line
        row = f"{'>' if is_in_finding else ' '} {number:>5}  {line.rstrip()[:CODE_CHARACTERS]}"
        print(styled(row, dim=not is_in_finding))
    print()


def show_proof(finding: Finding) -> None:
    """Print the test of a finding's proof and its output, if it has one."""
    if not finding.proof:
        return
    for title, text in proof_text.blocks(finding.proof):
        print(styled(title, bold=True))
        print(indent(printable(text.rstrip()), "    "), end="\n\n")
    if finding.proof.has_test:
        print(f"To add this test to the project: parley findings add-test {finding.id}")


def _location_from_cwd(finding: Finding, root: Path) -> str:
    return phrases.location(
        finding.model_copy(update={"path": _relative_to_cwd(finding.path, root)})
    )


def _relative_to_cwd(path: str | None, root: Path) -> str | None:
    """Make a project path relative to the current subfolder, so that a click opens it."""
    here = Path.cwd()
    if not path or is_uri(path) or Path(path).is_absolute() or root not in here.parents:
        return path
    return Path(os.path.relpath(root / path, here)).as_posix()


def _wrapped(text: str, after: str = "") -> str:
    """Wrap `text` between words to fit a terminal. `after` is what precedes it on its line."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    wrapper = TextWrapper(
        width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    first, *rest = text.split("\n")
    lines = [" " * (len(after) % width) + first, *(f"    {line}" for line in rest)]
    return "\n".join(map(wrapper.fill, lines)).lstrip(" ")
