"""Tracks a finding's position through changes to its file, and applies its suggested fix."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from parley.core.text import split_lines, without_whitespace
from parley.core.tracking import Passage, Span, TextChange, fills_its_lines
from parley.engine.results import Finding
from parley.engine.review.findings.states import CodeStatus
from parley.engine.review.scope.notebooks import NotebookCells, is_notebook


def span_of(finding: Finding) -> Span | None:
    """Return a finding's position, counted from 0, or None if it is unplaced."""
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


def position_fields(span: Span) -> dict[str, Any]:
    """Convert a span to the position fields of a `Finding`, which count from 1."""
    names = ("start_line", "start_column", "end_line", "end_column")
    return {name: value + 1 for name, value in zip(names, span, strict=True)}


class TrackedPosition(NamedTuple):
    """What has happened to a finding's code, and where that code or its replacement is now."""

    code: CodeStatus
    span: Span | None


class FileComparison:
    """Compares the text that was reviewed with the same file's present text."""

    def __init__(self, reviewed: Sequence[str], now: Sequence[str]) -> None:
        self._old = reviewed
        self._new = now
        self._is_untouched = reviewed == now

    def locate(self, finding: Finding) -> TrackedPosition:
        """Find a finding's code in the present text."""
        before = span_of(finding)
        if self._is_untouched:
            return TrackedPosition("untouched", before)
        if before is None or before.end_line >= len(self._old):
            return TrackedPosition("changed", None)
        if now := self._change.follow(before):
            is_applied = fix_only_adds(finding) and self._has_fix(finding, before, now)
            return TrackedPosition("added_to" if is_applied else "same", now)
        near = self._change.replacement_lines(before)
        is_applied = self._has_fix(finding, before, near)
        return TrackedPosition("replaced" if is_applied else "changed", near)

    def moved(self, finding: Finding, place: TrackedPosition) -> Finding:
        """Return the finding at its new position, without a fix or proof that no longer applies."""
        if place.code == "untouched":
            return finding
        proof = finding.proof
        if proof and place.code != "same":
            proof = proof.after_a_change()
        changes: dict[str, object] = {"replacement": None, "proof": proof}
        if place.code == "same" and place.span:
            changes = {
                "quote": finding.quote and place.span.text(self._new),  # a secret is not quoted
                "replacement": applicable_fix(finding, place.span, self._new),
            }
        moved = _moved_to(finding, place.span) if place.span else finding
        return moved.model_copy(update=changes)

    def line_near(self, finding: Finding) -> int:
        """Return the index of the line that follows a finding's deleted lines, or of the last."""
        above = (e for e in self._change.edits() if e.old.start < (finding.start_line or 0))
        return min(max((edit.new.start for edit in above), default=0), len(self._new) - 1)

    @cached_property
    def _change(self) -> TextChange:
        head = _common_prefix_length(self._old, self._new)
        tail = _common_prefix_length(self._old[head:][::-1], self._new[head:][::-1])
        return TextChange(self._old, self._new, head, tail)

    def _has_fix(self, finding: Finding, before: Span, now: Span | None) -> bool:
        """Return whether the finding's suggested fix has been applied at `now`, in any layout."""
        if finding.replacement is None:
            return False
        old_lines = self._old[before.line : before.end_line + 1]
        fixed = text_with_fix(old_lines, _from_first_line(before), finding)
        if not fixed.strip():
            return now is None or not now.text(self._new).strip()
        if now is None:
            return False
        if _fix_only_spaces(finding):
            new_lines = self._new[now.line : now.end_line + 1]
            return "".join(new_lines) == fixed != "".join(old_lines)
        reach = finding.replacement.count("\n") + 1
        old, new = (
            lines[max(span.line - reach, 0) : span.end_line + 1 + reach]
            for lines, span in ((self._old, before), (self._new, now))
        )
        return old != new and _count_occurrences(new, fixed) > _count_occurrences(old, fixed)


def move_findings(
    findings: Iterable[Finding], old: str, new: str
) -> Iterator[tuple[Finding, CodeStatus]]:
    """Move findings from one text to another, and yield each with the status of its code."""
    comparison = FileComparison(split_lines(old), split_lines(new))
    for finding in findings:
        place = comparison.locate(finding)
        yield comparison.moved(finding, place), place.code


def applicable_fix(finding: Finding, span: Span, lines: Sequence[str]) -> str | None:
    """Return the finding's replacement, if `span` holds exactly the code it was written for."""
    if finding.replacement is None or span.text(lines) != finding.quote:
        return None
    if finding.replacement == finding.quote:
        return None
    in_notebook = is_notebook(finding.path or "")
    if in_notebook and not NotebookCells.read(text_with_fix(lines, span, finding)):
        return None  # it would break the notebook's JSON
    reach = finding.replacement.count("\n")
    around = Passage(lines, max(span.line - reach, 0), span.end_line + 1 + reach)
    if (
        fix_only_adds(finding)
        and not _fix_only_spaces(finding)
        and around.find(finding.replacement)
    ):
        return None  # it adds to the code, and that is already there
    has_indents = "\n" in finding.replacement or finding.replacement[:1].isspace()
    return None if has_indents and span.column + 1 != finding.start_column else finding.replacement


def apply_suggestion(finding: Finding, lines: Sequence[str]) -> str | None:
    """Return the file's text with the finding's replacement applied, or None if it does not fit."""
    span = span_of(finding)
    if not span or span.end_line >= len(lines) or applicable_fix(finding, span, lines) is None:
        return None
    return text_with_fix(lines, span, finding)


def fix_only_adds(finding: Finding) -> bool:
    """Return whether the replacement keeps the quoted code, as when it puts a guard above it."""
    if not (finding.quote and finding.replacement):
        return False
    return without_whitespace(finding.quote) in without_whitespace(finding.replacement)


def text_with_fix(lines: Sequence[str], span: Span, finding: Finding) -> str:
    """Return the text of `lines`, with the finding's replacement in place of `span`."""
    before = "".join(lines[: span.line]) + lines[span.line][: span.column]
    after = "".join(lines[span.end_line :])[span.end_column :]
    return before + (finding.replacement or "") + after


def _fix_only_spaces(finding: Finding) -> bool:
    """Return whether the replacement changes only white space, as when it moves code in a block."""
    return without_whitespace(finding.quote or "") == without_whitespace(finding.replacement or "")


def _moved_to(finding: Finding, span: Span) -> Finding:
    """Return the finding at `span`, with the lines of its opinions in that file moved as far."""
    shift = span.line + 1 - (finding.start_line or 0)
    opinions = [
        opinion.model_copy(update={"line": max(opinion.line + shift, 1)})
        if shift and opinion.line and not opinion.path
        else opinion
        for opinion in finding.opinions
    ]
    return finding.model_copy(update={**position_fields(span), "opinions": opinions})


def _from_first_line(span: Span) -> Span:
    return span._replace(line=0, end_line=span.end_line - span.line)


def _count_occurrences(lines: Sequence[str], code: str) -> int:
    return sum(fills_its_lines(match, lines) for match in Passage(lines).find(code))


def _common_prefix_length(old: Sequence[str], new: Sequence[str]) -> int:
    """Return how many lines two texts have in common at their start."""
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
