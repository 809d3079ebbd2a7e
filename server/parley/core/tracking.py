"""Tracks a piece of code while the text around it changes.

Edits in an editor, edits made while agents ran and changes on disk are all one case here: given two
lists of lines, find where a piece of the first is in the second.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from parley.core.text import split_lines

# Code that is found again may have been spread over this many more lines.
_REFLOW_LINES = 40
# Comparing takes time in the square of the length, so long texts are compared in chunks.
_LANDMARKS_PER_CHUNK = 2_000


class Span(NamedTuple):
    """A range of text.

    Lines and columns count from 0, in code points. The end column is excluded.
    """

    line: int
    column: int
    end_line: int
    end_column: int

    def text(self, lines: Sequence[str]) -> str:
        last = lines[self.end_line] if self.end_line < len(lines) else ""  # after a final newline
        return ("".join(lines[self.line : self.end_line]) + last[: self.end_column])[self.column :]


class LineEdit(NamedTuple):
    """Some old lines, and the new ones that took their place. From 0; either may be empty."""

    old: range
    new: range


class _Block(NamedTuple):
    """A run of lines that both versions have."""

    old: int
    new: int
    size: int


class Passage:
    """Some consecutive lines, searchable as one text."""

    def __init__(self, lines: Sequence[str], start: int = 0, stop: int | None = None) -> None:
        self._first = start
        self._text = "".join(lines[start:stop])
        self._starts = list(accumulate(map(len, lines[start:stop]), initial=0))[:-1]

    def span(self, start: int, end: int) -> Span:
        """The span between two offsets in this passage's text."""
        line = bisect_right(self._starts, start) - 1
        end_line = bisect_right(self._starts, max(start, end - 1)) - 1
        return Span(
            self._first + line,
            start - self._starts[line],
            self._first + end_line,
            end - self._starts[end_line],
        )

    def find(self, code: str) -> list[Span]:
        """Find each occurrence of `code`, however a formatter has laid it out."""
        text = self._text
        return [
            self.span(*match.span())
            for match in (_pattern(code).finditer(text) if code.strip() else ())
            if not (_splits_word(text, match.start()) or _splits_word(text, match.end()))
        ]

    @cached_property
    def trigrams(self) -> set[tuple[str, str, str]]:
        return _word_trigrams(self._text)


class LostCode(NamedTuple):
    """What is needed to recognise a piece of code that was removed, if it comes back."""

    code: str
    lines: str
    occurrence: int

    @classmethod
    def of(cls, span: Span, lines: Sequence[str]) -> Self:
        code = span.text(lines)
        matches = Passage(lines, span.line, span.end_line + 1).find(code)
        earlier = sum(match < span for match in matches)
        return cls(code, "".join(lines[span.line : span.end_line + 1]), earlier)


class TextChange:
    """The difference between two versions of a text, which maps spans from old to new."""

    def __init__(
        self, old: Sequence[str], new: Sequence[str], head: int = 0, tail: int = 0
    ) -> None:
        """Compare the versions. `head` and `tail` count lines at each end known to be unchanged."""
        self._old = old
        self._new = new
        self._head = head
        self._tail = tail
        self._blocks = _common_blocks(old, new, head, tail)
        self._old_starts = [block.old for block in self._blocks]
        self._new_starts = [block.new for block in self._blocks]

    def follow(self, span: Span) -> Span | None:
        """Where the code in `span` is now, or None if it was changed."""
        block = self._blocks[bisect_right(self._old_starts, span.line) - 1]
        if span.end_line < block.old + block.size:
            shift = block.new - block.old
            return Span(span.line + shift, span.column, span.end_line + shift, span.end_column)
        return self._in_place(span) or self.written(LostCode.of(span, self._old))

    def replacement_lines(self, span: Span) -> Span | None:
        """The lines that are now where those of `span` were, whatever they hold."""
        _, _, first, stop = self._hunk(span)
        if stop <= first:
            return None
        return Span(first, 0, stop - 1, len(self._new[stop - 1].rstrip("\r\n")))

    def written(self, lost: LostCode) -> Span | None:
        """Find where this change wrote the lines of `lost`, as a move or an undo does."""
        if (
            not _word_trigrams(lost.lines) <= self._surroundings.trigrams
        ):  # which spares most searches
            return None
        found = [
            span
            for span in self._surroundings.find(lost.lines)
            if fills_its_lines(span, self._new) and not self._untouched(span)
        ]
        if len(found) != 1:
            return None
        matches = Passage(self._new, found[0].line, found[0].end_line + 1).find(lost.code)
        return matches[lost.occurrence] if lost.occurrence < len(matches) else None

    def edits(self) -> list[LineEdit]:
        """The runs of lines that differ, in order."""
        pairs = zip(self._blocks, self._blocks[1:], strict=False)
        return [
            LineEdit(
                range(before.old + before.size, after.old),
                range(before.new + before.size, after.new),
            )
            for before, after in pairs
            if (before.old + before.size, before.new + before.size) != (after.old, after.new)
        ]

    def _in_place(self, span: Span) -> Span | None:
        """The same occurrence of the same code, among the lines that replaced those around it."""
        old_first, old_stop, new_first, new_stop = self._hunk(span)
        code = span.text(self._old)
        before = Passage(self._old, old_first, old_stop).find(code)
        after = Passage(self._new, new_first, new_stop).find(code)
        if fills_its_lines(span, self._old):  # then anything added to its lines changes it
            before = [match for match in before if fills_its_lines(match, self._old)]
            after = [match for match in after if fills_its_lines(match, self._new)]
        return after[before.index(span)] if span in before and len(before) == len(after) else None

    def _hunk(self, span: Span) -> tuple[int, int, int, int]:
        """The span's lines, widened over the changes that they touch, in the old and the new."""
        block = self._blocks[bisect_right(self._old_starts, span.line) - 1]
        kept_above = min(span.line - block.old, block.size)
        index = bisect_right(self._old_starts, span.end_line) - 1
        last = self._blocks[index]
        kept_below = span.end_line + 1 - last.old
        if kept_below > last.size:
            last = self._blocks[index + 1]
            kept_below = 0
        return (
            block.old + kept_above,
            last.old + kept_below,
            block.new + kept_above,
            last.new + kept_below,
        )

    def _untouched(self, span: Span) -> bool:
        block = self._blocks[bisect_right(self._new_starts, span.line) - 1]
        return span.end_line < block.new + block.size

    @cached_property
    def _surroundings(self) -> Passage:
        stop = len(self._new) - self._tail + _REFLOW_LINES
        return Passage(self._new, max(0, self._head - _REFLOW_LINES), stop)


def moved_lines(old: str, new: str, first: int, last: int) -> tuple[int, int] | None:
    """Where these lines of `old`, counted from 1, are in `new`. None if they were deleted."""
    old_lines = split_lines(old)
    if first > len(old_lines):
        return None
    span = Span(first - 1, 0, min(last, len(old_lines)) - 1, 0)
    moved = TextChange(old_lines, split_lines(new)).replacement_lines(span)
    return (moved.line + 1, moved.end_line + 1) if moved else None


def whole_lines(lines: Sequence[str], first: int, last: int) -> Span:
    """The code on these lines, without the space around it."""
    indent = len(lines[first]) - len(lines[first].lstrip()) if lines[first].strip() else 0
    return Span(first, indent, last, len(lines[last].rstrip()))


def _common_blocks(old: Sequence[str], new: Sequence[str], head: int, tail: int) -> list[_Block]:
    """The runs of lines that both versions have. The first and the last may be empty."""
    old_middle = [line.rstrip("\r\n") for line in old[head : len(old) - tail]]
    new_middle = [line.rstrip("\r\n") for line in new[head : len(new) - tail]]
    cuts = [(0, 0), *_cuts(old_middle, new_middle), (len(old_middle), len(new_middle))]
    middle = [
        _Block(head + a + block.old, head + b + block.new, block.size)
        for (a, b), (a_end, b_end) in pairwise(cuts)
        for block in _matching_blocks(old_middle[a:a_end], new_middle[b:b_end])
    ]
    blocks = [_Block(0, 0, head)]
    for block in (*middle, _Block(len(old) - tail, len(new) - tail, tail)):
        last = blocks[-1]
        if (last.old + last.size, last.new + last.size) == (block.old, block.new):
            blocks[-1] = last._replace(size=last.size + block.size)
        else:
            blocks.append(block)
    return blocks


def _cuts(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Yield safe places to split both texts: within runs of lines that each has just once."""
    once = ({line for line, times in Counter(text).items() if times == 1} for text in (old, new))
    landmarks = set.intersection(*once)
    olds, news = ([at for at, line in enumerate(text) if line in landmarks] for text in (old, new))
    step = _LANDMARKS_PER_CHUNK
    for run in _matching_blocks([old[at] for at in olds], [new[at] for at in news]):
        for depth in range(step, run.size - step, step):
            yield olds[run.old + depth], news[run.new + depth]


def _matching_blocks(old: list[str], new: list[str]) -> list[_Block]:
    from rapidfuzz.distance import Indel

    matches = Indel.opcodes(old, new).as_matching_blocks()
    return [_Block(match.a, match.b, match.size) for match in matches if match.size]


@lru_cache(maxsize=4096)
def _pattern(code: str) -> re.Pattern[str]:
    """Matches `code` whatever its spacing, its kind of quotes and its trailing commas."""
    pattern = ""
    previous = ""
    for token in re.findall(r"\w+|\S", re.sub(r",(?=\s*[)\]}])", "", code)):
        if previous:
            pattern += r"\s+" if _splits_word(previous + token, len(previous)) else r"\s*"
            pattern += r"(?:,\s*)?" if token in ")]}" else ""
        pattern += "['\"]" if token in "'\"" else re.escape(token)
        previous = token
    return re.compile(pattern)


def _word_trigrams(text: str) -> set[tuple[str, str, str]]:
    words = re.findall(r"\w+", text)
    return set(zip(words, words[1:], words[2:], strict=False))


def _splits_word(text: str, offset: int) -> bool:
    return offset > 0 and re.fullmatch(r"\w\w", text[offset - 1 : offset + 1]) is not None


def fills_its_lines(span: Span, lines: Sequence[str]) -> bool:
    """Whether there is only whitespace around the span on its lines."""
    around = lines[span.line][: span.column] + lines[span.end_line][span.end_column :]
    return not around.strip()
