"""Finds the lines that a reviewer quoted with a few typos."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

_CHARACTERS_PER_TYPO = 16  # a misquote may get one character in this many wrong
_MAX_TYPOS = 8
_NEIGHBOURS = 20  # lines on each side of a hint
# The code is indexed by a sample at every third character. A piece of a quote takes at least seven
# characters to be sure of holding one, so a quote always has room for more pieces than typos.
_SAMPLE = 5
_STRIDE = 3
_RARE = 16  # lines that hold a sample

_NUMBER = re.compile(r"\d+")
_QUOTE_MARKS = str.maketrans("'`\u2018\u2019\u201c\u201d", '"' * 6)


class MisquoteSearch:
    """A fuzzy search of one file.

    All lines, of the file and of a quote, come without whitespace.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self._indexes = [index for index, line in enumerate(lines) if line]
        self._code = _normalize_quote_marks(lines)

    def find(self, quote: Sequence[str], hint: int | None = None) -> list[tuple[int, int]]:
        """Return the first and last index of each run of lines that nearly matches `quote`.

        It returns nothing if runs with different text match. A run that begins at the index `hint`
        need only be unique among its neighbours.
        """
        lines = _normalize_quote_marks(quote)
        typos = min(sum(map(len, lines)) // _CHARACTERS_PER_TYPO, _MAX_TYPOS)
        if not typos:
            return []
        if hint is not None:
            at = bisect_left(self._indexes, hint)
            stop = min(at + _NEIGHBOURS, len(self._code) - len(lines)) + 1
            found = self._unique_match(lines, typos, range(max(at - _NEIGHBOURS, 0), stop))
            if any(first == hint for first, _ in found):
                return found
        return self._unique_match(lines, typos, self._possible_starts(lines, typos))

    def _unique_match(
        self, lines: list[str], typos: int, firsts: Iterable[int]
    ) -> list[tuple[int, int]]:
        """Try each start in `firsts`, and return the matches if they all have the same text."""
        from rapidfuzz.distance import OSA

        wanted = "".join(lines)
        numbers = _NUMBER.findall(wanted)
        near: dict[str, list[tuple[int, int]]] = {}
        for first in firsts:
            stop = first + len(lines)
            found = "".join(self._code[first:stop])
            close = OSA.distance(wanted, found, score_cutoff=typos) <= typos
            # A different number means a different line, and not a typo.
            if close and _NUMBER.findall(found) == numbers:
                near.setdefault(found, []).append((self._indexes[first], self._indexes[stop - 1]))
        return next(iter(near.values())) if len(near) == 1 else []

    def _possible_starts(self, lines: list[str], typos: int) -> list[int]:
        """Return the indexes at which `lines` may begin, going by the longest of them."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        longest = max(lines, key=len)
        above = lines.index(longest)
        room = len(self._code) - len(lines) + 1
        candidates = self._candidate_lines("".join(lines), typos)
        firsts: Sequence[int]
        if sum(map(len, candidates)) * len(lines) < room // 2:
            reached = {at - back for at in set().union(*candidates) for back in range(len(lines))}
            firsts = [first for first in reached if 0 <= first < room]
            texts = [self._code[first + above] for first in firsts]
        else:  # most lines look alike, and it is quicker to try them all
            firsts = range(room)
            texts = self._code[above : above + max(room, 0)]
        near = process.extract(longest, texts, scorer=OSA.distance, score_cutoff=typos, limit=None)
        return sorted(firsts[at] for *_, at in near)

    def _candidate_lines(self, wanted: str, typos: int) -> list[Sequence[int]]:
        """Return lists of line indexes. Every match of `wanted` includes a line from one of them.

        Of any `typos + 1` pieces of the quote one is exact, so it looks for that many rare pieces.
        """
        samples = (wanted[at : at + _SAMPLE] for at in range(len(wanted) - _SAMPLE + 1))
        holders = [self._lines_with.get(sample, ()) for sample in samples]
        most = _RARE
        while len(pieces := list(_rare_pieces(holders, most))) <= typos:
            most *= 2
        return [indexes for piece in pieces[: typos + 1] for indexes in piece]

    @cached_property
    def _lines_with(self) -> dict[str, list[int]]:
        text = "".join(self._code)
        found = defaultdict(list)
        for index, (start, stop) in enumerate(pairwise([0, *accumulate(map(len, self._code))])):
            for at in range(start + -start % _STRIDE, stop, _STRIDE):
                found[text[at : at + _SAMPLE]].append(index)
        return found


def _rare_pieces(holders: Sequence[Sequence[int]], most: int) -> Iterator[list[Sequence[int]]]:
    """Cut a quote into pieces, given the lines that hold the sample at each of its offsets.

    A piece ends once it has, for each way of lying across the stride, a sample in `most` lines or
    fewer. Those lines are yielded.
    """
    piece: dict[int, Sequence[int]] = {}
    start = 0
    for at, indexes in enumerate(holders):
        if at >= start and len(indexes) <= most:
            piece[at % _STRIDE] = indexes
        if len(piece) == _STRIDE:
            yield list(piece.values())
            piece = {}
            start = at + _SAMPLE + 1  # or two characters that changed places could spoil two pieces


def _normalize_quote_marks(lines: Sequence[str]) -> list[str]:
    return [line.translate(_QUOTE_MARKS) for line in lines if line]
