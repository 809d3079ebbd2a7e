"""Searches a file for the code that a claim quotes.

It never guesses at a quote that is not there.
"""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from heapq import nsmallest
from itertools import accumulate

from parley.core.text import split_lines, without_whitespace
from parley.engine.review.placement.misquotes import MisquoteSearch
from parley.engine.review.scope.files import overlaps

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
class QuoteMatch:
    """The place in a file where a quote was found."""

    start_line: int  # from 1, inclusive
    end_line: int
    start: int  # offsets into the text
    end: int
    verbatim: bool  # only whitespace and decoration differ, so start:end may be replaced


class QuoteSearch:
    """Finds quotes in one file. It ignores whitespace, which is what models copy least faithfully.

    Here "dense" means with all whitespace removed.
    """

    def __init__(self, text: str, *, is_old: bool = False) -> None:
        """If `is_old`, a quote in the form of a diff is read for its removed lines."""
        self._text = text
        self._marks = ("-", "+") if is_old else ("+", "-")
        self._lines = split_lines(text)
        self._line_starts = [0, *accumulate(map(len, self._lines))]
        self._dense_lines = [without_whitespace(line) for line in self._lines]
        self._dense_starts = [0, *accumulate(map(len, self._dense_lines))]
        self._dense = "".join(self._dense_lines)
        self._offsets: dict[int, list[int]] = {}
        self._lines_with: dict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self._lines):
            for word in _WORD.findall(line):
                self._lines_with[word].append(index)

    def find(
        self,
        quote: str,
        *,
        hint: int | None = None,
        within: Sequence[_Lines] = (),
        exact: bool = False,
    ) -> QuoteMatch | None:
        """Return where `quote` is, or None if it is nowhere or equally likely in several places.

        Of several matches, those `within` the line ranges come first, and then the nearest to the
        line `hint`. The ranges must be sorted and disjoint. `exact` rules out matches with typos.
        """
        variants = list(_quote_variants(quote, *self._marks))
        if hint is None and (gutter := _GUTTER.match(quote)):
            hint = int(gutter[1])
        for variant in variants:
            if spans := self._at_hint(variant, hint, within) or list(self._occurrences(variant)):
                return self._choose(spans, hint, within, verbatim=True)
        for variant in variants:
            if spans := self._elided(variant):
                break
        else:
            spans = [] if exact else self._misquoted(variants[-1], hint)
        return self._choose(spans, hint, within, verbatim=False)

    def _at_hint(self, quote: str, hint: int | None, within: Sequence[_Lines]) -> list[_Span]:
        """Return the matches that cover the hinted line, if that is in scope.

        None can beat them.
        """
        scope = within or [(1, len(self._lines))]
        if not (hint and 0 < hint <= len(self._lines) and overlaps((hint, hint), scope)):
            return []
        reach = len(without_whitespace(quote)) - 1
        region = max(self._dense_starts[hint - 1] - reach, 0), self._dense_starts[hint] + reach
        return list(self._occurrences(quote, region))

    def _occurrences(self, quote: str, region: _Span | None = None) -> Iterator[_Span]:
        dense = without_whitespace(quote)
        words = _WORD.findall(quote)
        if not dense:
            return
        for start, stop in [region] if region else self._regions(words, len(dense)):
            at = start - 1
            while (at := self._dense.find(dense, at + 1, stop)) >= 0:
                first = self._offset(at)
                end = self._offset(at + len(dense) - 1) + 1
                cut = _MID_WORD.match(self._text, first) or _MID_WORD.match(self._text, end)
                if not cut and _WORD.findall(self._text, first, end) == words:
                    yield at, at + len(dense)

    def _regions(self, words: list[str], length: int) -> list[_Span]:
        """Return the regions to search: those around the lines with the quote's rarest word."""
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
        """Match a quote with "..." in it. Its parts must come in order, and close together."""
        parts = [part for part in _ELLIPSIS.split(quote) if part.strip()]
        is_short = all(len(without_whitespace(part)) < _MIN_ELIDED_QUOTE for part in parts)
        if parts == [quote] or is_short:
            return []
        starts = {}  # by end, so that only the tightest of nested matches is kept
        for start, end in self._occurrences(parts[0]):
            last_line = min(self._line(end - 1) + _MAX_ELIDED_LINES, len(self._lines))
            reached = end
            limit = self._dense_starts[last_line]
            for part in parts[1:]:
                found = next(self._occurrences(part, (reached, limit)), None)
                if not found:
                    break
                reached = found[1]
            else:
                starts[reached] = start
        return [(start, end) for end, start in starts.items()]

    def _misquoted(self, quote: str, hint: int | None) -> list[_Span]:
        lines = [without_whitespace(line) for line in split_lines(quote)]
        found = self._misquotes.find(lines, None if hint is None else hint - 1)
        return [(self._dense_starts[first], self._dense_starts[last + 1]) for first, last in found]

    @cached_property
    def _misquotes(self) -> MisquoteSearch:
        return MisquoteSearch(self._dense_lines)

    def _choose(
        self, spans: list[_Span], hint: int | None, within: Sequence[_Lines], *, verbatim: bool
    ) -> QuoteMatch | None:
        """Return the best of the matches, or None if two are equally good."""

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
        start = self._offset(here[0][0])
        end = self._offset(here[-1][1] - 1) + 1
        return QuoteMatch(*best[0], start, end, verbatim and len(here) == 1)

    def _line(self, dense_offset: int) -> int:
        return bisect_right(self._dense_starts, dense_offset)

    def _offset(self, dense_offset: int) -> int:
        index = self._line(dense_offset) - 1
        if index not in self._offsets:
            characters = enumerate(self._lines[index], self._line_starts[index])
            self._offsets[index] = [at for at, character in characters if not character.isspace()]
        return self._offsets[index][dense_offset - self._dense_starts[index]]


def _quote_variants(quote: str, ours: str, theirs: str) -> Iterator[str]:
    """Yield the quote as written, and then without its fence, line numbers and diff marks."""
    yield quote
    one_side = partial(_one_side, ours=ours, theirs=theirs)
    for strip in (_without_fence, _unnumbered, one_side, _unnumbered):
        if (bare := strip(quote)) != quote:
            quote = bare
            yield quote


def _without_fence(quote: str) -> str:
    return found[2] if (found := _FENCE.fullmatch(quote)) else quote


def _unnumbered(quote: str) -> str:
    """Remove line numbers from the start of each line, if all the lines have them."""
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
    """Take one side of a quoted diff: drop the lines marked `theirs`, and strip the mark `ours`."""
    lines = [line for line in split_lines(quote) if not _DIFF_HEADER.match(line)]
    kept = (line for line in lines if not line.lstrip().startswith(theirs))
    return "".join(re.sub(rf"^\s*[{ours}]", "", line) for line in kept)
