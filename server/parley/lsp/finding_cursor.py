"""The user's position in a list of findings, for "next finding" and "previous finding"."""

from collections.abc import Sequence
from typing import TypeVar

from parley.engine.results import Finding

AnyFinding = TypeVar("AnyFinding", bound=Finding)


class FindingCursor:
    """Remembers the last finding that was visited, and the list as it was then."""

    def __init__(self) -> None:
        self._visited: Finding | None = None
        self._order: list[str] = []

    def mark_visited(self, finding: Finding, listed: Sequence[Finding]) -> None:
        self._visited = finding
        self._order = [each.id for each in listed]

    def neighbour(self, listed: Sequence[AnyFinding], *, backwards: bool) -> AnyFinding:
        """Return the finding after the visited one, or before it. The list wraps around."""
        by_id = {finding.id: finding for finding in listed}
        visited = self._visited
        order = list(by_id)
        if visited:
            now = by_id.get(visited.id)
            if not now or (now.status == "changed") != (visited.status == "changed"):
                order = self._order  # it has been dealt with, so go on from where it stood
        if backwards:
            order = order[::-1]
        start = order.index(visited.id) + 1 if visited and visited.id in order else 0
        ahead = (by_id[id_] for id_ in (*order[start:], *order[:start]) if id_ in by_id)
        return next(ahead, listed[-1 if backwards else 0])
