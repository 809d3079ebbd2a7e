"""Limits how many of a review's prompts each reviewer works on at once."""

from collections.abc import Sequence

import anyio

from parley.engine.roster import Seat

BYTES_PER_AGENT = 400_000_000  # about what the largest CLI takes
CAUTIOUS = 2  # what any machine and any plan can take


class TurnLimits:
    """Each reviewer's limit. It starts as high as memory allows, and drops on a rate limit."""

    def __init__(self, seats: Sequence[Seat], most_prompts: int) -> None:
        """`most_prompts` is how many prompts one reviewer could have waiting at once."""
        self._seats = seats
        self._most_prompts = most_prompts
        self._limits: dict[str, anyio.CapacityLimiter] = {}
        self._was_lowered: set[str] = set()
        self._asked_again: set[tuple[str, str]] = set()

    def of(self, seat: Seat) -> anyio.CapacityLimiter:
        """Return the limiter to hold while this reviewer works on a prompt."""
        if seat.label not in self._limits:
            self._limits[seat.label] = anyio.CapacityLimiter(self._initial_limit(seat))
        return self._limits[seat.label]

    def halve(self, label: str) -> None:
        """Halve a reviewer's limit, unless the last halving has yet to take effect."""
        limit = self._limits.get(label)
        if limit and 1 < limit.borrowed_tokens <= limit.total_tokens:
            self._was_lowered.add(label)
            limit.total_tokens = limit.borrowed_tokens // 2

    def may_ask_again(self, seat: Seat, batch: str) -> bool:
        """Lower the limit after a rate limit ended a prompt, and return whether to send it again.

        A batch is sent again once, and only if several prompts were running at the same time.
        """
        self.halve(seat.label)
        if seat.label not in self._was_lowered or (seat.label, batch) in self._asked_again:
            return False
        self._asked_again.add((seat.label, batch))
        limit = self.of(seat)
        limit.total_tokens = min(limit.total_tokens, CAUTIOUS)
        return True

    def _initial_limit(self, seat: Seat) -> int:
        """Return the starting limit. All the reviewers together may use half the free memory."""
        wanted = min(seat.agent.turns_at_once, self._most_prompts)
        if wanted <= CAUTIOUS:
            return max(wanted, 1)

        import psutil  # it is slow to load

        affordable = psutil.virtual_memory().available // 2 // BYTES_PER_AGENT
        share = max(affordable // max(len(self._seats), 1), CAUTIOUS)
        return min(share, wanted)
