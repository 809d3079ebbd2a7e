"""Remembers what a panel has already reviewed, so that the next review pays only for new code."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from parley.core.model import Model
from parley.core.text import split_lines
from parley.core.tracking import Span, TextChange
from parley.engine.project import Project
from parley.engine.prompts.selection import Lines
from parley.engine.results import ReviewResult
from parley.engine.review.findings.store import FindingStore, digest, save_snapshot
from parley.engine.review.scope.files import ReviewFile, changed_spans, merge_ranges

SETUPS_KEPT_PER_FILE = 4


class CachedFile(Model):
    """The lines of one file that the whole panel last read, and the ids of its findings there."""

    spans: list[Lines]
    findings: list[str]


class ReviewCache:
    """The cache of one panel's reviews: whole reviews by fingerprint, and each file's lines."""

    def __init__(self, project: Project, setup: Sequence[object]) -> None:
        """`setup` is everything except the code that could change what the panel says."""
        self._project = project
        self._database = project.database
        self._setup = json.dumps(setup, sort_keys=True)

    def fingerprint(self, tree: str, files: Sequence[ReviewFile], rest: object) -> str:
        """Return a digest of all that a review depends on. `tree` is the state of the project."""
        texts = [(f.path, f.spans, f.note, digest(f.text), digest(f.before or "")) for f in files]
        return digest(json.dumps([self._setup, str(self._project.root), tree, texts, rest]))

    def complete_review(self, fingerprint: str) -> ReviewResult | None:
        """Return the completed review with this fingerprint, if there is one."""
        rows = self._database.rows(
            "select run from complete_reviews where fingerprint = ?", fingerprint
        )
        result = self._project.history.result(rows[0][0]) if rows else None
        return result if isinstance(result, ReviewResult) and result.status == "complete" else None

    def unread(
        self, file: ReviewFile, stored_ids: Collection[str]
    ) -> tuple[ReviewFile | None, list[str]]:
        """Return the part of `file` that is still to send, and the ids of findings on the rest."""
        rows = self._database.rows(
            "select snapshot, body from coverage where file = ? and setup = ?", *self._key(file)
        )
        if not rows:
            return file, []
        snapshot, body = rows[0]
        read = FindingStore(self._database).snapshot(snapshot)
        cached = CachedFile.model_validate_json(body)
        if not all(finding in stored_ids for finding in cached.findings):
            return file, []  # another review has closed them since, on another text
        if file.cells and read != file.text:
            # The lines of its file do not tell what changed in its cells.
            was = replace(file, text=read, spans=tuple(cached.spans))
            return (None, cached.findings) if was.readable == file.readable else (file, [])
        changed = changed_spans(read, file.text)
        known = merge_ranges([*changed, *_move_spans(cached.spans, read, file)])
        if not all(_is_within(span, known) for span in file.spans):
            return file, []
        if file.before is None:  # lines were selected, and changes elsewhere are not asked about
            changed = tuple(span for span in changed if file.covers(*span))
        same_scope = all(_is_within(span, merge_ranges([*changed, *file.spans])) for span in known)
        rest = replace(file, before=read, spans=changed) if changed else None
        return rest, cached.findings if same_scope else []

    def save(
        self, result: ReviewResult, read: Iterable[ReviewFile], fingerprint: str | None
    ) -> None:
        """Cache the files that every reviewer finished.

        A file is not cached if it has an unplaced finding, or if any finding is outside the scope.
        Only asking again would find those.
        """
        unplaced = {finding.path for finding in result.findings if finding.start_line is None}
        scope = {file.path for file in result.reviewed}
        has_outside_findings = any(finding.path not in scope for finding in result.findings)
        with self._database.transaction() as connection:
            for file in read:
                if has_outside_findings or file.path in unplaced:
                    connection.execute(
                        "delete from coverage where file = ? and setup = ?", self._key(file)
                    )
                    continue
                ids = [finding.id for finding in result.findings if finding.path == file.path]
                body = CachedFile(spans=list(file.spans), findings=ids).model_dump_json()
                snapshot = save_snapshot(connection, file.text)
                connection.execute(
                    "insert or replace into coverage values (?, ?, ?, ?, ?)",
                    (*self._key(file), snapshot, body, result.run),
                )
                connection.execute(
                    "delete from coverage where file = ?1 and rowid not in"
                    " (select rowid from coverage where file = ?1 order by rowid desc limit ?2)",
                    (self._key(file)[0], SETUPS_KEPT_PER_FILE),
                )
            if fingerprint:
                connection.execute(
                    "insert or replace into complete_reviews values (?, ?)",
                    (fingerprint, result.run),
                )

    def _key(self, file: ReviewFile) -> tuple[str, str]:
        change = file.note + (file.before or "")
        return self._project.key(file.path), digest(self._setup + change)


def _move_spans(spans: Sequence[Lines], read: str, file: ReviewFile) -> list[Lines]:
    lines = split_lines(read)
    change = TextChange(lines, file.lines)
    inside = [(first, min(last, len(lines))) for first, last in spans if first <= len(lines)]
    moved = (change.replacement_lines(Span(first - 1, 0, last - 1, 0)) for first, last in inside)
    return [(span.line + 1, span.end_line + 1) for span in moved if span]


def _is_within(span: Lines, spans: Sequence[Lines]) -> bool:
    return any(first <= span[0] and span[1] <= last for first, last in spans)
