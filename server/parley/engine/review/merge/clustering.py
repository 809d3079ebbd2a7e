"""Clusters the claims that are about the same problem, with no model call. See docs/merging.md."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from parley.engine.review.claim import Claim
from parley.engine.review.merge.similarity import ClaimSimilarity
from parley.engine.review.merge.terms import MessageTerms, cosine, terms_of

# These bound the work on thousands of claims.
_NEIGHBOURS = (
    5  # how many neighbours on each side a claim is compared with, by place and by wording
)
_SAMPLE = 8  # how many members stand for a large group


def cluster_claims(claims: Sequence[Claim]) -> list[list[Claim]]:
    """Group the claims that are about the same problem. Each group has its clearest claim first.

    Give it all of a review's claims, as it learns from them which words are common. The result does
    not depend on their order. A group's votes are its distinct reviewers.
    """
    ordered = sorted(claims, key=_sort_key)
    similarity = ClaimSimilarity(ordered)
    margins = {pair: similarity.margin(*pair) for pair in _candidate_pairs(similarity.terms)}

    # Closest pairs first; two groups join if their members are alike on average.
    links = sorted(
        (-margin, pair)
        for pair, margin in margins.items()
        if margin >= 0 and similarity.may_link(*pair)
    )
    groups = [[index] for index in range(len(ordered))]
    refused = set()
    for _, (a, b) in links:
        small, large = sorted((groups[a], groups[b]), key=len)
        attempt = (small[0], len(small), large[0], len(large))
        if small is large or attempt in refused:
            continue
        # Claims with a place sort first, so one without cannot join two places to each other.
        if not similarity.are_alike(small[:_SAMPLE], large[:_SAMPLE]):
            refused.add(attempt)
            continue
        large += small
        large.sort()
        for index in small:
            groups[index] = large
    return [
        clearest_first([ordered[member] for member in group])
        for index, group in enumerate(groups)
        if group[0] == index
    ]


def clearest_first(group: Sequence[Claim]) -> list[Claim]:
    """Sort the claims of one finding, so that the one to show comes first.

    That one has a place, agrees most with the other reviewers, and is the longest.
    """
    if len(group) < 2:
        return list(group)
    members = sorted(group, key=_sort_key)
    counts = {claim: terms_of(claim.message, claim.quote).counts for claim in members}

    def merit(claim: Claim) -> tuple[bool, bool, float, int]:
        others = (other for other in members[:_SAMPLE] if other.reviewer != claim.reviewer)
        agreement = math.fsum(cosine(counts[claim], counts[other]) for other in others)
        return bool(claim.path), bool(claim.start_line), agreement, len(claim.message)

    return sorted(members, key=merit, reverse=True)


def _sort_key(claim: Claim) -> tuple[bool, str, float, str, str]:
    line = claim.start_line or math.inf
    return not claim.path, claim.path or "", line, claim.message, repr(claim)


def _candidate_pairs(messages: list[MessageTerms]) -> set[tuple[int, int]]:
    """Return the pairs worth comparing: claims that are near each other, or share a rare stem."""
    claims_with: dict[str, list[int]] = defaultdict(list)
    for index, terms in enumerate(messages):
        for stem in terms.counts:
            claims_with[stem].append(index)
    pairs = set()
    for index, terms in enumerate(messages):
        found: set[int] = set()
        for sharing in sorted((claims_with[stem] for stem in sorted(terms.counts)), key=len):
            at = bisect_left(sharing, index)
            found.update(sharing[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1])
            if len(found) > 2 * _NEIGHBOURS:
                break
        found.update(range(max(index - _NEIGHBOURS, 0), index))
        pairs |= {(min(index, other), max(index, other)) for other in found - {index}}
    return pairs
