"""Renders the lines under review in one file as excerpts, each of which fits in a prompt."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from typing import NamedTuple

from parley.core.text import fenced, split_lines
from parley.core.tracking import TextChange
from parley.engine.prompts.selection import CONTEXT_CHARACTERS, Lines, show
from parley.engine.review.scope.files import (
    NUL_SIGN,
    UNKNOWN_LINE,
    ReviewFile,
    lines_of_edit,
    merge_ranges,
)

EXCERPT_CHARACTERS = 95_000  # of the lines under review
SPLIT_CONTEXT_CHARACTERS = 2_000  # of context, where a file has several excerpts
CONTEXT_LINES = 12  # around a change
LONG_LINE = 2_000  # characters; what a change left alone of a longer line is cut short
OPENING_CHARACTERS = 400  # of a file in which no line changed

_CELLS = (
    "This is a notebook, shown as the sources of its cells, without outputs."
    " Quote the code, and number its lines, as it is shown here."
)
_CUT = "A line here is too long for one prompt, so other prompts show the rest of it."


@dataclass(frozen=True)
class Excerpt:
    """A part of a file, rendered as a prompt shows it."""

    file: ReviewFile
    spans: tuple[Lines, ...]  # the lines under review that it shows
    shown: str


class _Row(NamedTuple):
    """One line of an excerpt. Its `sign` is "+", "-" or " " in a diff, and otherwise empty."""

    sign: str
    text: str
    number: int  # in the new text; a removed line has that of the line in its place
    is_cut: bool = False  # it is part of a line that is too long for any prompt


_Block = tuple[tuple[Lines, ...], str]  # lines under review, and how they are shown


def excerpts_of(file: ReviewFile) -> list[Excerpt]:
    """Render all that is under review in a file. The first excerpt has the file's change note."""
    blocks = [
        Excerpt(file, file.in_file(spans), shown.replace("\0", NUL_SIGN))
        for spans, shown in _blocks_of_file(file.readable)
    ]
    if blocks:
        preface = [file.note, _CELLS if file.cells else "", blocks[0].shown]
        blocks[0] = replace(blocks[0], shown="\n\n".join(filter(None, preface)))
    return blocks


def show_with_context(file: ReviewFile, lines: Lines) -> str | None:
    """Render some lines with their neighbours. None if they are too long, or are in no cell."""
    first, last = lines
    if file.cells:
        numbers = enumerate(file.cells.line_numbers, 1)
        if not (within := [at for at, number in numbers if first <= number <= last]):
            return None
        first = within[0]
        last = within[-1]
    code = file.readable.lines
    if sum(map(len, code[first - 1 : last])) > EXCERPT_CHARACTERS:
        return None
    return show(code, (first, last), "in question", CONTEXT_CHARACTERS).replace("\0", NUL_SIGN)


def even_slices(sizes: Sequence[int], limit: int) -> Iterator[slice]:
    """Cut `sizes` into the fewest slices that each stay within `limit`, as even as they can be.

    A size over the limit is a slice of its own.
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


def _blocks_of_file(file: ReviewFile) -> Iterator[_Block]:
    old = split_lines(file.before or "")
    if not (old or file.lines):
        yield file.spans, ""
    elif not file.lines:
        rows = [_Row("-", line, number) for number, line in enumerate(old, 1)]
        yield from _diff_blocks(rows, set(range(1, len(old) + 1)), "as they were, and now removed")
    elif not old:
        yield from _plain_blocks(file)
    else:
        wanted = {number for first, last in file.spans for number in range(first, last + 1)}
        rows = _diff_rows(old, file.lines, wanted)
        if blocks := list(_diff_blocks(rows, wanted, "as a diff under review")):
            yield from blocks
        elif file.note:
            opening = fenced(file.text[:OPENING_CHARACTERS])
            yield file.spans, f"None of its lines changed. It begins:\n\n{opening}"


def _plain_blocks(file: ReviewFile) -> Iterator[_Block]:
    lines = file.lines
    groups = [
        group
        for first, last in file.spans
        for group in _split_rows([_Row("", lines[at - 1], at) for at in range(first, last + 1)])
    ]
    context = CONTEXT_CHARACTERS if len(groups) == 1 else SPLIT_CONTEXT_CHARACTERS
    for rows in groups:
        span = rows[0].number, rows[-1].number
        if any(row.is_cut for row in rows):
            code = fenced("".join(row.text for row in rows))
            yield (span,), f"{_CUT}\n\nLines {span[0]}-{span[1]}, under review:\n\n{code}"
        else:
            yield (span,), show(lines, span, "under review", context)


def _diff_blocks(all_rows: list[_Row], wanted: set[int], label: str) -> Iterator[_Block]:
    for hunk in _hunks(all_rows):
        for rows in _split_rows(hunk):
            if changed := {row.number for row in rows if row.sign != " "}:
                diff = "".join(row.sign + row.text.rstrip("\r\n") + "\n" for row in rows)
                sections = [_CUT] if any(row.is_cut for row in rows) else []
                sections += [f"Lines {rows[0].number}-{rows[-1].number}, {label}:"]
                spans = merge_ranges([(number, number) for number in changed & wanted])
                yield spans, "\n\n".join([*sections, fenced(diff, "diff")])


def _diff_rows(old: Sequence[str], new: Sequence[str], wanted: set[int]) -> list[_Row]:
    """Return the whole new text as a diff, showing only the edits that touch the `wanted` lines."""

    def context(start: int, stop: int) -> list[_Row]:
        return [_Row(" ", _start_of(new[at]), at + 1) for at in range(start, stop)]

    rows: list[_Row] = []
    done = 0
    for edit in TextChange(old, new).edits():
        first, last = lines_of_edit(edit, len(new))
        if not wanted.isdisjoint(range(first, last + 1)):
            removed = [old[at] for at in edit.old]
            added = [new[at] for at in edit.new]
            if len(removed) == len(added):
                for at, pair in enumerate(zip(removed, added, strict=True)):
                    removed[at], added[at] = _trim_common_ends(*pair)
            rows += context(done, edit.new.start)
            rows += [_Row("-", line, first) for line in removed]
            rows += [_Row("+", line, number) for number, line in enumerate(added, first)]
            done = edit.new.stop
    return rows + context(done, len(new))


def _trim_common_ends(old: str, new: str) -> tuple[str, str]:
    """Shorten two versions of a long line, by cutting most of the start and end that they share."""
    if min(len(old), len(new)) <= LONG_LINE:
        return old, new
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    start = _end_of(old[:head])
    end = _start_of(old[len(old) - tail :])
    return start + old[head : len(old) - tail] + end, start + new[head : len(new) - tail] + end


def _start_of(text: str) -> str:
    return text if len(text) <= LONG_LINE else f"{text[: LONG_LINE // 2]} [...]"


def _end_of(text: str) -> str:
    return text if len(text) <= LONG_LINE else f"[...] {text[-LONG_LINE // 2 :]}"


def _hunks(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Yield each run of changed rows with its context. Lines that are unknown split a run."""
    marked = [at for at, row in enumerate(rows) if row.sign != " "]
    with_context = [(max(0, at - CONTEXT_LINES), at + CONTEXT_LINES) for at in marked]
    for first, last in merge_ranges(with_context):
        runs = groupby(rows[first : last + 1], lambda row: row[:2] == (" ", UNKNOWN_LINE))
        yield from (list(hunk) for is_gap, hunk in runs if not is_gap)


def _split_rows(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Split rows into groups that each fit in an excerpt."""
    rows = [part for row in rows for part in _split_long_row(row)]
    for cut in even_slices([len(row.sign + row.text) for row in rows], EXCERPT_CHARACTERS):
        yield rows[cut]


def _split_long_row(row: _Row) -> list[_Row]:
    if len(row.text) <= EXCERPT_CHARACTERS:
        return [row]
    size = math.ceil(len(row.text) / math.ceil(len(row.text) / EXCERPT_CHARACTERS))
    starts = range(0, len(row.text), size)
    return [row._replace(text=row.text[at : at + size], is_cut=True) for at in starts]
