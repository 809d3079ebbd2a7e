"""The text of a document in the editor, and positions in it that move with its edits."""

import re
from collections.abc import Hashable
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from parley.core.text import split_lines, well_formed
from parley.core.tracking import Span, TextChange

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def path_of(uri: str) -> Path | None:
    """Return the file that a URI names, or None if it names none."""
    # pygls lowers a drive's letter, which Windows and most editors write as a capital.
    path = Path(re.sub("^[a-z]:", lambda drive: drive[0].upper(), to_fs_path(uri) or ""))
    return path if path.name else None  # Neovim calls a buffer with no name "file://"


def key_of(uri: str) -> str:
    """Return the engine's name for a document: its real path, or its URI if it has no file."""
    path = path_of(uri)
    return str(path.resolve()) if path else uri


class EditorDocument:
    """A document's lines. It converts between LSP ranges and spans, which count code points."""

    def __init__(self, uri: str, text: str, encoding: str, version: int | None = None) -> None:
        self.uri = uri
        self.key = key_of(uri)
        self.version = version
        self.lines = split_lines(well_formed(text))
        self.marks: dict[Hashable, Span] = {}  # findings: one is dropped if its code changes
        self.regions: dict[Hashable, Span] = {}  # answers: one stays while any of its lines do
        self._codec, self._unit = _CODECS[encoding]

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def edit(self, event: types.TextDocumentContentChangeEvent) -> None:
        """Apply a change from the editor, and move the marks and regions with it."""
        old = self.lines
        text = well_formed(event.text)
        head = 0  # the edit replaces old[head:stop]
        stop = len(old)
        if isinstance(event, types.TextDocumentContentChangePartial):
            span = self.to_span(event.range)
            head = span.line
            stop = min(span.end_line + 1, len(old))
            text = (
                self._line(head)[: span.column]
                + text
                + self._line(span.end_line)[span.end_column :]
            )
            if head and old[head - 1].endswith("\r"):  # a new LF would join this CR
                head -= 1
                text = old[head] + text
        self.lines = [*old[:head], *split_lines(text), *old[stop:]]
        if self.marks or self.regions:
            self._move_places(TextChange(old, self.lines, head, len(old) - stop))

    def to_span(self, where: types.Range) -> Span:
        start, end = sorted([self._point(where.start), self._point(where.end)])
        return Span(*start, *end)

    def to_range(self, span: Span) -> types.Range:
        return types.Range(
            start=self._position(span.line, span.column),
            end=self._position(span.end_line, span.end_column),
        )

    def to_range_json(self, span: Span) -> dict[str, dict[str, int]]:
        """Return the same as `to_range`, but as JSON, which is much faster to publish."""
        line, column, end_line, end_column = span
        return {
            "start": {"line": line, "character": self._character(line, column)},
            "end": {"line": end_line, "character": self._character(end_line, end_column)},
        }

    def _move_places(self, change: TextChange) -> None:
        followed = {key: change.follow(span) for key, span in self.marks.items()}
        self.marks = {key: span for key, span in followed.items() if span}
        stretched = {key: change.replacement_lines(span) for key, span in self.regions.items()}
        self.regions = {key: span for key, span in stretched.items() if span}

    def _line(self, number: int) -> str:
        return self.lines[number] if number < len(self.lines) else ""

    def _point(self, position: types.Position) -> tuple[int, int]:
        """Convert to a line and column. A position past the end of either means that end."""
        if position.line >= len(self.lines):
            if self.lines and not self.lines[-1].endswith(("\r", "\n")):
                return len(self.lines) - 1, len(self.lines[-1])
            return len(self.lines), 0
        units = self.lines[position.line].rstrip("\r\n").encode(self._codec)
        before = units[: position.character * self._unit].decode(self._codec, "ignore")
        return position.line, len(before)

    def _position(self, line: int, column: int) -> types.Position:
        return types.Position(line=line, character=self._character(line, column))

    def _character(self, line: int, column: int) -> int:
        before = self._line(line)[:column]
        return len(before) if before.isascii() else len(before.encode(self._codec)) // self._unit
