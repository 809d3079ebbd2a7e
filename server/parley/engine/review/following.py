"""A finding's place, and where that is once its text has changed."""

from collections.abc import Iterable, Iterator, Sequence

from parley.core.text import split_lines
from parley.engine.results import Finding
from parley.engine.tracking import Change, Span


def span_of(finding: Finding) -> Span | None:
    if not (
        finding.start_line and finding.end_line and finding.start_column and finding.end_column
    ):
        return None
    return Span(
        finding.start_line - 1,
        finding.start_column - 1,
        finding.end_line - 1,
        finding.end_column - 1,
    )


def place_fields(span: Span) -> dict[str, int]:
    names = ("start_line", "start_column", "end_line", "end_column")
    return {name: value + 1 for name, value in zip(names, span, strict=True)}


def carry_over(findings: Iterable[Finding], old: str, new: str) -> Iterator[tuple[Finding, bool]]:
    """Each finding moved from one text to the next, and whether its code is still there."""
    lines = split_lines(new)
    change = Change(split_lines(old), lines)
    for finding in findings:
        before = span_of(finding)
        if before is None or old == new:
            yield finding, old == new
        elif now := change.follow(before):
            quote = finding.quote and now.text(lines)  # a warning about a secret has none
            moved = {"quote": quote, "replacement": fix_for(finding, now, lines)}
            yield _moved(finding, now).model_copy(update=moved), True
        else:
            near = change.stretch(before)
            yield _moved(finding, near) if near else finding, False


def _moved(finding: Finding, span: Span) -> Finding:
    """The finding at `span`, with the lines of its opinions in that file moved as far."""
    shift = span.line + 1 - (finding.start_line or 0)
    opinions = [
        opinion.model_copy(update={"line": max(opinion.line + shift, 1)})
        if shift and opinion.line and not opinion.path
        else opinion
        for opinion in finding.opinions
    ]
    return finding.model_copy(update={**place_fields(span), "opinions": opinions})


def fix_for(finding: Finding, span: Span, lines: Sequence[str]) -> str | None:
    """The finding's replacement, if the code in `span` is to the letter what it was written for."""
    if finding.replacement is None or span.text(lines) != finding.quote:
        return None
    reach = finding.replacement.count("\n")
    around = "".join(lines[max(span.line - reach, 0) : span.end_line + 1 + reach])
    if finding.quote in finding.replacement and finding.replacement in around:
        return None  # it adds to the code, and has been applied
    is_indented_alike = span.column + 1 == finding.start_column or "\n" not in finding.replacement
    return finding.replacement if is_indented_alike else None
