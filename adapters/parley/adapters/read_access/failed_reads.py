"""Telling whether a read failed because the agent cannot read, or because of what it asked for."""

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
    """Judges an agent's failed reads against what it should be able to read."""

    spec: Spec
    probe: Callable[[], Awaitable[bool]] | None = None  # if it does not say why reads fail

    def is_bad_request(self, read: ReadResult) -> bool:
        """Whether the read failed because the file is missing or hidden, or the request was bad."""
        if not read.error:
            return False
        if _BAD_REQUEST.search(read.error):
            return True
        path = self.spec.folder / read.path
        policy = self.spec.policy
        return not os.path.exists(path) or bool(policy and not policy.allows(path))  # noqa: PTH110

    async def can_read(self) -> bool:
        """Run the probe, and return whether it could read. Without a probe, return False."""
        return self.probe is not None and await self.probe()
