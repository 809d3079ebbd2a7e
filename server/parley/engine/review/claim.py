"""The claim: one reviewer's report of one defect, before it is merged with the others."""

import re
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")  # the most severe first


@dataclass(frozen=True)
class Claim:
    """One reviewer's report of one defect. Claims about the same defect become one finding."""

    id: str  # unique among the claims that are merged together
    reviewer: str
    message: str
    severity: Severity = "warning"
    path: str | None = None
    quote: str | None = None
    start_line: int | None = None  # from 1, inclusive; only a hint until the claim is placed
    end_line: int | None = None
    replacement: str | None = None
    preexisting: bool = False  # the reviewer says that it was there before the change


def severities_from(lowest: Severity) -> tuple[Severity, ...]:
    """Return this severity and all that are more severe."""
    return SEVERITIES[: SEVERITIES.index(lowest) + 1]


def agent_of(label: str) -> str:
    """Return the agent in a reviewer's label, without its model, effort and number."""
    return re.split("[:@#]", label, maxsplit=1)[0]
