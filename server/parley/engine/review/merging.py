"""Groups the claims that say the same thing about the same place. See docs/merging.md."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple

from parley.engine.review.claims import Claim


def merge(claims: Sequence[Claim]) -> list[list[Claim]]:
    """Groups of claims that are one finding, each with the member to show first."""
    groups: list[list[Claim]] = []
    for claim in sorted(claims, key=lambda claim: repr(astuple(claim))):
        home = next((group for group in groups if _same(group[0], claim)), None)
        if home:
            home.append(claim)
        else:
            groups.append([claim])
    return groups


def _same(one: Claim, other: Claim) -> bool:
    if one.path != other.path or abs((one.start_line or 0) - (other.start_line or 0)) > 5:
        return False
    a, b = (Counter(re.findall(r"\w+", claim.message.casefold())) for claim in (one, other))
    return (a & b).total() >= 0.3 * math.sqrt(a.total() * b.total())
