"""Telling an agent that cannot read from one that asked for what it could not have."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from parley.adapters.base import ReadResult, Spec

_BAD_REQUEST = re.compile(
    r"(is|on) a directory|is not a file|binary file|too large|exceeds (the )?maximum"
    r"|regex parse|invalid reg(ex|ular)|InputValidationError|must have required property",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ReadCheck:
    """What an agent should be able to read, and how to find out whether it can."""

    spec: Spec
    probe: Callable[[], Awaitable[bool]] | None = None  # if it does not say why reads fail

    def excuses(self, read: ReadResult) -> bool:
        """Whether it failed for a file that is missing or barred, or for a badly made request."""
        if not read.error:
            return False
        if _BAD_REQUEST.search(read.error):
            return True
        path, policy = self.spec.folder / read.path, self.spec.policy
        return not os.path.exists(path) or bool(policy and not policy.allows(path))  # noqa: PTH110

    async def can_read(self) -> bool:
        """False unless a probe shows that it can."""
        return self.probe is not None and await self.probe()
