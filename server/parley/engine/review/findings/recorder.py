"""Loads earlier findings for a running review, and writes that review's findings to the store."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from parley.engine.project import Project
from parley.engine.results import Finding
from parley.engine.review.findings.current import locate_findings
from parley.engine.review.findings.states import ALL_DECISIONS, decision_after
from parley.engine.review.findings.store import FindingStore, StoredFinding, save_snapshot
from parley.engine.review.merge.file_findings import EarlierFinding, FileFindings


class FindingRecorder:
    """Keeps the store up to date with a review, which may be cancelled or killed at any moment.

    For that reason, an earlier finding is overwritten only once the review has decided about it.
    """

    def __init__(self, project: Project, line_of_work: str | None, head: str | None) -> None:
        """`line_of_work` is the one under review, or None for the checked-out one."""
        self._project = project
        self._head = head
        self.store = FindingStore(project.database, line_of_work)
        self.line_of_work = self.store.line_of_work_in(project.root)
        self._is_checked_out = self.store.is_checked_out(project.root)
        # The store's rows as they were last read, and those marked fixed during this review.
        self._seen: dict[FileFindings, dict[str, StoredFinding]] = defaultdict(dict)
        self._closed: dict[FileFindings, dict[str, StoredFinding]] = defaultdict(dict)
        # The ids from before this review, and those that it may withdraw.
        self._older: dict[FileFindings, set[str]] = defaultdict(set)
        self._recorded: dict[FileFindings, set[str]] = defaultdict(set)

    def load(self, file: FileFindings) -> None:
        """Fill in a file's earlier findings from the store."""
        stored = self._stored(file)
        self._older[file] = {entry.id for entry in stored}
        self._add_earlier(file, stored)
        self._recorded[file] = {id_ for id_, known in file.earlier.items() if known.is_unchanged}

    def catch_up(self, file: FileFindings) -> bool:
        """Load what another run or the user has changed meanwhile, and say if there was any."""
        stored = self._stored(file)
        changed = [entry for entry in stored if self._seen[file].get(entry.id) != entry]
        self._seen[file] = {entry.id: entry for entry in stored}
        for entry in changed:
            if entry.decision.startswith("fixed"):
                self._closed[file][entry.id] = entry
            else:
                self._closed[file].pop(entry.id, None)
        self._add_earlier(file, changed)
        return bool(changed)

    def write(
        self,
        connection: sqlite3.Connection,
        run: str,
        file: FileFindings,
        findings: Sequence[Finding],
        causes: Mapping[str, Collection[str]],
    ) -> None:
        """Store one file's findings, and withdraw those that the review has dropped.

        For a finding outside the scope, `causes` has the files whose review raised it.
        """
        assert file.path
        path_key = self._project.key(file.path)
        ids = {finding.id for finding in findings}
        lapsed = {id_ for id_, known in file.earlier.items() if file.has_lapsed(known)}
        reworded = self._follow_new_ids(file, findings)
        dropped = (self._recorded[file] | lapsed) - ids - self._closed[file].keys()
        # A claim that took the place of a changed finding may since have been taken back.
        entries = [
            known.entry
            for id_ in dropped - lapsed
            if (known := file.earlier.get(id_)) and known.entry and not known.is_unchanged
        ]
        self.store.withdraw(connection, path_key, dropped - {entry.id for entry in entries})
        wanted = [finding for finding in findings if finding.id not in self._closed[file]]
        entries += [*reworded, *self._fixed_rows(run, file, wanted)]
        if still_open := [finding for finding in wanted if finding.is_open]:
            template = StoredFinding(
                file=path_key,
                line_of_work=self.store.line_of_work_of(path_key),
                id="",
                run=run,
                decision="open",
                snapshot=save_snapshot(connection, file.text),
                body="",
                head=self._head,
                updated=time.time(),
            )
            entries += [_row_for(template, f, file, causes.get(f.id)) for f in still_open]
        for known in file.earlier.values():  # another review may have deleted the snapshot
            if known.entry and known.reviewed is not None and known.entry.id in dropped | ids:
                save_snapshot(connection, known.reviewed)
        self.store.save(connection, [e for e in entries if not self._is_stored(file, e)])
        self._recorded[file] |= ids
        self._seen[file] = {entry.id: entry for entry in self._stored(file)}

    def _follow_new_ids(
        self, file: FileFindings, findings: Sequence[Finding]
    ) -> list[StoredFinding]:
        """Carry the user's "fixed" over to a finding's new id, which a later vote can give it."""
        closed = self._closed[file]
        reworded = []
        for id_ in closed.keys() - self._older[file] - {finding.id for finding in findings}:
            if finding := next(filter(closed[id_].was_merged_into, findings), None):
                entry = closed.pop(id_)
                closed[finding.id] = entry.with_finding(finding).with_decision(entry.decision)
                reworded.append(closed[finding.id])
        return reworded

    def _fixed_rows(
        self, run: str, file: FileFindings, findings: Sequence[Finding]
    ) -> Iterator[StoredFinding]:
        """Yield the rows of fixed findings. Each keeps its snapshot, to detect an undone fix."""
        for finding in findings:
            known = file.earlier.get(finding.id)
            if finding.status == "fixed" and known and known.entry:
                decision = decision_after("mark_fixed", known.code)
                yield replace(known.entry.with_decision(decision), run=run)

    def _is_stored(self, file: FileFindings, entry: StoredFinding) -> bool:
        """Return whether the store already has this row, apart from its time."""
        old = self._seen[file].get(entry.id)
        return old is not None and old == replace(entry, updated=old.updated)

    def _stored(self, file: FileFindings) -> list[StoredFinding]:
        paths = [self._project.key(file.path)] if file.path else []
        return self.store.entries(paths, ALL_DECISIONS)

    def _add_earlier(self, file: FileFindings, entries: Sequence[StoredFinding]) -> None:
        """Add stored findings to a file, at their positions in the text under review."""
        self._seen[file] |= {entry.id: entry for entry in entries}
        # A fix counts only in the line of work's own text, and not in a different staged text.
        can_show_a_fix = file.is_current or not self._is_checked_out
        texts: dict[str, str] = {}
        for each in locate_findings(self.store, entries, lambda _: file.text):
            entry = each.entry
            is_unchecked = entry.decision == "open" and each.state != "open"
            if each.state in ("open", "dismissed") or (is_unchecked and can_show_a_fix):
                finding = each.finding(file.path)
                if is_unchecked:
                    finding = finding.model_copy(update={"status": "still_open"})
                if each.comparison and entry.snapshot not in texts:
                    texts[entry.snapshot] = self.store.snapshot(entry.snapshot)
                reviewed = texts.get(entry.snapshot)
                is_new = entry.id not in self._older[file]
                file.earlier[entry.id] = EarlierFinding(finding, each.code, entry, reviewed, is_new)
            elif each.state == "fixed" and entry.decision != "open":
                file.fixed.add(entry.id)


def _row_for(
    template: StoredFinding, finding: Finding, file: FileFindings, cause: Collection[str] | None
) -> StoredFinding:
    """Return the row for an open finding."""
    known = file.earlier.get(finding.id)
    paths = sorted({*(cause or ()), *(known.cause if known else ())})
    return replace(template.with_finding(finding), cause=json.dumps(paths) if paths else None)
