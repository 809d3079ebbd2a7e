"""Has the panel review what each round of a fix changed, on a line of work hidden from the user."""

import json
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parley.core.errors import UsageError
from parley.engine.compare.patches import FileContent, make_diff, paths_in, read_content
from parley.engine.fix.prompts import REVIEW_FOCUS
from parley.engine.project import Project
from parley.engine.requests import ReviewRequest
from parley.engine.results import FixResult, Patch, ReviewResult, RunResult
from parley.engine.review.findings.lines_of_work import of_scratch
from parley.engine.review.findings.states import ALL_DECISIONS
from parley.engine.review.findings.store import FindingStore, StoredFinding
from parley.engine.review.operation import ReviewRun
from parley.engine.review.project_findings import ProjectFindings
from parley.engine.run import Run


class _Recheck(ReviewRun):
    def save_to_cache(self) -> None:
        """Cache nothing: the user's files do not hold this code, so it must not count as read."""


class Rechecks:
    """Runs the reviews of one fix's rounds. `base` holds the user's files as the fix found them."""

    def __init__(self, run: Run[RunResult], request: ReviewRequest, base: Path) -> None:
        self._run = run
        self._project = project = run.project
        self._request = request
        self._base = base
        self._line_of_work = of_scratch(run.result.run)
        self._store = FindingStore(project.database, self._line_of_work)
        self._reviewed: dict[str, FileContent | None] = {}  # the changed files, as last reviewed

    def start_from(self, entries: Iterable[StoredFinding]) -> None:
        """Copy the user's findings to the hidden line of work, so that the originals are safe."""
        run = self._run.result.run
        with self._project.database.transaction() as connection:
            self._store.save(
                connection, [replace(e, line_of_work=self._line_of_work, run=run) for e in entries]
            )

    async def review(self, patch: Patch, copy: Path, ids: Collection[str]) -> ReviewResult:
        """Review what changed in `copy` since the last call, and ask about the findings `ids`."""
        names = sorted({*paths_in(patch), *self._reviewed})
        before = {name: self._reviewed.get(name, read_content(self._base, name)) for name in names}
        after = {name: read_content(copy, name) for name in names}
        diff, files = await make_diff(before, after)
        self._bring_into_scope(ids, [file.path for file in files])
        texts = {str(self._project.root / name): _file_text(file) for name, file in after.items()}
        focus = self._request.focus or self._project.settings.review.focus
        changes = {
            "diff": diff,
            "buffers": self._request.buffers | texts,
            "focus": "\n\n".join(filter(None, [REVIEW_FOCUS, focus])),
            "line_of_work": self._line_of_work,
        }
        recheck = await _Recheck.plan(self._project, self._request.model_copy(update=changes))
        recheck.folder = copy
        await self._run.include(recheck)
        self._reviewed = after
        return recheck.result

    def open_ids(self) -> set[str]:
        return {
            entry.id for entry in _entries(self._store, self._project) if entry.decision == "open"
        }

    def clear(self, keep: Collection[str]) -> None:
        """Delete the copied findings. Those in `keep` stay until the patch is applied."""
        entries = [e for e in _entries(self._store, self._project) if e.id not in keep]
        with self._project.database.transaction() as connection:
            self._store.delete(connection, entries)
        self._store.drop_unused_snapshots()

    def _bring_into_scope(self, ids: Collection[str], changed: Sequence[str]) -> None:
        """Put these findings in the review's scope, since a fix may be far from a finding's lines.

        An unplaced finding is dropped unless it is repeated, so it is included only if its file
        changed.
        """
        entries = []
        for entry in _entries(self._store, self._project):
            can_be_judged = entry.finding.start_line or self._project.name(entry.file) in changed
            is_asked = entry.id in ids and can_be_judged
            entries.append(replace(entry, cause=json.dumps(changed) if is_asked else None))
        with self._project.database.transaction() as connection:
            self._store.save(connection, entries)


def note_applied(project: Project, result: FixResult) -> None:
    """Mark the findings that an applied patch fixed, and add those that it introduced."""
    project_findings = ProjectFindings(project)
    for each in result.with_outcome("fixed") if result.is_rechecked else ():
        with suppress(UsageError):  # it is closed already, or was never the user's
            project_findings.mark_fixed(each.finding.id)
    scratch = FindingStore(project.database, of_scratch(result.run))
    own = FindingStore(project.database)
    introduced = {each.finding.id for each in result.outcomes if each.is_introduced}
    entries = _entries(scratch, project)
    line = project_findings.line_of_work
    moved = [replace(e, line_of_work=line, cause=None) for e in entries if e.id in introduced]
    with project.database.transaction() as connection:
        scratch.delete(connection, entries)
        own.save(connection, moved)


def _entries(store: FindingStore, project: Project) -> list[StoredFinding]:
    """Return the findings on the store's own line of work, without other lines' dismissals."""
    found = store.entries(store.files_under(project.root), ALL_DECISIONS, on_any_line=True)
    return [entry for entry in found if entry.line_of_work == store.line_of_work_in(project.root)]


def _file_text(file: FileContent | None) -> str:
    is_regular = file and stat.S_ISREG(file.mode)
    return file.data.decode("utf-8-sig", "replace") if file and is_regular else ""
