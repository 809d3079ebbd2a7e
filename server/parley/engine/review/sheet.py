"""One file of a review: its text, and what earlier reviews said about it."""

from collections.abc import Iterable
from dataclasses import dataclass

from parley.core.text import split_lines
from parley.engine.results import Finding
from parley.engine.review.following import carry_over
from parley.engine.review.placer import Placer


@dataclass(frozen=True)
class Earlier:
    """A finding of an earlier review, moved to the text that is reviewed now."""

    finding: Finding
    stands: bool  # its code is unchanged

    @property
    def key(self) -> str:
        """Its name among all the review's files. An id is unique only within one."""
        return f"{self.finding.id} in {self.finding.path}"

    @property
    def needs_repeating(self) -> bool:
        """With no code to show that it still holds, it lapses unless a reviewer says it again."""
        return not (self.stands and self.finding.start_line)


class Sheet:
    """A file that claims can be placed in. The one with no path takes all other claims."""

    def __init__(
        self, path: str | None, text: str, placer: Placer | None = None, *, is_current: bool = True
    ) -> None:
        self.path = path
        self.text = text
        self.lines = split_lines(text)
        self.placer = placer or Placer.outside(path, text)
        self.earlier: dict[str, Earlier] = {}  # by id
        self.agents_heard: set[str] = set()
        self.withdrawn: set[tuple[str, str]] = set()  # ids, each with who no longer holds it
        self._is_current = is_current

    def recall(self, findings: Iterable[Finding], snapshot: str) -> None:
        """Bring in findings that were placed on `snapshot`, an earlier text of this file."""
        for finding, stands in carry_over(findings, snapshot, self.text):
            # A dismissal is about code as it was, and only the user's own file can show a fix.
            if stands or (finding.is_open and finding.start_line and self._is_current):
                self.earlier[finding.id] = Earlier(finding, stands)
