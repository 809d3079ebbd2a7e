"""A review's reading and writing of stored findings."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

from parley.engine.project import Project
from parley.engine.results import Finding
from parley.engine.review.ledger import Entry, Ledger, keep_snapshot
from parley.engine.review.locating import locate
from parley.engine.review.sheet import Earlier, Sheet
from parley.engine.review.states import Mark, mark_after


class Recorder:
    """Keeps the ledger in step with a review, which may be cancelled or killed at any moment.

    So an earlier finding is replaced only by what the review has decided about it.
    """

    def __init__(self, project: Project, work: str | None, head: str | None) -> None:
        """`work` is the line of work under review, if it is not the one that is checked out."""
        self._project = project
        self._head = head
        self.ledger = Ledger(project.database, work)
        self.work = self.ledger.work_in(project.root)
        self.is_checked_out = self.work == Ledger(project.database).work_in(project.root)
        self._seen: dict[Sheet, dict[str, Entry]] = defaultdict(dict)
        self._older: dict[Sheet, set[str]] = defaultdict(set)  # ids from before this review
        self._recorded: dict[Sheet, set[str]] = defaultdict(set)  # ids that this review may drop
        self._closed: dict[Sheet, dict[str, Entry]] = defaultdict(dict)  # as fixed, meanwhile

    def load(self, sheet: Sheet) -> None:
        """Give a sheet the stored findings of its file."""
        stored = self._stored(sheet)
        self._older[sheet] = {entry.id for entry in stored}
        self._recall(sheet, stored)
        self._recorded[sheet] = {id_ for id_, known in sheet.earlier.items() if known.stands}

    def catch_up(self, sheet: Sheet) -> bool:
        """Take in what another run or the user has changed meanwhile, and say if there was any."""
        news = [entry for entry in self._stored(sheet) if self._seen[sheet].get(entry.id) != entry]
        for entry in news:
            if entry.mark.startswith("fixed"):
                self._closed[sheet][entry.id] = entry
            else:
                self._closed[sheet].pop(entry.id, None)
        self._recall(sheet, news)
        return bool(news)

    def write(
        self,
        connection: sqlite3.Connection,
        run: str,
        sheet: Sheet,
        findings: Sequence[Finding],
        causes: Mapping[str, Collection[str]],
    ) -> None:
        """`causes` has the files that were being read when a finding was raised elsewhere."""
        assert sheet.path
        file = self._project.key(sheet.path)
        ids = {finding.id for finding in findings}
        lapsed = {id_ for id_, known in sheet.earlier.items() if sheet.has_lapsed(known)}
        reworded = self._reword_closed(sheet, findings)
        dropped = (self._recorded[sheet] | lapsed) - ids - self._closed[sheet].keys()
        # A claim that took the place of a changed finding may since have been taken back.
        entries = [
            known.entry
            for id_ in dropped - lapsed
            if (known := sheet.earlier.get(id_)) and known.entry and not known.stands
        ]
        self.ledger.withdraw(connection, file, dropped - {entry.id for entry in entries})
        wanted = [finding for finding in findings if finding.id not in self._closed[sheet]]
        entries += [*reworded, *self._fixed(run, sheet, wanted)]
        if still_open := [finding for finding in wanted if finding.is_open]:
            blank = Entry(
                file=file,
                work=self.ledger.address(file)[1],
                id="",
                run=run,
                mark="open",
                snapshot=keep_snapshot(connection, sheet.text),
                body="",
                head=self._head,
                updated=time.time(),
            )
            entries += [_filled(blank, f, sheet, causes.get(f.id)) for f in still_open]
        for known in sheet.earlier.values():  # another review may have cleared unused ones away
            if known.entry and known.reviewed is not None and known.entry.id in dropped | ids:
                keep_snapshot(connection, known.reviewed)
        self.ledger.store(connection, entries)
        self._recorded[sheet] |= ids
        self._seen[sheet] = {entry.id: entry for entry in self._stored(sheet)}

    def _reword_closed(self, sheet: Sheet, findings: Sequence[Finding]) -> list[Entry]:
        """A finding that the user has closed stays so when a later vote gives it another id."""
        closed, reworded = self._closed[sheet], []
        for id_ in closed.keys() - self._older[sheet] - {finding.id for finding in findings}:
            if finding := next(filter(closed[id_].became, findings), None):
                entry = closed.pop(id_)
                closed[finding.id] = entry.holding(finding).marked(entry.mark)
                reworded.append(closed[finding.id])
        return reworded

    def _fixed(self, run: str, sheet: Sheet, findings: Sequence[Finding]) -> Iterator[Entry]:
        """They keep the text that had the defect, by which an undone fix is known."""
        for finding in findings:
            known = sheet.earlier.get(finding.id)
            if finding.status == "fixed" and known and known.entry:
                yield replace(known.entry.marked(mark_after("mark_fixed", known.code)), run=run)

    def _stored(self, sheet: Sheet) -> list[Entry]:
        files = [self._project.key(sheet.path)] if sheet.path else []
        return self.ledger.entries(files, get_args(Mark))

    def _recall(self, sheet: Sheet, entries: Sequence[Entry]) -> None:
        self._seen[sheet] |= {entry.id: entry for entry in entries}
        # Only the line's own text can show a fix, and not a staged one that differs from it.
        can_show_a_fix = sheet.is_current or not self.is_checked_out
        texts: dict[str, str] = {}
        for each in locate(self.ledger, entries, lambda _: sheet.text):
            entry = each.entry
            is_unchecked = entry.mark == "open" and each.state != "open"
            if each.state in ("open", "dismissed") or (is_unchecked and can_show_a_fix):
                finding = each.finding(sheet.path)
                if is_unchecked:
                    finding = finding.model_copy(update={"status": "still_open"})
                if each.comparison and entry.snapshot not in texts:
                    texts[entry.snapshot] = self.ledger.snapshot(entry.snapshot)
                reviewed = texts.get(entry.snapshot)
                is_new = entry.id not in self._older[sheet]
                sheet.earlier[entry.id] = Earlier(finding, each.code, entry, reviewed, is_new)
            elif each.state == "fixed" and entry.mark != "open":
                sheet.fixed.add(entry.id)


def _filled(blank: Entry, finding: Finding, sheet: Sheet, cause: Collection[str] | None) -> Entry:
    known = sheet.earlier.get(finding.id)
    files = sorted({*(cause or ()), *(known.cause if known else ())})
    return replace(blank.holding(finding), cause=json.dumps(files) if files else None)
