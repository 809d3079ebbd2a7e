"""Sorting claims by file, and keeping the ledger in step with what has been heard."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from parley.core.errors import UsageError
from parley.core.paths import inside
from parley.core.secrets import is_credential_file
from parley.engine import copies
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import Finding
from parley.engine.review.claims import Claim
from parley.engine.review.ledger import Entry, Ledger, drop, keep
from parley.engine.review.placer import Placed, Placer
from parley.engine.review.sheet import Earlier, Sheet, without
from parley.engine.review.subjects import Subject


class Tally:
    def __init__(
        self,
        project: Project,
        request: ReviewRequest,
        subjects: Sequence[Subject],
        panel: Collection[str],
    ) -> None:
        self._project, self._request, self._panel = project, request, set(panel)
        self._ledger = Ledger(project.database)
        self._subjects = {subject.path: subject for subject in subjects}
        self._nowhere = Sheet(None, "")
        self._sheets: dict[str, Sheet] = {}
        self._recorded: dict[Sheet, set[str]] = defaultdict(set)
        self._findings: dict[Sheet, list[Finding]] = {}
        self._seen: dict[tuple[str, str], Entry] = {}
        self._stale: set[Sheet] = set()
        self.inherited: set[str] = set()  # the ids that this scope's last review reported
        self.export: Path | None = None  # a copy of the revision under review, if it is one
        for s in subjects:
            self._open(s.path, Sheet(s.path, s.text, Placer(s), is_current=s.is_current))

    def earlier(self, path: str) -> list[Earlier]:
        """What this panel said before and what the user dismissed. Others' words would sway it."""
        known = self._sheets[path].earlier.values()
        return [each for each in known if self._is_ours(each.finding)]

    def on_record(self, path: str) -> Collection[str]:
        return self._sheets[path].earlier.keys()

    def reuse(self, findings: Iterable[Finding]) -> None:
        """Take over the findings of a review of this very text."""
        for finding in findings:
            self.inherited.add(finding.id)
            sheet = self._sheet(finding.path) if finding.path else self._nowhere
            if sheet:
                if finding.id not in sheet.earlier:
                    sheet.recall([finding], sheet.text)
                self._stale.add(sheet)

    def add(self, claim: Claim, shown: Collection[str]) -> None:
        """Place a claim from a reviewer who was shown the files in `shown`."""
        tried = [(sheet, self._place(claim, sheet)) for sheet in self._candidates(claim, shown)]
        found = [(sheet, placed) for sheet, placed in tried if placed.span]
        if claim.path and claim.quote and not found:  # the right name, in the wrong folder
            name = PureWindowsPath(claim.path).name
            namesakes = (self._sheets[path] for path in shown if Path(path).name == name)
            found = [(s, placed) for s in namesakes if (placed := s.place(claim)).span]
        settled = found or tried
        if len(settled) != 1:
            settled = [(self._nowhere, self._nowhere.place(claim))]
        ((sheet, placed),) = settled
        sheet.add(placed)
        self._stale.add(sheet)

    def heard(self, path: str, agent: str | None = None) -> None:
        """An agent has been through this file, or else an analyser or an earlier review has."""
        sheet = self._sheets[path]
        sheet.agents_heard |= {agent} if agent else set()
        self._stale.add(sheet)

    def withdraw(self, path: str, reviewer: str, is_settled: Callable[[Earlier], bool]) -> None:
        """Take back what `reviewer` said in earlier reviews, unless it has said it again."""
        for earlier in filter(is_settled, self.earlier(path)):
            self._sheets[path].withdraw(earlier.finding.id, reviewer)

    def sheet_of(self, finding: Finding) -> Sheet:
        return self._sheets[finding.path] if finding.path else self._nowhere

    def verified(self, finding: Finding, verifier: str, refutation: str | None) -> None:
        self.sheet_of(finding).verified(finding.id, verifier, refutation)
        self._stale.add(self.sheet_of(finding))

    def take_stale(self) -> list[Sheet]:
        stale, self._stale = list(self._stale), set()
        return stale

    def record(self, run: str, merged: Mapping[Sheet, list[Finding]]) -> None:
        """In one transaction, or a review that ends in another process would overwrite votes."""
        self._findings |= merged
        files = {sheet: self._project.key(sheet.path) for sheet in merged if sheet.path}
        with self._project.database.transaction() as connection:
            for sheet, file in files.items():
                if self._catch_up(run, sheet, file):
                    self._findings[sheet] = sheet.findings()
                drop(connection, file, self._recorded[sheet])
                keep(connection, run, file, sheet.text, self._findings[sheet])
        self._recorded |= {sheet: {f.id for f in self._findings[sheet]} for sheet in files}

    def findings(self) -> list[Finding]:
        """What this panel has to say about this scope, the best supported first."""
        ours = (f for findings in self._findings.values() for f in findings if self._is_ours(f))
        return sorted(ours, key=lambda finding: finding.rank)

    def _is_ours(self, finding: Finding) -> bool:
        if (
            not finding.path
            or finding.id in self.inherited
            or self.sheet_of(finding).raised(finding)
        ):
            return True
        subject = self._subjects.get(finding.path)
        is_others = finding.status != "dismissed" and self._panel.isdisjoint(finding.sources)
        if not subject or is_others:
            return False
        # A finding whose lines were deleted may lie past the end.
        first = finding.start_line and min(finding.start_line, len(subject.lines))
        return not (first and finding.end_line) or subject.covers(first, finding.end_line)

    def _place(self, claim: Claim, sheet: Sheet) -> Placed:
        """A bare line number must not bring out the text of a file outside the review."""
        is_placeable = sheet.path in self._subjects or (claim.quote or "").strip()
        return sheet.place(claim if is_placeable else replace(claim, start_line=None))

    def _candidates(self, claim: Claim, shown: Collection[str]) -> list[Sheet]:
        """The files that a reviewer may mean."""
        if (path := claim.path) in self._subjects:
            return [self._sheets[path]]
        if path:
            file = inside(self._project.root, copies.original(path.replace("\\", "/")))
            if file is None:
                return []
            if sheet := self._sheet(self._project.name(str(file))):
                return [sheet]
            namesakes = [other for other in shown if Path(other).name == file.name]
            shown = namesakes or (shown if claim.quote else [])
        return [self._sheets[name] for name in shown]

    def _sheet(self, name: str) -> Sheet | None:
        """Reviewers may also point at a file that they went and read."""
        if name in self._sheets:
            return self._sheets[name]
        try:
            file = str(self.export / name) if self.export else name
            text = self._project.read(file, self._request.buffers)
        except (UsageError, OSError):
            return None
        text = "" if is_credential_file(name) else text
        return self._open(name, Sheet(name, text, is_current=not self.export))

    def _open(self, name: str, sheet: Sheet) -> Sheet:
        self._sheets[name] = sheet
        file = [self._project.key(name)]
        self._recall(sheet, entries := self._ledger.entries(file, "open"))
        standing = {id_ for id_, earlier in sheet.earlier.items() if earlier.stands}
        self._recorded[sheet] = standing | {e.finding.id for e in entries if not e.span}
        if self._request.fresh:
            for earlier in self.earlier(name):
                self._recorded[sheet].add(sheet.earlier.pop(earlier.finding.id).finding.id)
                if earlier.stands and (others := without(earlier.finding, self._panel)):
                    sheet.recall([others], sheet.text)
        self._recall(sheet, self._ledger.entries(file, "dismissed"))
        return sheet

    def _catch_up(self, run: str, sheet: Sheet, file: str) -> bool:
        """Take in what another run, or the user's dismissal, has changed meanwhile, if anything."""
        others = map(Entry.read, self._ledger.rows([file], "open", not_of=run))
        news = [
            e
            for e in (*others, *self._ledger.entries([file], "dismissed"))
            if not self._has_seen(e)
        ]
        self._recall(sheet, news)
        return bool(news)

    def _has_seen(self, entry: Entry) -> bool:
        return self._seen.get((entry.file, entry.finding.id)) == entry

    def _recall(self, sheet: Sheet, entries: Sequence[Entry]) -> None:
        self._seen |= {(entry.file, entry.finding.id): entry for entry in entries}
        for snapshot, findings in self._ledger.by_snapshot(entries):
            sheet.recall([f.model_copy(update={"path": sheet.path}) for f in findings], snapshot)
