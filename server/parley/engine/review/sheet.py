"""One file of a review: its text, and what earlier reviews said about it."""

import json
from dataclasses import dataclass
from functools import cached_property

from parley.core.text import split_lines
from parley.engine.results import Finding
from parley.engine.review.ledger import Entry
from parley.engine.review.placer import Placer
from parley.engine.review.states import Code, is_as_reviewed


@dataclass(frozen=True)
class Earlier:
    """A finding of an earlier review, moved to the text that is reviewed now."""

    finding: Finding
    code: Code = "untouched"
    entry: Entry | None = None  # as it is stored
    reviewed: str | None = None  # the text that it is stored with, if that is another
    is_new: bool = False  # another review has raised it since this one began

    @property
    def key(self) -> str:
        """Its name among all the review's files. An id is unique only within one."""
        return f"{self.finding.id} in {self.finding.path}"

    @property
    def stands(self) -> bool:
        """Whether its code is unchanged."""
        return is_as_reviewed(self.code) or self.finding.status == "dismissed"

    @property
    def needs_repeating(self) -> bool:
        """With no code to show that it still holds, it lapses unless a reviewer says it again."""
        return not (self.stands and self.finding.start_line)

    @cached_property
    def cause(self) -> list[str]:
        """If it was raised outside a review's scope, the files that its reviewer was reading."""
        return json.loads(self.entry.cause) if self.entry and self.entry.cause else []


class Sheet:
    """A file that claims can be placed in. The one with no path takes all other claims."""

    def __init__(
        self, path: str | None, text: str, placer: Placer | None = None, *, is_current: bool = True
    ) -> None:
        self.path = path
        self.text = text
        self.lines = split_lines(text)
        self.placer = placer or Placer.outside(path, text)
        self.is_current = is_current  # it is what the user's file holds
        self.earlier: dict[str, Earlier] = {}  # by id
        self.fixed: set[str] = set()  # the ids of earlier findings that are known to be fixed
        self.agents_heard: set[str] = set()
        self.withdrawn: set[tuple[str, str]] = set()  # ids, each with who no longer holds it

    def is_checked(self, finding: Finding) -> bool:
        """Whether a reviewer who raised it has looked again, and not held to it."""
        return any((finding.id, reviewer) in self.withdrawn for reviewer in finding.sources)

    def has_lapsed(self, known: Earlier) -> bool:
        """An unplaced finding has no code by which it could be called fixed."""
        return not known.finding.start_line and self.is_checked(known.finding)
