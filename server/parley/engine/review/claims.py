"""What one reviewer said, before it is merged with what the others said."""

import re
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")  # gravest first


@dataclass(frozen=True)
class Claim:
    id: str  # unique among the claims that are merged together
    reviewer: str
    message: str
    severity: Severity = "warning"
    path: str | None = None
    quote: str | None = None
    start_line: int | None = None  # from 1, inclusive; only a hint until the claim is placed
    end_line: int | None = None
    replacement: str | None = None
    preexisting: bool = False  # the reviewer holds that the change did not bring it


def agent_of(label: str) -> str:
    """The agent in a reviewer's label, without its model, effort and number."""
    return re.split("[:@#]", label, maxsplit=1)[0]
