"""Finds the code that a finding quotes. A quote that is not there is never pinned to a guess."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import nsmallest
from itertools import accumulate

from parley.core.text import split_lines
from parley.engine.review.misquotes import Misquotes
from parley.engine.review.subjects import overlaps

_MAX_ELIDED_LINES = 200
_MIN_ELIDED_QUOTE = 6  # characters in the longest part

_WORD = re.compile(r"[\w$]+")
_MID_WORD = re.compile(r"(?<=[\w$])[\w$]|(?<=\d)\.\d|(?<=\d\.)\d")
_FENCE = re.compile(r"\s*+(`++)(?:[\w+#-]*+[ \t\r]*+\n)?(.*[^`])\1\s*", re.DOTALL)
_GUTTER = re.compile(r"[ \t]*+L?(\d{1,9})(?: *[|:\u2502\u2192] ?|[ \t]|\s*$)")
_DIFF_HEADER = re.compile(r"@@ |diff --git |index \w+\.\.|--- |\+\+\+ |\\ No newline")
_ELLIPSIS = re.compile(r"(?:(?:#|//|/\*|\[) ?)?(?:\.{3,}|\u2026)(?: ?(?:\*/|\]))?")

_Lines = tuple[int, int]
_Span = tuple[int, int]  # offsets into the text without its whitespace


@dataclass(frozen=True)
class Placement:
    start_line: int  # from 1, inclusive
    end_line: int
    start: int  # offsets into the text
    end: int
    verbatim: bool  # only whitespace and decoration differ, so start:end may be replaced


class Code:
    """One file, indexed without its whitespace, which is what models copy least faithfully."""

    def __init__(self, text: str, *, is_old: bool = False) -> None:
        """`is_old` says which side of a quoted diff to look for: the one that was replaced."""
        self._text = text
        self._marks = ("-", "+") if is_old else ("+", "-")
        self._lines = split_lines(text)
        self._line_starts = [0, *accumulate(map(len, self._lines))]
        self._dense_lines = [_dense(line) for line in self._lines]
        self._dense_starts = [0, *accumulate(map(len, self._dense_lines))]
        self._dense = "".join(self._dense_lines)
        self._offsets: dict[int, list[int]] = {}
        self._lines_with: dict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self._lines):
            for word in _WORD.findall(line):
                self._lines_with[word].append(index)

    def place(
        self,
        quote: str,
        *,
        hint: int | None = None,
        within: Sequence[_Lines] = (),
        exact: bool = False,
    ) -> Placement | None:
        """Where `quote` is, or None if it is nowhere or could as well be in several places.

        Of several, those `within` the line ranges come first, then the nearest to the line `hint`.
        The ranges are in order, and apart. `exact` rules out misquotes.
        """
        readings = list(_readings(quote, *self._marks))
        if hint is None and (gutter := _GUTTER.match(quote)):
            hint = int(gutter[1])
        for reading in readings:
            if spans := self._at_hint(reading, hint, within) or list(self._occurrences(reading)):
                return self._choose(spans, hint, within, verbatim=True)
        for reading in readings:
            if spans := self._elided(reading):
                break
        else:
            spans = [] if exact else self._misquoted(readings[-1], hint)
        return self._choose(spans, hint, within, verbatim=False)

    def _at_hint(self, quote: str, hint: int | None, within: Sequence[_Lines]) -> list[_Span]:
        """Matches that cover a hint which is in scope. None can beat them, so the search ends."""
        scope = within or [(1, len(self._lines))]
        if not (hint and 0 < hint <= len(self._lines) and overlaps((hint, hint), scope)):
            return []
        reach = len(_dense(quote)) - 1
        region = max(self._dense_starts[hint - 1] - reach, 0), self._dense_starts[hint] + reach
        return list(self._occurrences(quote, region))

    def _occurrences(self, quote: str, region: _Span | None = None) -> Iterator[_Span]:
        dense, words = _dense(quote), _WORD.findall(quote)
        if not dense:
            return
        for start, stop in [region] if region else self._regions(words, len(dense)):
            at = start - 1
            while (at := self._dense.find(dense, at + 1, stop)) >= 0:
                first, end = self._offset(at), self._offset(at + len(dense) - 1) + 1
                cut = _MID_WORD.match(self._text, first) or _MID_WORD.match(self._text, end)
                if not cut and _WORD.findall(self._text, first, end) == words:
                    yield at, at + len(dense)

    def _regions(self, words: list[str], length: int) -> list[_Span]:
        """Where a quote with these words can be: around the lines that have the rarest."""
        if not words:
            return [(0, len(self._dense))]
        regions: list[_Span] = []
        for index in min((self._lines_with.get(word, []) for word in words), key=len):
            start = max(self._dense_starts[index] - length, 0)
            if regions and start <= regions[-1][1]:
                start = regions.pop()[0]
            regions.append((start, self._dense_starts[index + 1] + length))
        return regions

    def _elided(self, quote: str) -> list[_Span]:
        """Places that have each part of a quote with "..." in it, in order and close together."""
        parts = [part for part in _ELLIPSIS.split(quote) if part.strip()]
        if parts == [quote] or all(len(_dense(part)) < _MIN_ELIDED_QUOTE for part in parts):
            return []
        starts = {}  # by end, so that only the tightest of nested matches is kept
        for start, end in self._occurrences(parts[0]):
            last_line = min(self._line(end - 1) + _MAX_ELIDED_LINES, len(self._lines))
            reached, limit = end, self._dense_starts[last_line]
            for part in parts[1:]:
                found = next(self._occurrences(part, (reached, limit)), None)
                if not found:
                    break
                reached = found[1]
            else:
                starts[reached] = start
        return [(start, end) for end, start in starts.items()]

    def _misquoted(self, quote: str, hint: int | None) -> list[_Span]:
        lines = [_dense(line) for line in split_lines(quote)]
        found = self._misquotes.find(lines, None if hint is None else hint - 1)
        return [(self._dense_starts[first], self._dense_starts[last + 1]) for first, last in found]

    @cached_property
    def _misquotes(self) -> Misquotes:
        return Misquotes(self._dense_lines)

    def _choose(
        self, spans: list[_Span], hint: int | None, within: Sequence[_Lines], *, verbatim: bool
    ) -> Placement | None:
        def remoteness(lines: _Lines) -> tuple[bool, int, float]:
            first, last = lines
            distance = 0 if hint is None else max(first - hint, hint - last, 0)
            # Matches can overlap, as in a run of closing braces: the hint is where one starts.
            return not overlaps(lines, within), distance, last if first == hint else math.inf

        places: dict[_Lines, list[_Span]] = {}
        for start, end in spans:
            places.setdefault((self._line(start), self._line(end - 1)), []).append((start, end))
        best = nsmallest(2, places, key=remoteness)
        if not best or (len(best) == 2 and remoteness(best[0]) == remoteness(best[1])):
            return None
        # Twice on one line, the line is certain, but not which of the two to replace.
        here = places[best[0]]
        start, end = self._offset(here[0][0]), self._offset(here[-1][1] - 1) + 1
        return Placement(*best[0], start, end, verbatim and len(here) == 1)

    def _line(self, dense_offset: int) -> int:
        return bisect_right(self._dense_starts, dense_offset)

    def _offset(self, dense_offset: int) -> int:
        index = self._line(dense_offset) - 1
        if index not in self._offsets:
            characters = enumerate(self._lines[index], self._line_starts[index])
            self._offsets[index] = [at for at, character in characters if not character.isspace()]
        return self._offsets[index][dense_offset - self._dense_starts[index]]


def _dense(text: str) -> str:
    return "".join(text.split())


def _readings(quote: str, ours: str, theirs: str) -> Iterator[str]:
    """The quote as it came, then with each layer of decoration taken off."""
    yield quote
    one_side = partial(_one_side, ours=ours, theirs=theirs)
    for undress in (_unfenced, _unnumbered, one_side, _unnumbered):
        if (bare := undress(quote)) != quote:
            yield (quote := bare)


def _unfenced(quote: str) -> str:
    return found[2] if (found := _FENCE.fullmatch(quote)) else quote


def _unnumbered(quote: str) -> str:
    lines = split_lines(quote)
    gutters = [_GUTTER.match(line) for line in lines]
    pairs = list(zip(lines, gutters, strict=True))
    if not all(
        gutter or not line.strip() or line.lstrip()[0] == "-" or _ELLIPSIS.fullmatch(line.strip())
        for line, gutter in pairs
    ):
        return quote
    return "".join(line[gutter.end() :] if gutter else line for line, gutter in pairs)


def _one_side(quote: str, ours: str, theirs: str) -> str:
    """A piece of a diff, without the lines that are marked as `theirs`."""
    lines = [line for line in split_lines(quote) if not _DIFF_HEADER.match(line)]
    kept = (line for line in lines if not line.lstrip().startswith(theirs))
    return "".join(re.sub(rf"^\s*[{ours}]", "", line) for line in kept)
