"""Computes the present state and position of stored findings, from their files' present text."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from parley.core.text import split_lines
from parley.engine.results import Finding, Status
from parley.engine.review.findings.positions import FileComparison, TrackedPosition, span_of
from parley.engine.review.findings.states import (
    LISTED_STATES,
    CodeStatus,
    State,
    decisions_for,
    state_of,
)
from parley.engine.review.findings.store import FindingStore, StoredFinding, by_snapshot, digest


@dataclass
class CurrentFinding:
    """A stored finding, with its state and position in its file's present text."""

    entry: StoredFinding
    comparison: FileComparison | None = None  # None if its file is as it was reviewed

    @property
    def code(self) -> CodeStatus:
        """What has happened to the finding's code since its review."""
        return self.place.code if self.comparison else "untouched"

    @property
    def state(self) -> State:
        return state_of(self.entry.decision, self.code)

    @cached_property
    def place(self) -> TrackedPosition:
        if self.comparison:
            return self.comparison.locate(self.entry.finding)
        return TrackedPosition("untouched", span_of(self.entry.finding))

    @property
    def status(self) -> Status:
        """The state as a `Finding` reports it, which tells "new" from "still_open"."""
        match self.state:
            case "open":
                return "new" if self.entry.finding.status == "new" else "still_open"
            case "gone":
                return "dismissed" if self.entry.decision == "dismissed" else "fixed"
            case state:
                return state

    @property
    def weight(self) -> tuple[int, ...]:
        """A sort key like `Finding.weight`, which needs no parsing of the finding."""
        entry = self.entry
        stored = _parse_weight(entry.weight) if entry.weight else entry.finding.weight
        return self.state == "changed", *stored

    def finding(self, path: str | None) -> Finding:
        """Return the finding at its present position, with its present status."""
        finding = self.entry.finding
        if self.comparison:
            finding = self.comparison.moved(finding, self.place)
        if (finding.path, finding.status) == (path, self.status):
            return finding
        return finding.model_copy(update={"path": path, "status": self.status})


def locate_findings(
    store: FindingStore, entries: Iterable[StoredFinding], read: Callable[[str], str | None]
) -> Iterator[CurrentFinding]:
    """Find stored findings in their files.

    `read` returns a file's text, or None to leave its findings where they were reviewed.
    """
    for file, snapshot, group in by_snapshot(entries):
        text = read(file)
        comparison = None
        if text is not None and digest(text) != snapshot:
            comparison = FileComparison(split_lines(store.snapshot(snapshot)), split_lines(text))
        yield from (CurrentFinding(entry, comparison) for entry in group)


def files_with_best_findings(
    store: FindingStore, files: Sequence[str], read: Callable[[str], str | None], limit: int
) -> tuple[list[str], int]:
    """Return the files that hold the best `limit` findings, and how many are open in the others.

    If a file has not changed since its review, the database alone can count and rank its findings.
    """
    groups = list(store.count_findings(files, decisions_for(*LISTED_STATES)))
    texts = {file: read(file) for file in {group.file for group in groups}}
    digests = {file: digest(text) for file, text in texts.items() if text is not None}
    needed = {g.file for g in groups if not g.weight or digests.get(g.file) != g.snapshot}
    known = [
        g for g in groups if g.file not in needed and state_of(g.decision, "untouched") == "open"
    ]
    known.sort(key=lambda group: (_parse_weight(group.weight), group.file))
    taken = 0
    for group in known:
        if taken >= limit:
            break
        needed.add(group.file)
        taken += group.number
    return sorted(needed), sum(group.number for group in known if group.file not in needed)


@cache
def _parse_weight(weight: str) -> tuple[int, ...]:
    return tuple(json.loads(weight))
