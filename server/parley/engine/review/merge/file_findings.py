"""One file of a review, with its text and the findings that earlier reviews left on it."""

import json
from dataclasses import dataclass
from functools import cached_property

from parley.core.text import split_lines
from parley.engine.results import Finding
from parley.engine.review.findings.states import CodeStatus, is_as_reviewed
from parley.engine.review.findings.store import StoredFinding
from parley.engine.review.placement.claim_placer import ClaimPlacer


@dataclass(frozen=True)
class EarlierFinding:
    """A finding of an earlier review, moved to its place in the text that is reviewed now."""

    finding: Finding
    code: CodeStatus = "untouched"
    entry: StoredFinding | None = None  # as it is stored
    reviewed: str | None = None  # the text that it was found in, if that has changed since
    is_new: bool = False  # another review has raised it since this one began

    @property
    def key(self) -> str:
        """A name that is unique across files. An id is unique only within one file."""
        return f"{self.finding.id} in {self.finding.path}"

    @property
    def is_unchanged(self) -> bool:
        """Whether the finding's code is unchanged, or its dismissal still applies."""
        return is_as_reviewed(self.code) or self.finding.status == "dismissed"

    @property
    def needs_repeating(self) -> bool:
        """Whether it is dropped unless a reviewer reports it again: it is changed, or unplaced."""
        return not (self.is_unchanged and self.finding.start_line)

    @cached_property
    def cause(self) -> list[str]:
        """The files that were under review when it was raised, if it lay outside that scope."""
        return json.loads(self.entry.cause) if self.entry and self.entry.cause else []


class FileFindings:
    """A file in which claims can be placed. The one with no path takes the claims on no file."""

    def __init__(
        self,
        path: str | None,
        text: str,
        placer: ClaimPlacer | None = None,
        *,
        is_current: bool = True,
    ) -> None:
        self.path = path
        self.text = text
        self.lines = split_lines(text)
        self.placer = placer or ClaimPlacer.outside(path, text)
        self.is_current = is_current  # the user's file holds this text
        self.earlier: dict[str, EarlierFinding] = {}  # by id
        self.fixed: set[str] = set()  # the ids of earlier findings that are known to be fixed
        self.read_by: set[str] = set()  # the agents that have reviewed it in this run
        self.withdrawn: set[tuple[str, str]] = set()  # pairs of a finding's id and a reviewer

    def is_checked(self, finding: Finding) -> bool:
        """Return whether a reviewer who raised the finding has looked again, and withdrawn it."""
        return any((finding.id, reviewer) in self.withdrawn for reviewer in finding.sources)

    def has_lapsed(self, known: EarlierFinding) -> bool:
        """Return whether an unplaced finding was withdrawn. With no code, it cannot be "fixed"."""
        return not known.finding.start_line and self.is_checked(known.finding)
