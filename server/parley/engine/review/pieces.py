"""What a prompt shows of one file, in pieces that each fit in a prompt."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import NamedTuple

from parley.core.text import fenced, split_lines
from parley.engine.excerpts import CONTEXT_CHARACTERS, Lines, show
from parley.engine.review.subjects import NUL_SIGN, UNKNOWN_LINE, Subject, joined, lines_of
from parley.engine.tracking import Change

PIECE_CHARACTERS = 95_000  # of the lines under review
SEAM_CHARACTERS = 2_000  # of context, where a file has several pieces
CONTEXT_LINES = 12  # around a change
LONG_LINE = 2_000  # characters; what a change left alone of a longer line is cut short
OPENING_CHARACTERS = 400  # of a file in which no line changed

_CELLS = (
    "This is a notebook, shown as the sources of its cells, without outputs."
    " Quote the code, and number its lines, as it is shown here."
)
_CUT = "A line here is too long for one prompt, so other prompts show the rest of it."


@dataclass(frozen=True)
class Piece:
    """Some of a file, as a prompt shows it."""

    subject: Subject
    spans: tuple[Lines, ...]  # the lines under review that it shows
    shown: str


class _Row(NamedTuple):
    mark: str
    text: str
    number: int  # in the new text; a removed line has that of the line in its place
    is_cut: bool = False  # it is one stretch of a line that no prompt could hold


_Block = tuple[tuple[Lines, ...], str]  # lines under review, and how they are shown


def pieces(subject: Subject) -> list[Piece]:
    """All that is under review in a file. The first piece says what else the change did to it."""
    blocks = [
        Piece(subject, subject.in_file(spans), shown.replace("\0", NUL_SIGN))
        for spans, shown in _blocks(subject.readable)
    ]
    if blocks:
        preface = [subject.note, _CELLS if subject.cells else "", blocks[0].shown]
        blocks[0] = replace(blocks[0], shown="\n\n".join(filter(None, preface)))
    return blocks


def around(subject: Subject, lines: Lines) -> str | None:
    """Some lines of a file among their neighbours, unless they are too long or in no cell."""
    first, last = lines
    if subject.cells:
        numbers = enumerate(subject.cells.line_numbers, 1)
        if not (within := [at for at, number in numbers if first <= number <= last]):
            return None
        first, last = within[0], within[-1]
    code = subject.readable.lines
    if sum(map(len, code[first - 1 : last])) > PIECE_CHARACTERS:
        return None
    return show(code, (first, last), "in question", CONTEXT_CHARACTERS).replace("\0", NUL_SIGN)


def even_cuts(sizes: Sequence[int], limit: int) -> Iterator[slice]:
    """The fewest runs of `sizes` that stay within `limit`, as alike in size as they can be.

    A size over the limit is a run of its own.
    """
    ends = [0, *accumulate(sizes)]
    reach = [max(at + 1, bisect_right(ends, ends[at] + limit) - 1) for at in range(len(sizes))]
    needed = [0] * len(ends)  # how many runs it takes from each place on
    for at in reversed(range(len(sizes))):
        needed[at] = needed[reach[at]] + 1
    start = 0
    while start < len(sizes):
        goal = ends[start] + (ends[-1] - ends[start]) / needed[start]
        stops = (at for at in range(start + 1, reach[start] + 1) if needed[at] < needed[start])
        _, stop = min((abs(ends[at] - goal), at) for at in stops)
        yield slice(start, stop)
        start = stop


def _blocks(subject: Subject) -> Iterator[_Block]:
    old = split_lines(subject.before or "")
    if not (old or subject.lines):
        yield subject.spans, ""
    elif not subject.lines:
        rows = [_Row("-", line, number) for number, line in enumerate(old, 1)]
        yield from _diff_blocks(rows, set(range(1, len(old) + 1)), "as they were, and now removed")
    elif not old:
        yield from _plain_blocks(subject)
    else:
        wanted = {number for first, last in subject.spans for number in range(first, last + 1)}
        rows = _rows(old, subject.lines, wanted)
        if blocks := list(_diff_blocks(rows, wanted, "as a diff under review")):
            yield from blocks
        elif subject.note:
            opening = fenced(subject.text[:OPENING_CHARACTERS])
            yield subject.spans, f"None of its lines changed. It begins:\n\n{opening}"


def _plain_blocks(subject: Subject) -> Iterator[_Block]:
    lines = subject.lines
    groups = [
        group
        for first, last in subject.spans
        for group in _groups([_Row("", lines[at - 1], at) for at in range(first, last + 1)])
    ]
    context = CONTEXT_CHARACTERS if len(groups) == 1 else SEAM_CHARACTERS
    for rows in groups:
        span = rows[0].number, rows[-1].number
        if any(row.is_cut for row in rows):
            code = fenced("".join(row.text for row in rows))
            yield (span,), f"{_CUT}\n\nLines {span[0]}-{span[1]}, under review:\n\n{code}"
        else:
            yield (span,), show(lines, span, "under review", context)


def _diff_blocks(all_rows: list[_Row], wanted: set[int], label: str) -> Iterator[_Block]:
    for hunk in _hunks(all_rows):
        for rows in _groups(hunk):
            if changed := {row.number for row in rows if row.mark != " "}:
                diff = "".join(row.mark + row.text.rstrip("\r\n") + "\n" for row in rows)
                sections = [_CUT] if any(row.is_cut for row in rows) else []
                sections += [f"Lines {rows[0].number}-{rows[-1].number}, {label}:"]
                spans = joined([(number, number) for number in changed & wanted])
                yield spans, "\n\n".join([*sections, fenced(diff, "diff")])


def _rows(old: Sequence[str], new: Sequence[str], wanted: set[int]) -> list[_Row]:
    """The whole new text, as a diff of just the edits that touch `wanted`."""

    def context(start: int, stop: int) -> list[_Row]:
        return [_Row(" ", _start_of(new[at]), at + 1) for at in range(start, stop)]

    rows: list[_Row] = []
    done = 0
    for edit in Change(old, new).edits():
        first, last = lines_of(edit, len(new))
        if not wanted.isdisjoint(range(first, last + 1)):
            removed = [old[at] for at in edit.old]
            added = [new[at] for at in edit.new]
            if len(removed) == len(added):
                for at, pair in enumerate(zip(removed, added, strict=True)):
                    removed[at], added[at] = _where_they_differ(*pair)
            rows += context(done, edit.new.start)
            rows += [_Row("-", line, first) for line in removed]
            rows += [_Row("+", line, number) for number, line in enumerate(added, first)]
            done = edit.new.stop
    return rows + context(done, len(new))


def _where_they_differ(old: str, new: str) -> tuple[str, str]:
    """Two versions of a line, without most of a long start or end that they share."""
    if min(len(old), len(new)) <= LONG_LINE:
        return old, new
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    start, end = _end_of(old[:head]), _start_of(old[len(old) - tail :])
    return start + old[head : len(old) - tail] + end, start + new[head : len(new) - tail] + end


def _start_of(text: str) -> str:
    return text if len(text) <= LONG_LINE else f"{text[: LONG_LINE // 2]} [...]"


def _end_of(text: str) -> str:
    return text if len(text) <= LONG_LINE else f"[...] {text[-LONG_LINE // 2 :]}"


def _hunks(rows: list[_Row]) -> Iterator[list[_Row]]:
    marked = [at for at, row in enumerate(rows) if row.mark != " "]
    for first, last in joined([(max(0, at - CONTEXT_LINES), at + CONTEXT_LINES) for at in marked]):
        for gap, hunk in groupby(
            rows[first : last + 1], lambda row: row[:2] == (" ", UNKNOWN_LINE)
        ):
            if not gap:
                yield list(hunk)


def _groups(rows: list[_Row]) -> Iterator[list[_Row]]:
    """`rows` in groups that each fit in a piece."""
    rows = [stretch for row in rows for stretch in _stretches(row)]
    for cut in even_cuts([len(row.mark + row.text) for row in rows], PIECE_CHARACTERS):
        yield rows[cut]


def _stretches(row: _Row) -> list[_Row]:
    if len(row.text) <= PIECE_CHARACTERS:
        return [row]
    size = math.ceil(len(row.text) / math.ceil(len(row.text) / PIECE_CHARACTERS))
    starts = range(0, len(row.text), size)
    return [row._replace(text=row.text[at : at + size], is_cut=True) for at in starts]
