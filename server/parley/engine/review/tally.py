"""Sorting claims by file, and keeping the ledger in step with what has been heard."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from parley.core.errors import UsageError
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.engine.project import Project
from parley.engine.results import Finding
from parley.engine.review.claims import SEVERITIES, Claim
from parley.engine.review.ledger import Ledger
from parley.engine.review.sheet import Sheet
from parley.engine.review.subjects import Subject


class Tally:
    def __init__(
        self,
        project: Project,
        subjects: Sequence[Subject],
        buffers: Mapping[str, str],
        panel: Collection[str],
    ) -> None:
        self._project, self._buffers, self._panel = project, buffers, set(panel)
        self._ledger = Ledger(project.database)
        self._subjects = {subject.path: subject for subject in subjects}
        self._nowhere = Sheet(None, "")
        self._sheets: dict[str, Sheet] = {}
        self._recorded: dict[Sheet, set[str]] = defaultdict(set)
        self._findings: dict[Sheet, list[Finding]] = {}
        self._stale: set[Sheet] = set()
        for subject in subjects:
            self._open(subject.path, Sheet(subject.path, subject.text, subject.spans))

    def add(self, claim: Claim, shown: Collection[str]) -> None:
        """Place a claim from a reviewer who was shown the files in `shown`."""
        candidates = self._candidates(claim.path, shown)
        tried = [(sheet, sheet.place(claim)) for sheet in candidates]
        found = [(sheet, placed) for sheet, placed in tried if placed.span]
        settled = found if len(found) == 1 else tried
        sheet, placed = (
            settled[0] if len(settled) == 1 else (self._nowhere, self._nowhere.place(claim))
        )
        sheet.add(placed)
        self._stale.add(sheet)

    def heard(self, path: str, agent: str | None) -> None:
        """An agent, or else an analyser, has been through this file."""
        sheet = self._sheets[path]
        sheet.agents_heard |= {agent} if agent else set()
        self._stale.add(sheet)

    def take_stale(self) -> list[Sheet]:
        stale, self._stale = list(self._stale), set()
        return stale

    def update(self, findings: Mapping[Sheet, list[Finding]]) -> None:
        self._findings |= findings

    def record(self, run: str, sheets: Collection[Sheet]) -> None:
        for sheet in sheets:
            if sheet.path:
                findings, file = self._findings[sheet], self._project.key(sheet.path)
                self._ledger.record(run, file, sheet.text, findings, self._recorded[sheet])
                self._recorded[sheet] = {finding.id for finding in findings}

    def findings(self) -> list[Finding]:
        """What this panel has to say about this scope, the best supported first."""
        ours = (f for findings in self._findings.values() for f in findings if self._is_ours(f))
        return sorted(
            ours,
            key=lambda f: (
                -f.votes,
                SEVERITIES.index(f.severity),
                f.path or "",
                f.start_line or 0,
                f.id,
            ),
        )

    def _is_ours(self, finding: Finding) -> bool:
        if not finding.path or self._sheets[finding.path].raised(finding):
            return True
        subject = self._subjects.get(finding.path)
        if not (subject and self._panel.intersection(finding.sources)):
            return False
        first, last = finding.start_line, finding.end_line
        return not (first and last) or subject.covers(first, last)

    def _candidates(self, path: str | None, shown: Collection[str]) -> list[Sheet]:
        """The files that a reviewer may mean by `path`."""
        if path in self._subjects:
            return [self._sheets[path]]
        if path:
            file = inside(self._project.root, path.replace("\\", "/"))
            if file is None:
                return []
            name = self._project.name(str(file))
            if sheet := self._sheets.get(name) or self._other_file(name):
                return [sheet]
            shown = [other for other in shown if Path(other).name == file.name] or shown
        return [self._sheets[name] for name in shown]

    def _other_file(self, name: str) -> Sheet | None:
        try:
            text = self._project.read(name, self._buffers)
        except (UsageError, OSError):
            return None
        return self._open(name, Sheet(name, "" if is_credential_file(name) else text))

    def _open(self, name: str, sheet: Sheet) -> Sheet:
        self._sheets[name] = sheet
        by_snapshot: dict[str, list[Finding]] = defaultdict(list)
        for entry in self._ledger.entries([self._project.key(name)], "open"):
            by_snapshot[entry.snapshot].append(entry.finding.model_copy(update={"path": name}))
            self._recorded[sheet].add(entry.finding.id)
        for snapshot, findings in by_snapshot.items():
            sheet.recall(findings, self._ledger.snapshot(snapshot))
        return sheet
