"""What one reviewer said, before it is merged with what the others said."""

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
