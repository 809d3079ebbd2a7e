"""Showing stored findings as diagnostics, at the places where their code is now."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from parley.core.errors import ParleyError
from parley.core.files import read_text
from parley.core.text import printable, split_lines
from parley.core.tracking import Span, whole_lines
from parley.engine.project import is_uri, repository
from parley.engine.reporting.phrases import CHANGED, author, support
from parley.engine.results import Finding
from parley.engine.review.claim import SEVERITIES
from parley.engine.review.findings.current import CurrentFinding
from parley.engine.review.findings.git_sync import follow_checkout, follow_renames
from parley.engine.review.findings.lines_of_work import stamp_of
from parley.engine.review.findings.positions import FileComparison, applicable_fix, fix_only_adds
from parley.engine.review.findings.states import LISTED_STATES, decisions_for, state_of
from parley.engine.review.findings.store import FindingStore, StoredFinding
from parley.lsp.diagnostics import SOURCE, Json
from parley.lsp.document import EditorDocument, key_of
from parley.lsp.editor import Editor

POLL_SECONDS = 0.3
TYPING_PAUSE_SECONDS = 0.03
RELOAD_DELAY_SECONDS = 0.01

logger = logging.getLogger(__name__)


class ShownFinding(NamedTuple):
    """A finding, and its place in a document."""

    finding: Finding  # as it was reviewed
    span: Span
    is_changed: bool  # if so, `span` is the code that has replaced it

    @property
    def current(self) -> Finding:
        """The finding. If its code has changed, the suggested fix is dropped."""
        if not self.is_changed:
            return self.finding
        proof = self.finding.proof.after_a_change() if self.finding.proof else None
        return self.finding.model_copy(update={"replacement": None, "proof": proof})


class FindingPublisher:
    """Publishes the findings of the checked-out branches, and keeps them in step with edits."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._entries: dict[str, list[StoredFinding]] = {}  # by file
        self._entry_cache: dict[tuple[str, str], StoredFinding] = {}  # by file and id
        self._snapshots: dict[str, list[str]] = {}  # the lines of snapshots, by name
        self._json_cache: dict[tuple[int, bool], Json] = {}  # diagnostics, by the id() of a finding
        self._placed: dict[
            EditorDocument, list[StoredFinding]
        ] = {}  # what each showed at the last reload
        self._shown: dict[
            EditorDocument, tuple[list[str], list[ShownFinding]]
        ] = {}  # with the lines they fit
        self._unopened: dict[str, tuple[object, EditorDocument]] = {}  # with each file's stamp
        self._published: dict[str, list[Json] | None] = {}  # by URI
        self._publish_timers: dict[str, asyncio.TimerHandle] = {}
        self._reload_timer: asyncio.TimerHandle | None = None
        self._last_rename_check: object = None
        self._roots: set[Path] = set()  # the checkouts of open files, and of those with findings

    def shown(self, document: EditorDocument) -> list[ShownFinding]:
        """Return the open and the changed findings in `document`, with their places."""
        lines, shown = self._shown.get(document, (None, []))
        if lines is not document.lines:
            shown = list(self._place(document))
            self._shown[document] = document.lines, shown
        return shown

    def on_lines(self, document: EditorDocument, first: int, last: int) -> list[ShownFinding]:
        """Return the findings that touch these lines, best first."""
        here = [s for s in self.shown(document) if s.span.line <= last and first <= s.span.end_line]
        return sorted(here, key=lambda shown: (shown.is_changed, shown.finding.rank))

    def opened(self, document: EditorDocument) -> None:
        if self._published.get(document.uri):  # some clients drop what came before they opened it
            self._published[document.uri] = None
        self._placed.pop(document, None)
        self.reload()

    def closed(self, document: EditorDocument) -> None:
        if timer := self._publish_timers.pop(document.uri, None):
            timer.cancel()
        if is_uri(document.key):  # an editor reuses the names of untitled buffers
            with suppress(ParleyError):
                FindingStore(self._editor.database).delete_file(document.key)
        self.reload()

    def renamed(self, old: str, new: str) -> None:
        FindingStore(self._editor.database).rename(key_of(old), key_of(new))
        self.reload()

    def can_show(self, file: str) -> bool:
        """Whether findings in this file appear as diagnostics."""
        return file in self._unopened or bool(self._editor.opened(file))

    def edited(self, document: EditorDocument) -> None:
        if document.key in self._entries and document.uri not in self._publish_timers:
            later = asyncio.get_running_loop().call_later
            self._publish_timers[document.uri] = later(
                TYPING_PAUSE_SECONDS, self._publish, document
            )

    def reload_soon(self) -> None:
        """Reload in a moment, so that a hover need not wait for both a store and a reload."""
        if not self._reload_timer:
            loop = asyncio.get_running_loop()
            self._reload_timer = loop.call_later(RELOAD_DELAY_SECONDS, self.reload)

    def flush(self) -> None:
        """Do at once the reload that `reload_soon` has put off, if there is one."""
        if self._reload_timer:
            self.reload()

    def reload(self) -> None:
        """Read the stored findings again, and publish those of each document that changed."""
        if self._reload_timer:
            self._reload_timer.cancel()
            self._reload_timer = None
        try:
            self._reload()
        except ParleyError as error:
            logger.warning("%s", error)

    async def watch(self) -> None:
        """Poll for the findings of other processes, and for changes to files that are not open."""
        seen: object = None
        while True:
            with suppress(ParleyError):  # the next run reports a broken store
                work = await self._follow_checkouts()
                stamps = {file: stamp_of(file) for file in self._entries}
                with suppress(OSError):
                    await self._follow_renames([f for f, stamp in stamps.items() if not stamp])
                now = self._editor.database.revision(), stamps, work, self._last_rename_check
                if now != seen:
                    seen = now
                    self.reload()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_checkouts(self) -> dict[Path, str]:
        """Notice a switch of branch or a merge, and return each checkout's line of work."""
        folders = {folder.resolve() for folder in self._editor.folders}
        roots = {repository(folder) or folder for folder in folders} | self._roots
        store = FindingStore(self._editor.database)
        for root in roots:
            if await follow_checkout(self._editor.database, root):
                self.reload()
        return {root: store.line_of_work_in(root) for root in roots}

    async def _follow_renames(self, gone: list[str]) -> None:
        """Move the findings of the files that are `gone` to the names that git gave them.

        It looks again whenever the index changes, since git moves a file before it records that.
        """
        roots = filter(None, (repository(Path(file)) for file in gone if not is_uri(file)))
        indexes = {root: stamp_of(root / ".git" / "index") for root in roots}
        if (gone, indexes) != self._last_rename_check:
            self._last_rename_check = gone, indexes
            for root in indexes:
                await follow_renames(self._editor.database, root)

    def _reload(self) -> None:
        store = FindingStore(self._editor.database)
        documents = list(self._editor.documents.values())
        files = {document.key for document in documents}
        unopened = {
            file: folder / Path(file).relative_to(folder.resolve())  # spelled as the editor does
            for folder in self._editor.folders
            for file in store.files_under(folder.resolve())
            if file not in files
        }
        stored = store.entries([*files, *unopened], decisions_for(*LISTED_STATES))
        self._roots = set(filter(None, map(store.root_of, [*files, *unopened])))
        self._entry_cache = {(entry.file, entry.id): self._cached(entry) for entry in stored}
        kept = {id(entry.finding) for entry in self._entry_cache.values()}
        self._json_cache = {key: json for key, json in self._json_cache.items() if key[0] in kept}
        self._snapshots = {
            name: self._snapshots.get(name) or split_lines(store.snapshot(name))
            for name in {entry.snapshot for entry in stored}
        }
        entries = defaultdict(list)
        for entry in self._entry_cache.values():
            entries[entry.file].append(entry)
        self._entries = dict(entries)
        self._read_unopened({file: path for file, path in unopened.items() if file in entries})
        documents += [document for _, document in self._unopened.values()]

        for uri in self._published.keys() - {document.uri for document in documents}:
            del self._published[uri]
            self._editor.diagnostics.publish("review", uri, None, [])
        before = self._placed
        self._placed = {d: self._entries.get(d.key, []) for d in documents}
        self._shown = {d: shown for d, shown in self._shown.items() if d in self._placed}
        for document, now in self._placed.items():
            if now != before.get(document):
                self._shown.pop(document, None)
                document.marks = {}
                self._publish(document)

    def _cached(self, entry: StoredFinding) -> StoredFinding:
        """The entry as it was read before, with its finding parsed, unless that has changed.

        Its time is not compared: a review stores all of a file's findings again for each new one.
        """
        old = self._entry_cache.get((entry.file, entry.id))
        if old and (old.body, old.decision, old.snapshot) == (
            entry.body,
            entry.decision,
            entry.snapshot,
        ):
            return old
        return entry

    def _read_unopened(self, paths: dict[str, Path]) -> None:
        """Load the files that have findings and are not open, unless they are unchanged."""
        known = self._unopened
        self._unopened = {}
        for file, path in paths.items():
            stamp = stamp_of(file)
            if file in known and known[file][0] == stamp:
                self._unopened[file] = known[file]
            else:
                with suppress(ParleyError):  # it is gone, or no longer text
                    document = self._editor.new_document(path.as_uri(), read_text(path))
                    self._unopened[file] = stamp, document

    def _place(self, document: EditorDocument) -> Iterator[ShownFinding]:
        """Find each of the document's findings in its current text.

        An open finding gets a mark, which then moves with each edit. A finding with no mark, or
        whose mark an edit removed, is searched for again.
        """
        comparisons: dict[str, FileComparison] = {}
        for number, entry in enumerate(self._entries.get(document.key, ())):
            finding = entry.finding
            if span := document.marks.get(number):
                yield ShownFinding(finding, span, is_changed=False)
                continue
            reviewed = self._snapshots[entry.snapshot]
            if not (finding.start_line and reviewed):
                continue  # it is unplaced, or another process has just replaced it
            if entry.snapshot not in comparisons:
                comparisons[entry.snapshot] = FileComparison(reviewed, document.lines)
            comparison = comparisons[entry.snapshot]
            located = CurrentFinding(entry, comparison)
            span = located.place.span
            if located.state == "open" and span:
                if state_of(entry.decision, "same") == "open" and not fix_only_adds(finding):
                    document.marks[number] = span
                yield ShownFinding(finding, span, is_changed=False)
            elif located.state == "changed" and document.lines:
                line = span.line if span else comparison.line_near(finding)
                near = whole_lines(document.lines, line, span.end_line if span else line)
                yield ShownFinding(finding, near, is_changed=True)

    def _publish(self, document: EditorDocument) -> None:
        if timer := self._publish_timers.pop(document.uri, None):
            timer.cancel()
        shown = sorted(self.shown(document), key=lambda shown: shown.span)
        uri = document.uri
        diagnostics = [self._diagnostic(document, each) for each in shown]
        if diagnostics != self._published.get(uri, []):
            self._published[uri] = diagnostics
            self._editor.diagnostics.publish("review", uri, document.version, diagnostics)

    def _diagnostic(self, document: EditorDocument, shown: ShownFinding) -> Json:
        key = id(shown.finding), shown.is_changed
        if key not in self._json_cache:
            self._json_cache[key] = self._editor.diagnostics.as_json(diagnostic(document, shown))
        where = document.to_range_json(shown.span)
        moved: Json = self._json_cache[key] | {"range": where}
        if related := moved.get("relatedInformation"):
            location = {"uri": document.uri, "range": where}
            moved["relatedInformation"] = [each | {"location": location} for each in related]
        return moved


def suggested_edit(
    document: EditorDocument, finding: Finding, span: Span
) -> types.WorkspaceEdit | None:
    """Return the edit that applies a finding's suggested fix, or None if none fits."""
    fix = applicable_fix(finding, span, document.lines)
    if fix is None:
        return None
    edit = types.TextEdit(range=document.to_range(span), new_text=fix)
    return types.WorkspaceEdit(changes={document.uri: [edit]})


def diagnostic(document: EditorDocument, shown: ShownFinding) -> types.Diagnostic:
    """Convert a finding. If its code has changed it is only a hint, as it may be fixed."""
    finding = shown.current
    where = document.to_range(shown.span)
    rank = SEVERITIES.index(finding.severity)
    if finding.demoted:
        rank = min(rank + 1, len(SEVERITIES) - 1)
    related = [
        types.DiagnosticRelatedInformation(
            location=types.Location(uri=document.uri, range=where),
            message=printable(f"{author(opinion)}: {opinion.message}"),
        )
        for opinion in finding.opinions
        if opinion.message != finding.message
    ]
    label = f"{CHANGED.capitalize()}: " if shown.is_changed else ""
    return types.Diagnostic(
        range=where,
        message=printable(f"{label}{finding.message} ({support(finding)})"),
        severity=types.DiagnosticSeverity.Hint if label else types.DiagnosticSeverity(rank + 1),
        source=SOURCE,
        related_information=related or None,
        data=finding.model_dump(include={"id", "votes", "vendors", "sources"}),
    )
