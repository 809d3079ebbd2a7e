"""What this panel has already read, so that reviewing again pays only for what is new."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from parley.core.model import Model
from parley.core.text import split_lines
from parley.engine.excerpts import Lines
from parley.engine.project import Project
from parley.engine.results import ReviewResult
from parley.engine.review.ledger import Ledger, digest, keep_snapshot
from parley.engine.review.subjects import Subject, changed_spans, joined
from parley.engine.tracking import Change, Span

SETUPS_KEPT_PER_FILE = 4


class Coverage(Model):
    """What the whole panel last read of one file, and what it reported there."""

    spans: list[Lines]
    findings: list[str]


class Memory:
    def __init__(self, project: Project, setup: Sequence[object]) -> None:
        """`setup` is all but the code that could change what the panel says."""
        self._project, self._database = project, project.database
        self._setup = json.dumps(setup, sort_keys=True)

    def fingerprint(self, tree: str, subjects: Sequence[Subject], rest: object) -> str:
        texts = [
            (s.path, s.spans, s.note, digest(s.text), digest(s.before or "")) for s in subjects
        ]
        return digest(json.dumps([self._setup, str(self._project.root), tree, texts, rest]))

    def complete_review(self, fingerprint: str) -> ReviewResult | None:
        rows = self._database.rows(
            "select run from complete_reviews where fingerprint = ?", fingerprint
        )
        result = self._project.history.result(rows[0][0]) if rows else None
        return result if isinstance(result, ReviewResult) and result.status == "complete" else None

    def unread(
        self, subject: Subject, on_record: Collection[str]
    ) -> tuple[Subject | None, list[str]]:
        """What is left to send of `subject`, and the ids of the findings on the rest."""
        rows = self._database.rows(
            "select snapshot, body from coverage where file = ? and setup = ?", *self._key(subject)
        )
        if not rows:
            return subject, []
        read, coverage = (
            Ledger(self._database).snapshot(rows[0][0]),
            Coverage.model_validate_json(rows[0][1]),
        )
        if not all(finding in on_record for finding in coverage.findings):
            return subject, []  # another review has closed them since, on another text
        if subject.cells and read != subject.text:
            # The lines of its file do not tell what changed in its cells.
            was = replace(subject, text=read, spans=tuple(coverage.spans))
            return (None, coverage.findings) if was.readable == subject.readable else (subject, [])
        changed = changed_spans(read, subject.text)
        known = joined([*changed, *_moved(coverage.spans, read, subject)])
        if not all(_is_within(span, known) for span in subject.spans):
            return subject, []
        if subject.before is None:  # lines were selected, and changes elsewhere are not asked about
            changed = tuple(span for span in changed if subject.covers(*span))
        same_scope = all(_is_within(span, joined([*changed, *subject.spans])) for span in known)
        rest = replace(subject, before=read, spans=changed) if changed else None
        return rest, coverage.findings if same_scope else []

    def remember(
        self, result: ReviewResult, read: Iterable[Subject], fingerprint: str | None
    ) -> None:
        """Note the files that every reviewer finished.

        A finding that is unplaced, or outside the scope, is only found again by asking anew.
        """
        unplaced = {finding.path for finding in result.findings if finding.start_line is None}
        scope = {file.path for file in result.reviewed}
        has_strays = any(finding.path not in scope for finding in result.findings)
        with self._database.transaction() as connection:
            for subject in read:
                if has_strays or subject.path in unplaced:
                    connection.execute(
                        "delete from coverage where file = ? and setup = ?", self._key(subject)
                    )
                    continue
                ids = [finding.id for finding in result.findings if finding.path == subject.path]
                body = Coverage(spans=list(subject.spans), findings=ids).model_dump_json()
                connection.execute(
                    "insert or replace into coverage values (?, ?, ?, ?, ?)",
                    (
                        *self._key(subject),
                        keep_snapshot(connection, subject.text),
                        body,
                        result.run,
                    ),
                )
                connection.execute(
                    "delete from coverage where file = ?1 and rowid not in"
                    " (select rowid from coverage where file = ?1 order by rowid desc limit ?2)",
                    (self._key(subject)[0], SETUPS_KEPT_PER_FILE),
                )
            if fingerprint:
                connection.execute(
                    "insert or replace into complete_reviews values (?, ?)",
                    (fingerprint, result.run),
                )

    def _key(self, subject: Subject) -> tuple[str, str]:
        change = subject.note + (subject.before or "")
        return self._project.key(subject.path), digest(self._setup + change)


def _moved(spans: Sequence[Lines], read: str, subject: Subject) -> list[Lines]:
    lines = split_lines(read)
    change = Change(lines, subject.lines)
    inside = [(first, min(last, len(lines))) for first, last in spans if first <= len(lines)]
    moved = (change.stretch(Span(first - 1, 0, last - 1, 0)) for first, last in inside)
    return [(span.line + 1, span.end_line + 1) for span in moved if span]


def _is_within(span: Lines, spans: Sequence[Lines]) -> bool:
    return any(first <= span[0] and span[1] <= last for first, last in spans)
