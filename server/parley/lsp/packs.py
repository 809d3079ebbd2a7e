"""Editor features for agents' configuration files: diagnostics, completion, hover, definitions."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from lsprotocol import types

from parley.adapters.packs import pack_of
from parley.core.errors import ParleyError
from parley.core.markdown import escape_markdown
from parley.core.text import printable
from parley.core.tracking import Span
from parley.engine.packs.convert import open_to_edit
from parley.lsp.diagnostics import SOURCE
from parley.lsp.document import EditorDocument
from parley.lsp.editor import Editor

if TYPE_CHECKING:
    from parley.convert.editor_support import Mention, PackInspector

TYPING_PAUSE_SECONDS = 0.15
POLL_SECONDS = 1  # no editor tells of every file that another program makes or removes
TRIGGERS = ["/"]

logger = logging.getLogger(__name__)
Key = tuple[Path, str]  # a pack's folder, and the agent that it is for


class PackFeatures:
    """Tracks which pack each open document belongs to, and keeps its diagnostics current."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._keys: dict[str, Key] = {}  # of the open documents that are in a pack, by URI
        self._loads: dict[Key, asyncio.Task[PackInspector | None]] = {}
        self._checks: dict[Key, asyncio.Task[None]] = {}
        self._shown: dict[str, list[types.Diagnostic]] = {}

    def opened(self, document: EditorDocument) -> None:
        file = Path(document.key)
        if file.is_absolute() and (
            key := pack_of(file, self._editor.folder(document.uri).resolve())
        ):
            self._keys[document.uri] = key
            self.edited(document)

    def edited(self, document: EditorDocument) -> None:
        if key := self._keys.get(document.uri):
            self._refresh(key)

    def closed(self, document: EditorDocument) -> None:
        if key := self._keys.pop(document.uri, None):
            self._publish(document, [])
            del self._shown[document.uri]
            self._refresh(key)

    def files_changed(self) -> None:
        for key in set(self._keys.values()):
            self._refresh(key)

    async def hover(self, document: EditorDocument, position: types.Position) -> types.Hover | None:
        if not (mention := await self._mention(document, position)):
            return None
        text = f"**{escape_markdown(mention.title)}**\n\n{escape_markdown(mention.description)}"
        return types.Hover(
            contents=types.MarkupContent(kind=types.MarkupKind.Markdown, value=text.strip()),
            range=document.to_range(Span(position.line, mention.start, position.line, mention.end)),
        )

    async def definition(
        self, document: EditorDocument, position: types.Position
    ) -> types.Location | None:
        if not (mention := await self._mention(document, position)):
            return None
        top = types.Position(line=0, character=0)
        return types.Location(uri=mention.file.as_uri(), range=types.Range(start=top, end=top))

    async def complete(
        self, document: EditorDocument, position: types.Position
    ) -> list[types.CompletionItem]:
        if not (inspector := await self._inspector(document)):
            return []
        line, column, *_ = document.to_span(types.Range(start=position, end=position))
        before = "".join(document.lines[line : line + 1])[:column]
        return [
            types.CompletionItem(
                label=mention.name,
                kind=types.CompletionItemKind.Reference,
                detail=printable(mention.description),
                text_edit=types.TextEdit(
                    range=document.to_range(Span(line, mention.start, line, column)),
                    new_text=mention.name,
                ),
            )
            for mention in inspector.completions(before)
        ]

    async def _mention(
        self, document: EditorDocument, position: types.Position
    ) -> "Mention | None":
        if not (inspector := await self._inspector(document)):
            return None
        line, column, *_ = document.to_span(types.Range(start=position, end=position))
        return inspector.mention(Path(document.key), line, column)

    async def _inspector(self, document: EditorDocument) -> "PackInspector | None":
        key = self._keys.get(document.uri)
        return await asyncio.shield(self._load(key)) if key else None

    def _documents(self, key: Key) -> list[EditorDocument]:
        return [self._editor.documents[uri] for uri, own in self._keys.items() if own == key]

    def _refresh(self, key: Key) -> None:
        """Drop what was read of a pack, and check it again if one of its files is open."""
        self._loads.pop(key, None)
        if check := self._checks.pop(key, None):
            check.cancel()
        if self._documents(key):
            self._checks[key] = self._editor.spawn(self._check(key))

    def _load(self, key: Key) -> "asyncio.Task[PackInspector | None]":
        """The task that reads a pack, started if there is none."""

        def read(buffers: dict[Path, str]) -> "PackInspector | None":
            try:
                return open_to_edit(*key, buffers)
            except ParleyError as error:  # converting explains it
                logger.warning("%s", error)
                return None

        if key not in self._loads:
            buffers = {Path(document.key): document.text for document in self._documents(key)}
            self._loads[key] = self._editor.spawn(asyncio.to_thread(read, buffers))
        return self._loads[key]

    async def _check(self, key: Key) -> None:
        """Publish a pack's problems after a pause in typing, then watch its files for changes."""
        await asyncio.sleep(TYPING_PAUSE_SECONDS)
        inspector = await asyncio.shield(self._load(key))
        for document in self._documents(key):
            diagnostics = []
            for problem in inspector.problems(Path(document.key)) if inspector else ():
                line = problem.line - 1
                column = problem.column - 1
                diagnostic = types.Diagnostic(
                    range=document.to_range(Span(line, column, line, column + problem.length)),
                    message=printable(problem.message),
                    severity=types.DiagnosticSeverity[problem.severity.title()],
                    source=SOURCE,
                    code="pack",
                )
                diagnostics.append(diagnostic)
            self._publish(document, diagnostics)
        while inspector:
            await asyncio.sleep(POLL_SECONDS)
            if await asyncio.to_thread(inspector.is_out_of_date):
                self._refresh(key)
                return

    def _publish(self, document: EditorDocument, diagnostics: list[types.Diagnostic]) -> None:
        if diagnostics != self._shown.setdefault(document.uri, []):
            self._shown[document.uri] = diagnostics
            owner = self._editor.diagnostics
            json = [*map(owner.as_json, diagnostics)]
            owner.publish("pack", document.uri, document.version, json)
