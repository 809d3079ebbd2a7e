"""Finds the lines that a reviewer copied with a few slips."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

_CHARACTERS_PER_SLIP = 16  # a misquote may get one character in this many wrong
_MAX_SLIPS = 8
_NEIGHBOURS = 20  # lines on each side of a hint
# The code is indexed by a sample at every third character. A piece of a quote has at least seven
# characters, so wherever it stands, it holds one.
_SAMPLE, _STRIDE = 5, 3

_NUMBER = re.compile(r"\d+")
_QUOTE_MARKS = str.maketrans("'`\u2018\u2019\u201c\u201d", '"' * 6)


class Misquotes:
    """All lines, those of the code and those of a quote, come without their whitespace."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._indexes = [index for index, line in enumerate(lines) if line]
        self._code = _plain(lines)

    def find(self, quote: Sequence[str], hint: int | None = None) -> list[tuple[int, int]]:
        """The first and last index of the one run of lines that is near `quote`, and its copies.

        A run that begins at the index `hint` needs to be the only one in its neighbourhood.
        """
        lines = _plain(quote)
        slips = min(sum(map(len, lines)) // _CHARACTERS_PER_SLIP, _MAX_SLIPS)
        if not slips:
            return []
        if hint is not None:
            at = bisect_left(self._indexes, hint)
            stop = min(at + _NEIGHBOURS, len(self._code) - len(lines)) + 1
            found = self._only_near(lines, slips, range(max(at - _NEIGHBOURS, 0), stop))
            if any(first == hint for first, _ in found):
                return found
        return self._only_near(lines, slips, self._beginnings(lines, slips))

    def _only_near(
        self, lines: list[str], slips: int, firsts: Iterable[int]
    ) -> list[tuple[int, int]]:
        from rapidfuzz.distance import OSA

        wanted = "".join(lines)
        numbers = _NUMBER.findall(wanted)
        near: dict[str, list[tuple[int, int]]] = {}
        for first in firsts:
            stop = first + len(lines)
            found = "".join(self._code[first:stop])
            close = OSA.distance(wanted, found, score_cutoff=slips) <= slips
            # Lines that differ in a number are siblings, not slips of the pen.
            if close and _NUMBER.findall(found) == numbers:
                near.setdefault(found, []).append((self._indexes[first], self._indexes[stop - 1]))
        return next(iter(near.values())) if len(near) == 1 else []

    def _beginnings(self, lines: list[str], slips: int) -> list[int]:
        """Where `lines` may begin, going by the longest of them."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        longest = max(lines, key=len)
        above, room = lines.index(longest), len(self._code) - len(lines) + 1
        leads = list(self._leads("".join(lines), slips))
        firsts: Sequence[int]
        if sum(map(len, leads)) * len(lines) < room // 2:
            reached = {at - back for at in set().union(*leads) for back in range(len(lines))}
            firsts = [first for first in reached if 0 <= first < room]
            rivals = [self._code[first + above] for first in firsts]
        else:  # most lines look alike, and it is quicker to try them all
            firsts, rivals = range(room), self._code[above : above + max(room, 0)]
        near = process.extract(longest, rivals, scorer=OSA.distance, score_cutoff=slips, limit=None)
        return sorted(firsts[at] for *_, at in near)

    def _leads(self, wanted: str, slips: int) -> Iterator[Sequence[int]]:
        """Lines, one of which is in any run near `wanted`: a slip spoils only one piece of it."""
        cuts = [(len(wanted) + 1) * piece // (slips + 1) for piece in range(slips + 2)]
        for start, following in pairwise(cuts):
            stop = following - 1  # or two characters that changed places could spoil two pieces
            samples = [wanted[at : at + _SAMPLE] for at in range(start, stop - _SAMPLE + 1)]
            for phase in range(_STRIDE):
                yield min((self._lines_with.get(s, ()) for s in samples[phase::_STRIDE]), key=len)

    @cached_property
    def _lines_with(self) -> dict[str, list[int]]:
        text, found = "".join(self._code), defaultdict(list)
        for index, (start, stop) in enumerate(pairwise([0, *accumulate(map(len, self._code))])):
            for at in range(start + -start % _STRIDE, stop, _STRIDE):
                found[text[at : at + _SAMPLE]].append(index)
        return found


def _plain(lines: Sequence[str]) -> list[str]:
    return [line.translate(_QUOTE_MARKS) for line in lines if line]
