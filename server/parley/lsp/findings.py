"""The ledger's open findings as diagnostics, placed on the text of the moment."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from parley.core.errors import ParleyError
from parley.core.files import read_text
from parley.core.text import printable, split_lines
from parley.engine.phrases import author, support
from parley.engine.project import is_uri, repository
from parley.engine.results import Finding
from parley.engine.review.claims import SEVERITIES
from parley.engine.review.following import fix_for
from parley.engine.review.ledger import Entry, Ledger, Row
from parley.engine.review.renames import follow_renames
from parley.engine.tracking import Change, Lost, Span
from parley.lsp.diagnostics import SOURCE, Json
from parley.lsp.document import Document, key_of
from parley.lsp.editor import Editor

POLL_SECONDS = 0.3
TYPING_PAUSE_SECONDS = 0.03

logger = logging.getLogger(__name__)
Shown = list[tuple[Entry, Span]]


class Findings:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.ledger = Ledger(editor.database)
        self._entries: dict[str, list[Entry]] = {}
        self._read: dict[Row, Entry] = {}
        self._json: dict[int, Json] = {}  # diagnostics as last made, by the id() of an entry
        self._placed: dict[Document, list[Entry]] = {}
        self._unopened: dict[str, tuple[object, Document]] = {}
        self._published: dict[str, list[Json] | None] = {}
        self._edited: dict[str, asyncio.TimerHandle] = {}
        self._followed: object = None

    def shown(self, document: Document) -> Shown:
        """The findings whose code is still in `document`, and where."""
        marks = document.marks
        entries = self._entries.get(document.key, ())
        return [(entry, span) for entry in entries if (span := marks.get(_mark(entry)))]

    def places(self, file: str) -> dict[str, Span] | None:
        """Where a file's findings are now, by id. None if the editor does not cover that file."""
        unopened = [self._unopened[file][1]] if file in self._unopened else []
        documents = self._editor.opened(file) or unopened
        if documents or any(Path(file).is_relative_to(f.resolve()) for f in self._editor.folders):
            return {entry.finding.id: span for d in documents for entry, span in self.shown(d)}
        return None

    def on_lines(self, document: Document, first: int, last: int) -> Shown:
        here = [(e, s) for e, s in self.shown(document) if s.line <= last and first <= s.end_line]
        return sorted(here, key=lambda shown: shown[0].finding.rank)

    def opened(self, document: Document) -> None:
        if self._published.get(document.uri):  # some clients drop what came before they opened it
            self._published[document.uri] = None
        self._placed.pop(document, None)
        self.reload()

    def closed(self, document: Document) -> None:
        if timer := self._edited.pop(document.uri, None):
            timer.cancel()
        if is_uri(document.key):  # an editor reuses the names of untitled buffers
            with suppress(ParleyError):
                self.ledger.forget(document.key)
        self.reload()

    def renamed(self, old: str, new: str) -> None:
        self.ledger.rename(key_of(old), key_of(new))
        self.reload()

    def can_show(self, file: str) -> bool:
        return file in self._unopened or bool(self._editor.opened(file))

    def edited(self, document: Document) -> None:
        if document.key in self._entries and document.uri not in self._edited:
            later = asyncio.get_running_loop().call_later
            self._edited[document.uri] = later(TYPING_PAUSE_SECONDS, self._publish, document)

    def reload(self) -> None:
        """Bring every document in line with the ledger."""
        try:
            self._reload()
        except ParleyError as error:
            logger.warning("%s", error)

    async def watch(self) -> None:
        """Notice the findings of other processes, and changes to files that are not open."""
        seen: object = None
        while True:
            with suppress(ParleyError):  # whoever starts a run is told
                stamps = {file: _stamp(file) for file in self._entries}
                with suppress(OSError):
                    await self._follow_renames([f for f, stamp in stamps.items() if not stamp])
                if (now := (self._editor.database.revision(), stamps, self._followed)) != seen:
                    seen = now
                    self.reload()
            await asyncio.sleep(POLL_SECONDS)

    async def _follow_renames(self, gone: list[str]) -> None:
        """Again whenever the index changes: git moves a file first, and notes that afterwards."""
        roots = filter(None, (repository(Path(file)) for file in gone if not is_uri(file)))
        indexes = {root: _stamp(root / ".git" / "index") for root in roots}
        if (gone, indexes) != self._followed:
            self._followed = gone, indexes
            for root in indexes:
                await follow_renames(self._editor.database, root)

    def _reload(self) -> None:
        documents = list(self._editor.documents.values())
        files = {document.key for document in documents}
        unopened = {
            file: folder / Path(file).relative_to(folder.resolve())  # spelled as the editor does
            for folder in self._editor.folders
            for file in self.ledger.files_under(str(folder.resolve()))
            if file not in files
        }
        rows = self.ledger.rows([*files, *unopened], "open")
        self._read = {row: self._read.get(row) or Entry.read(row) for row in rows}
        self._json = {id(e): json for e in self._read.values() if (json := self._json.get(id(e)))}
        entries = defaultdict(list)
        for entry in self._read.values():
            entries[entry.file].append(entry)
        self._entries = dict(entries)
        self._read_unopened(unopened)
        documents += [document for _, document in self._unopened.values()]

        for uri in self._published.keys() - {document.uri for document in documents}:
            del self._published[uri]
            self._editor.diagnostics.publish("review", uri, None, [])
        before, self._placed = self._placed, {d: self._entries.get(d.key, []) for d in documents}
        for document, now in self._placed.items():
            if now != before.get(document):
                self._place(document)
                self._publish(document)

    def _read_unopened(self, paths: dict[str, Path]) -> None:
        known, self._unopened = self._unopened, {}
        for file, path in paths.items():
            stamp = _stamp(file)
            if file in known and known[file][0] == stamp:
                self._unopened[file] = known[file]
            else:
                with suppress(ParleyError):  # it is gone, or no longer text
                    document = self._editor.new_document(path.as_uri(), read_text(path))
                    self._unopened[file] = stamp, document

    def _place(self, document: Document) -> None:
        """Follow new findings from the text that was reviewed. Known ones keep their places."""
        wanted = {_mark(entry) for entry in self._entries.get(document.key, ())}
        document.marks = {key: span for key, span in document.marks.items() if key in wanted}
        document.lost = {key: lost for key, lost in document.lost.items() if key in wanted}
        new = defaultdict(list)
        for snapshot, span in wanted:
            if (
                span
                and (snapshot, span) not in document.marks
                and (snapshot, span) not in document.lost
            ):
                new[snapshot].append(span)
        for snapshot, spans in new.items():
            if not (reviewed := split_lines(self.ledger.snapshot(snapshot))):
                continue  # another process has just replaced these findings
            change = Change(reviewed, document.lines)
            for span in spans:
                if moved := change.follow(span):
                    document.marks[snapshot, span] = moved
                else:
                    document.lost[snapshot, span] = Lost.of(span, reviewed)

    def _publish(self, document: Document) -> None:
        if timer := self._edited.pop(document.uri, None):
            timer.cancel()
        shown = sorted(self.shown(document), key=lambda shown: shown[1])
        uri, diagnostics = document.uri, [self._diagnostic(document, *each) for each in shown]
        if diagnostics != self._published.get(uri, []):
            self._published[uri] = diagnostics
            self._editor.diagnostics.publish("review", uri, document.version, diagnostics)

    def _diagnostic(self, document: Document, entry: Entry, span: Span) -> Json:
        if id(entry) not in self._json:
            made = diagnostic(document.uri, entry.finding, document.range(span))
            self._json[id(entry)] = self._editor.diagnostics.as_json(made)
        where = document.range_json(span)
        moved: Json = self._json[id(entry)] | {"range": where}
        if related := moved.get("relatedInformation"):
            location = {"uri": document.uri, "range": where}
            moved["relatedInformation"] = [each | {"location": location} for each in related]
        return moved


def fixing_edit(document: Document, finding: Finding, span: Span) -> types.WorkspaceEdit | None:
    if (fix := fix_for(finding, span, document.lines)) is None:
        return None
    edit = types.TextEdit(range=document.range(span), new_text=fix)
    return types.WorkspaceEdit(changes={document.uri: [edit]})


def diagnostic(uri: str, finding: Finding, where: types.Range) -> types.Diagnostic:
    rank = min(SEVERITIES.index(finding.severity) + finding.demoted, len(SEVERITIES) - 1)
    related = [
        types.DiagnosticRelatedInformation(
            location=types.Location(uri=uri, range=where),
            message=printable(f"{author(opinion)}: {opinion.message}"),
        )
        for opinion in finding.opinions
        if opinion.message != finding.message
    ]
    return types.Diagnostic(
        range=where,
        message=printable(f"{finding.message} ({support(finding)})"),
        severity=types.DiagnosticSeverity(rank + 1),
        source=SOURCE,
        related_information=related or None,
        data=finding.model_dump(include={"id", "votes", "vendors", "sources"}),
    )


def _mark(entry: Entry) -> tuple[str, Span | None]:
    return entry.snapshot, entry.span


def _stamp(file: str | Path) -> object:
    with suppress(OSError):
        status = Path(file).stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None
