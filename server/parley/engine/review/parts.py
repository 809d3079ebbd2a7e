"""Splitting a review into prompts of a size that a model reads with care."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from parley.core.text import fenced, split_lines
from parley.engine.excerpts import CONTEXT_CHARACTERS, Lines, show
from parley.engine.review.subjects import UNKNOWN_LINE, Subject, joined, lines_of, too_much
from parley.engine.tracking import Change

PART_CHARACTERS = 100_000
MAX_PARTS = 200
SEAM_CHARACTERS = 2_000  # of context, where a file has several pieces
CONTEXT_LINES = 12  # around a change


@dataclass(frozen=True)
class Piece:
    subject: Subject
    spans: tuple[Lines, ...]  # the lines under review that it shows
    shown: str


Part = list[Piece]


class _Row(NamedTuple):
    mark: str
    text: str
    number: int  # in the new text; a removed line has that of the line in its place


def split(subjects: Sequence[Subject], openers: Collection[str] = ()) -> list[Part]:
    """Every line under review is in exactly one piece. A file that fits in a part stays whole.

    Each file in `openers` begins a part.
    """
    parts: list[Part] = []
    room = 0
    for subject in subjects:
        pieces = _pieces(subject)
        size = sum(len(piece.shown) for piece in pieces)
        if room < size <= PART_CHARACTERS or subject.path in openers:
            room = 0
        for piece in pieces:
            if len(piece.shown) > room:
                parts.append([])
                room = PART_CHARACTERS
            parts[-1].append(piece)
            room -= len(piece.shown)
        if len(parts) > MAX_PARTS:
            raise too_much(f"{MAX_PARTS} prompts for each reviewer")
    return parts


def openers_of(parts: Sequence[Part]) -> list[str]:
    """With these, `split` makes the same parts again, even if some have been left out."""
    first = {piece.subject.path: piece for part in reversed(parts) for piece in reversed(part)}
    return [part[0].subject.path for part in parts if first[part[0].subject.path] is part[0]]


def _pieces(subject: Subject) -> list[Piece]:
    if subject.before:
        return list(_diff_pieces(subject, split_lines(subject.before)))
    spans = [
        (first + cut.start, first + cut.stop - 1)
        for first, last in subject.spans
        for cut in _cuts(subject.lines[first - 1 : last])
    ]
    context = CONTEXT_CHARACTERS if len(spans) == 1 else SEAM_CHARACTERS
    return [
        Piece(subject, (span,), show(subject.lines, span, "under review", context))
        for span in spans
    ]


def _diff_pieces(subject: Subject, old: Sequence[str]) -> Iterator[Piece]:
    wanted = {number for first, last in subject.spans for number in range(first, last + 1)}
    for hunk in _hunks(_rows(old, subject.lines, wanted)):
        for cut in _cuts([row.mark + row.text for row in hunk]):
            rows = hunk[cut]
            if changed := {row.number for row in rows if row.mark != " "}:
                diff = "".join(row.mark + row.text.rstrip("\r\n") + "\n" for row in rows)
                heading = f"Lines {rows[0].number}-{rows[-1].number}, as a diff under review:"
                spans = joined([(number, number) for number in changed & wanted])
                yield Piece(subject, spans, f"{heading}\n\n{fenced(diff, 'diff')}")


def _rows(old: Sequence[str], new: Sequence[str], wanted: set[int]) -> list[_Row]:
    """The whole new text, as a diff of just the edits that touch `wanted`."""
    rows: list[_Row] = []
    done = 0
    for edit in Change(old, new).edits():
        first, last = lines_of(edit, len(new))
        if not wanted.isdisjoint(range(first, last + 1)):
            rows += [_Row(" ", new[at], at + 1) for at in range(done, edit.new.start)]
            rows += [_Row("-", old[at], first) for at in edit.old]
            rows += [_Row("+", new[at], at + 1) for at in edit.new]
            done = edit.new.stop
    return rows + [_Row(" ", new[at], at + 1) for at in range(done, len(new))]


def _hunks(rows: list[_Row]) -> Iterator[list[_Row]]:
    marked = [at for at, row in enumerate(rows) if row.mark != " "]
    for first, last in joined([(max(0, at - CONTEXT_LINES), at + CONTEXT_LINES) for at in marked]):
        for gap, hunk in groupby(
            rows[first : last + 1], lambda row: row[:2] == (" ", UNKNOWN_LINE)
        ):
            if not gap:
                yield list(hunk)


def _cuts(lines: Sequence[str]) -> Iterator[slice]:
    start = size = 0
    for at, line in enumerate(lines):
        size += len(line)
        if size > PART_CHARACTERS - 2 * SEAM_CHARACTERS and at > start:
            yield slice(start, at)
            start, size = at, len(line)
    yield slice(start, len(lines))
