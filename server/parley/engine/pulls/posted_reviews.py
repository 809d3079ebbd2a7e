"""Loads the reviews already posted to a pull request, so that a machine with no history goes on.

A thread that a person resolved is not stored as a dismissal, since a dismissal is told to every
reviewer, holds on every branch, and lapses when its code is touched.
"""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from parley.core.paths import is_safe_path
from parley.core.text import split_lines
from parley.core.tracking import Passage, Span
from parley.engine.files import changes
from parley.engine.files.git import BlobReader, GitError, Tree
from parley.engine.project import Project
from parley.engine.pulls.clone import Clone
from parley.engine.pulls.discussion import Discussion
from parley.engine.pulls.markers import FindingRecord
from parley.engine.results import Finding, PullRequest
from parley.engine.review.findings.positions import move_findings, position_fields, span_of
from parley.engine.review.findings.states import ALL_DECISIONS, CodeStatus
from parley.engine.review.findings.store import FindingStore, StoredFinding, digest, save_snapshot
from parley.engine.review.merge.added_secrets import is_leak
from parley.engine.review.scope.file_text import SkippedFileError, read_blob_text
from parley.engine.review.scope.files import ReviewFile, changed_spans


@dataclass(frozen=True)
class PostedFinding:
    """A posted finding, with the text in which it was placed, and that file's text at the head."""

    finding: Finding
    text: str
    now: str

    def moved(self) -> tuple[Finding, CodeStatus]:
        """Return the finding at its place in the head, and what has happened to its code."""
        return next(move_findings([self.finding], self.text, self.now))


class PostedReviews:
    """The reviews posted to a pull request, as the `EarlierReviews` of a new one."""

    def __init__(
        self, project: Project, clone: Clone, pull: PullRequest, discussion: Discussion
    ) -> None:
        self._project = project
        self._clone = clone
        self._pull = pull
        self._trees: dict[str, Tree | None] = {}
        self._renames: dict[str, dict[str, str]] = {}
        self._read: dict[str, tuple[str, str]] = {}  # both sides of each file, as last covered
        self.discussion = discussion
        self.findings: list[PostedFinding] = []

    async def load(
        self, store: FindingStore, files: Sequence[ReviewFile], setup: Sequence[object]
    ) -> Collection[str]:
        self._pull.setup = digest(json.dumps(setup, sort_keys=True))[:16]
        records = list(self.discussion.records.values())
        covered = self.discussion.summary.covered
        # A finding on no file is only found again by asking anew.
        if not (covered and covered.setup == self._pull.setup and all(map(_has_file, records))):
            covered = None
        commits = {self._pull.head, *(record.commit for record in records)}
        for commit in commits | ({covered.head, covered.fork} if covered else set()):
            await self._load_commit(commit)
        async with self._clone.git.blobs() as blobs:
            self.findings = [await self._place(blobs, record) for record in records]
            if covered and self._trees[covered.head] and self._trees[covered.fork] is not None:
                changed = await changes.between(self._clone.git, covered.fork, covered.head)
                for file in changed:
                    before = await self._text(blobs, covered.fork, file.old_path or file.path)
                    self._read[file.path] = before, await self._text(blobs, covered.head, file.path)
                self._drop_mode_changes(covered.head)
        self._save(store, {file.path for file in files})
        return [posted.finding.id for posted in self.findings]

    def unread(self, file: ReviewFile) -> ReviewFile | None:
        before, text = self._read.get(file.path, (None, None))
        if before != file.before:  # after a rebase, the heads differ by the base's changes too
            return file
        if text == file.text:
            return None
        if not (text and file.text) or file.cells:
            return file
        spans = changed_spans(text, file.text)
        return replace(file, before=text, spans=spans) if spans else None

    def is_at_the_head(self, path: str) -> bool:
        """Return whether the file exists at the head, even if it cannot be read as text."""
        return path in (self._trees[self._pull.head] or {})

    def prompt_section(self, reviewer: str) -> str:
        return self.discussion.for_reviewer(reviewer)

    async def _load_commit(self, commit: str) -> None:
        """Load a commit's tree, and the renames from that commit to the head."""
        git = self._clone.git
        self._trees[commit] = await git.tree(commit) if await self._clone.has(commit) else None
        if self._trees[commit] is not None:
            files = await changes.between(git, commit, self._pull.head)
            self._renames[commit] = {file.old_path: file.path for file in files if file.old_path}

    def _drop_mode_changes(self, covered: str) -> None:
        """Count a file whose mode has changed as unread, though its text is the same."""
        old = self._trees[covered] or {}
        new = self._trees[self._pull.head] or {}
        for path in self._read.keys() & old.keys() & new.keys():
            if old[path].mode != new[path].mode:
                del self._read[path]

    async def _text(self, blobs: BlobReader, commit: str, path: str) -> str:
        if entry := (self._trees[commit] or {}).get(path):
            with suppress(SkippedFileError, GitError):  # such as a binary file, or a submodule
                return await read_blob_text(blobs, entry, path, "replace")
        return ""

    async def _place(self, blobs: BlobReader, record: FindingRecord) -> PostedFinding:
        finding = record.finding.model_copy(update={"status": "still_open"})
        if not (finding.path and _has_file(record)):
            return PostedFinding(finding, record.commit, self._pull.head)
        text = await self._text(blobs, record.commit, finding.path)
        finding.path = self._renames.get(record.commit, {}).get(finding.path, finding.path)
        now = await self._text(blobs, self._pull.head, finding.path)
        span = span_of(finding)
        lines = split_lines(text)
        if span and span.end_line < len(lines):
            finding.quote = None if is_leak(finding) else span.text(lines)
        elif span:
            return _place_by_quote(finding, span, now)
        return PostedFinding(finding, text, now)

    def _save(self, store: FindingStore, scope: set[str]) -> None:
        """Store the posted findings that this machine lacks. Its own rows are no older."""
        cause = json.dumps(sorted(scope))
        with self._project.database.transaction() as connection:
            for posted in self.findings:
                finding = posted.finding
                if not (finding.path and is_safe_path(finding.path)):
                    continue
                file = self._project.key(finding.path)
                if any(e.id == finding.id for e in store.entries([file], ALL_DECISIONS)):
                    continue
                entry = StoredFinding(
                    file=file,
                    line_of_work=store.line_of_work_of(file),
                    id=finding.id,
                    run="",
                    decision="open",
                    snapshot=save_snapshot(connection, posted.text),
                    body="",
                    cause=None if finding.path in scope else cause,
                    head=self._pull.head,
                    updated=time.time(),
                )
                store.save(connection, [entry.with_finding(finding)])


def _has_file(record: FindingRecord) -> bool:
    return bool(record.finding.path)


def _place_by_quote(finding: Finding, span: Span, now: str) -> PostedFinding:
    """Place a finding whose commit a forced push has lost."""
    if found := Passage(split_lines(now)).find(finding.quote or ""):
        nearest = min(found, key=lambda each: abs(each.line - span.line))
        return PostedFinding(finding.model_copy(update=position_fields(nearest)), now, now)
    text = finding.quote or "(lost)"
    whole = Passage(split_lines(text)).span(0, len(text))
    return PostedFinding(finding.model_copy(update=position_fields(whole)), text, now)
