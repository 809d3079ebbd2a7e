"""Scores whether two claims are about one problem, by their words and places.

See docs/merging.md.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

from parley.engine.review.claim import Claim
from parley.engine.review.merge.terms import MessageTerms, cosine, terms_of, unit_vector

# How alike two messages must be, as a cosine. Long ones are compared by their rarer roots,
_LONG_NEARBY = 0.08
_LONG_APART = 0.16
# short ones by all their roots,
_SHORT_ON_SAME_LINES = 0.012  # for each root of the longer message, between two reviewers
_SHORT = 0.3
_SHORT_OTHER_FAULT = 0.4
# and those without a line, or from one reviewer, by counts of their stems.
_UNPLACED = 0.48
_REPEATED = 0.8

_LONG_MESSAGE = 25  # roots, or about three sentences
_NEARBY_LINES = 15
_SHARED_APART = 5  # roots
_LARGE_REVIEW = 50  # claims; in a larger one, the subject of a single file would seem rare

_NEVER = -math.inf


class ClaimSimilarity:
    """Compares the claims of one review. Its methods take indexes into that list of claims."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self._claims = claims
        self.terms = [terms_of(claim.message, claim.quote) for claim in claims]
        uses = Counter(root for terms in self.terms for root in terms.roots)
        # Two more than there are, so that a root which every claim uses still counts.
        total = min(len(claims), _LARGE_REVIEW) + 2
        rarity = {root: math.log(total / min(count, total - 2)) for root, count in uses.items()}
        self._rare_roots = [
            unit_vector({root: weight * rarity[root] for root, weight in terms.roots.items()})
            for terms in self.terms
        ]
        self._reviewers_at: dict[tuple[str | None, int], set[str]] = defaultdict(set)
        for claim in claims:
            for line in _claimed_lines(claim):
                self._reviewers_at[claim.path, line].add(claim.reviewer)

    def margin(self, i: int, j: int) -> float:
        """Return by how much two claims' similarity exceeds the threshold for their distance."""
        a = self.terms[i]
        b = self.terms[j]
        if a.differs_only_in_names(b):
            return _NEVER
        gap = _gap(self._claims[i], self._claims[j])
        is_long = max(len(a.roots), len(b.roots)) >= _LONG_MESSAGE
        if self._claims[i].reviewer == self._claims[j].reviewer:
            # One reviewer's two claims are separate, unless it repeats itself in one place, or
            # traces one cause to a second place at length. The same words in two places mean two
            # instances of a mistake.
            if not gap:
                excess = cosine(a.counts, b.counts) - _REPEATED
                return excess if excess >= 0 else _NEVER
            if not is_long or cosine(a.counts, b.counts) >= _REPEATED:
                return _NEVER
        if gap is None:
            return cosine(a.counts, b.counts) - _UNPLACED
        if is_long:
            needed = _LONG_NEARBY if gap <= _NEARBY_LINES else _LONG_APART
            return cosine(self._rare_roots[i], self._rare_roots[j]) - needed
        if gap <= _NEARBY_LINES:
            return cosine(a.roots, b.roots) - self._needed_nearby(i, j)
        return cosine(a.roots, b.roots) - _SHORT if _share_a_subject(a, b) else _NEVER

    def may_link(self, i: int, j: int) -> bool:
        """Return False for one reviewer's claims in two places. Only another's can join those."""
        a = self._claims[i]
        b = self._claims[j]
        return a.reviewer != b.reviewer or not _gap(a, b)

    def are_alike(self, some: list[int], others: list[int]) -> bool:
        """Return whether two groups of claims are similar on average, with no pair ruled out."""
        total = 0.0
        for i, j in product(some, others):
            total += self.margin(i, j)
            if total == _NEVER:
                break
        return total >= 0

    def _needed_nearby(self, i: int, j: int) -> float:
        """Return the threshold for short messages. It is lower if they point at the same lines."""
        first = self._claims[i]
        second = self._claims[j]
        lines = set(_claimed_lines(first)) & set(_claimed_lines(second))
        if not lines:
            return _SHORT
        a = self.terms[i]
        b = self.terms[j]
        here = self._reviewers_at[first.path or second.path, min(lines)]
        other_reviewers = len(here | {first.reviewer, second.reviewer}) - 1
        # A fault that only one of them names is outweighed by a third reviewer on these lines.
        name_faults = (a.faults or b.faults) if other_reviewers == 1 else (a.faults and b.faults)
        if name_faults and not a.faults & b.faults:
            return _SHORT_OTHER_FAULT
        return _SHORT_ON_SAME_LINES * max(len(a.roots), len(b.roots)) / other_reviewers**2


def _share_a_subject(a: MessageTerms, b: MessageTerms) -> bool:
    """Return whether two messages share more than a stock phrase such as "file never closed"."""
    shared = a.roots.keys() & b.roots.keys()
    return len(shared) >= _SHARED_APART and bool(shared & (a.code | b.code))


def _claimed_lines(claim: Claim) -> range:
    """Return the lines that a claim points at, or none if they are too many to be informative."""
    first = claim.start_line or 0
    last = claim.end_line or first
    return range(first, last + 1) if first and last - first < _NEARBY_LINES else range(0)


def _gap(a: Claim, b: Claim) -> float | None:
    """Return how many lines apart two claims are: 0 if they overlap, and None if it is unknown."""
    if a.path and b.path and a.path != b.path:
        return math.inf
    if not (a.start_line and b.start_line):
        return None
    first_end = min(a.end_line or a.start_line, b.end_line or b.start_line)
    return max(a.start_line - first_end, b.start_line - first_end, 0)
