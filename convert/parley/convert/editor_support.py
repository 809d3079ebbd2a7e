"""Answers an editor's questions about a pack: problems, hovers and completions.

Lines and columns count from 0, except in a `Problem`.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from parley.convert.conversion import Conversion
from parley.convert.pack import Item, Problem
from parley.convert.references import ReferenceKind
from parley.core.text import headline, split_lines

_PARTIAL_MENTION: dict[ReferenceKind, str] = {
    "command": r"(?<![^\s`(\"'*\[])/([\w:-]*)$",
    "subagent": r"(?:@agent-|^agent: *)([\w-]*)$",
    "skill": r"(?:\*\*(?<!\S\*\*)|^skills:.*[ ,\[])([\w-]*)$",
}


@dataclass(frozen=True)
class Mention:
    """A name in a line of text, with its columns and what it refers to."""

    name: str
    title: str
    description: str
    file: Path
    start: int
    end: int


class PackInspector:
    """Looks things up in one reading of a pack."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._index = conversion.index
        self._tree = conversion.tree
        self._items = {self._file(item.path): item for item in conversion.pack.items}

    def is_out_of_date(self) -> bool:
        """Whether a file has changed since the pack was read."""
        return self._tree.has_changed()

    def problems(self, file: Path) -> list[Problem]:
        items = [self._items[file]] if file in self._items else []
        return [p for p in self._conversion.problems(items) if self._file(p.path) == file]

    def mention(self, file: Path, line: int, column: int) -> Mention | None:
        """The reference under the cursor, if it leads somewhere."""
        if not (item := self._items.get(file)):
            return None
        start = sum(map(len, split_lines(item.text)[:line]))
        for reference in self._index.references(item):
            first = reference.start - start
            last = reference.end - start
            if reference.target and first - 1 <= column <= last:
                return self._describe(reference.name, reference.target, first, last)
        return None

    def completions(self, before: str) -> list[Mention]:
        """The names that can finish the mention at the end of `before`, a line up to the cursor."""
        if match := re.search(rf"{re.escape(self._conversion.pack.source.home)}/[\w./-]*$", before):
            paths = (path for path in self._index.paths if path.startswith(match[0]))
            return [self._describe(path, path, *match.span()) for path in paths]
        for kind, pattern in _PARTIAL_MENTION.items():
            if match := re.search(pattern, before):
                bold = before.endswith("**", 0, match.start(1))
                items = self._index.names[kind] | (self._index.names["subagent"] if bold else {})
                return [self._describe(name, i.path, *match.span(1)) for name, i in items.items()]
        return []

    def _describe(self, name: str, path: str, start: int, end: int) -> Mention:
        item: Item | None = self._items.get(file := self._file(path))
        if item and item.body:
            title = f"{item.kind} {item.name} {item.fields.get('argument-hint', '')}"
            return Mention(name, title, headline(item.description, 400), file, start, end)
        return Mention(name, path, "", file, start, end)

    def _file(self, path: str) -> Path:
        return self._tree.root / (self._tree.real_path(path) or path)
