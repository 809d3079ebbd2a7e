"""Limits how many of a review's prompts each reviewer works on at once."""

from collections.abc import Sequence

import anyio

from parley.engine.agents.roster import Panelist

BYTES_PER_AGENT = 400_000_000  # about what the largest CLI takes
SAFE_CONCURRENCY = 2  # what any machine and any plan can take


class ConcurrencyLimits:
    """Each reviewer's limit. It starts as high as memory allows, and drops on a rate limit."""

    def __init__(self, panelists: Sequence[Panelist], most_prompts: int) -> None:
        """`most_prompts` is how many prompts one reviewer could have waiting at once."""
        self._panelists = panelists
        self._most_prompts = most_prompts
        self._limits: dict[str, anyio.CapacityLimiter] = {}
        self._was_lowered: set[str] = set()
        self._asked_again: set[tuple[str, str]] = set()

    def of(self, panelist: Panelist) -> anyio.CapacityLimiter:
        """Return the limiter to hold while this reviewer works on a prompt."""
        if panelist.label not in self._limits:
            self._limits[panelist.label] = anyio.CapacityLimiter(self._initial_limit(panelist))
        return self._limits[panelist.label]

    def halve(self, label: str) -> None:
        """Halve a reviewer's limit, unless the last halving has yet to take effect."""
        limit = self._limits.get(label)
        if limit and 1 < limit.borrowed_tokens <= limit.total_tokens:
            self._was_lowered.add(label)
            limit.total_tokens = limit.borrowed_tokens // 2

    def may_ask_again(self, panelist: Panelist, batch: str) -> bool:
        """Lower the limit after a rate limit ended a prompt, and return whether to send it again.

        A batch is sent again once, and only if several prompts were running at the same time.
        """
        self.halve(panelist.label)
        if panelist.label not in self._was_lowered or (panelist.label, batch) in self._asked_again:
            return False
        self._asked_again.add((panelist.label, batch))
        limit = self.of(panelist)
        limit.total_tokens = min(limit.total_tokens, SAFE_CONCURRENCY)
        return True

    def _initial_limit(self, panelist: Panelist) -> int:
        """Return the starting limit. All the reviewers together may use half the free memory."""
        wanted = min(panelist.agent.turns_at_once, self._most_prompts)
        if wanted <= SAFE_CONCURRENCY:
            return max(wanted, 1)

        import psutil  # it is slow to load

        affordable = psutil.virtual_memory().available // 2 // BYTES_PER_AGENT
        share = max(affordable // max(len(self._panelists), 1), SAFE_CONCURRENCY)
        return min(share, wanted)
