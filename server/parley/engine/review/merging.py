"""Groups the claims that say the same thing about the same place. See docs/merging.md."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from parley.engine.review.claims import Claim
from parley.engine.review.wording import Bag, Wording

# How alike two messages must be, as a cosine.
_ALIKE = 0.48
_ALIKE_ON_ONE_SPOT = 0.3
_REPEATED = 0.8  # from one reviewer, who meant its findings to be different ones

_NEARBY_LINES = 10
_SPOT_LINES = 15  # to overlap a longer range than this says little

# These bound the work on thousands of claims.
_CANDIDATES = 32  # how many others a claim is compared with
_SPOKESMEN = 6  # how many members stand for a large group

_NEVER = -math.inf


def merge(claims: Sequence[Claim]) -> list[list[Claim]]:
    """Groups of claims that are one finding, each with the member to show first.

    The result does not depend on the order of `claims`. A group's votes are its distinct reviewers.
    """
    ordered = sorted(claims, key=_order)
    wordings = [Wording(claim.message, claim.quote or "") for claim in ordered]

    @cache
    def margin(a: int, b: int) -> float:
        return _margin(ordered[a], wordings[a], ordered[b], wordings[b])

    # Closest pairs first; two groups join if their members are alike on average.
    links = sorted((-margin(*pair), pair) for pair in _candidates(ordered, wordings))
    groups = [[index] for index in range(len(ordered))]
    refused = set()
    for shortfall, (a, b) in links:
        if shortfall > 0:
            break
        small, large = sorted((groups[a], groups[b]), key=len)
        attempt = (small[0], len(small), large[0], len(large))
        if small is large or attempt in refused:
            continue
        # Claims with a place sort first, so one without cannot join two places to each other.
        pairs = ((i, j) for i in small[:_SPOKESMEN] for j in large[:_SPOKESMEN])
        if sum(margin(min(pair), max(pair)) for pair in pairs) < 0:
            refused.add(attempt)
            continue
        large += small
        large.sort()
        for index in small:
            groups[index] = large
    return [
        _clearest_first([(ordered[member], wordings[member].words) for member in group])
        for index, group in enumerate(groups)
        if group[0] == index
    ]


def _order(claim: Claim) -> tuple[bool, str, float, str, str]:
    line = claim.start_line or math.inf
    return not claim.path, claim.path or "", line, claim.message, repr(claim)


def _candidates(claims: list[Claim], wordings: list[Wording]) -> set[tuple[int, int]]:
    """Pairs worth comparing: for each claim, its neighbours among those with its rarest words."""
    users: dict[str, list[int]] = defaultdict(list)
    for index, wording in enumerate(wordings):
        for word in wording.words.weights:
            users[word].append(index)

    def neighbours(index: int) -> Iterator[set[int]]:
        path = claims[index].path
        for word in sorted(wordings[index].words.weights, key=lambda word: len(users[word])):
            at = bisect_left(users[word], index)
            window = users[word][max(at - _CANDIDATES // 2, 0) : at + _CANDIDATES // 2]
            yield {other for other in window if not path or claims[other].path in (path, None)}

    pairs = set()
    for index in range(len(claims)):
        found: set[int] = set()
        for more in neighbours(index):
            found |= more
            if len(found) >= _CANDIDATES:
                break
        pairs |= {(min(index, other), max(index, other)) for other in found - {index}}
    return pairs


def _margin(a: Claim, a_says: Wording, b: Claim, b_says: Wording) -> float:
    """How much more alike two claims are than they need to be, given where they point."""
    if a.path and b.path and a.path != b.path:
        return _NEVER
    one_reviewer = a.reviewer == b.reviewer
    one_spot = False
    if a.start_line and b.start_line:
        a_end, b_end = a.end_line or a.start_line, b.end_line or b.start_line
        gap = max(a.start_line, b.start_line) - min(a_end, b_end)
        if gap > (0 if one_reviewer else _NEARBY_LINES):
            return _NEVER
        one_spot = gap <= 0 and max(a_end - a.start_line, b_end - b.start_line) < _SPOT_LINES
    if a_says.is_sibling(b_says):
        return _NEVER
    if one_reviewer:
        likeness = a_says.words.cosine(b_says.words)
        return likeness - _REPEATED if likeness >= _REPEATED else _NEVER
    if one_spot:
        return a_says.complaint.cosine(b_says.complaint) - _ALIKE_ON_ONE_SPOT
    return a_says.words.cosine(b_says.words) - _ALIKE


def _clearest_first(members: list[tuple[Claim, Bag]]) -> list[Claim]:
    """The best member has a place, says most nearly what the other reviewers say, and is full."""

    def merit(member: tuple[Claim, Bag]) -> tuple[bool, bool, float, int]:
        claim, words = member
        others = (said for by, said in members[:_CANDIDATES] if by.reviewer != claim.reviewer)
        agreement = math.fsum(map(words.cosine, others))
        return bool(claim.path), bool(claim.start_line), agreement, len(claim.message)

    return [claim for claim, _ in sorted(members, key=merit, reverse=True)]
