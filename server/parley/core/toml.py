"""Edits TOML a table at a time: every byte outside the edited table stays.

tomlkit only formats the tables. If it placed them too, it would regroup dotted keys, and would
treat the comments above a table as the end of the table before.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import Any

from parley.core.jsonc import Edit, Key
from parley.core.text import split_lines

_STRING = r'"""(?:\\.|.)*?"""|' r"'''.*?'''|" r'"(?:[^"\\\n]|\\.)*"|' r"'[^'\n]*'"
_COMMENT = re.compile(rf"{_STRING}|(#[^\r\n]*)", re.DOTALL)
_NAME = r"""(?:[\w. \t-]|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')+"""
_HEADER = re.compile(
    rf"{_STRING}|#[^\n]*|^[ \t]*(\[\[?{_NAME}\]\]?)(?=[ \t]*(?:#|\r?$))",
    re.DOTALL | re.MULTILINE,
)
_BLANK_OR_COMMENT = re.compile(r"[ \t]*(?:#.*)?\r?\n")


def comments(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text)))


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Set or remove tables, and top-level numbers. An index past the end appends to an array."""
    for top, group in groupby(edits, lambda edit: edit[0][0]):
        if re.search(rf"(?m)^[ \t]*{top}[ \t]*=[ \t]*[{{\[]", text):
            text = _edit_inline(text, group)
        else:
            tables = _Tables(text)
            for keys, value in group:
                tables.edit(keys, value)
            text = str(tables)
    return text


def _edit_inline(text: str, edits: Iterable[Edit]) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    for keys, value in edits:
        parent: Any = document[str(keys[0])]
        if value is None:
            del parent[keys[1]]
            continue
        table = tomlkit.inline_table()
        table.update(value)
        if isinstance(keys[1], int):
            parent.append(table)
        else:
            parent[keys[1]] = table
    return tomlkit.dumps(document)


@dataclass(eq=False)
class _Section:
    names: tuple[str, ...]  # in its header; none before the first, or once its table has gone
    text: str

    def prefixes(self) -> list[tuple[str, ...]]:
        """The names of this table and of each table that contains it."""
        return [self.names[: depth + 1] for depth in range(len(self.names))]

    def replace(self, new: str) -> None:
        """Replace the text, keeping its comments and the blank lines before the next header."""
        trailer = takewhile(_BLANK_OR_COMMENT.fullmatch, reversed(split_lines(self.text)))
        cut = len(self.text) - sum(map(len, trailer))
        inner = "".join(f"{comment}\n" for comment in comments(self.text[:cut]))
        self.text = inner + new + self.text[cut:]


class _Tables:
    """A text, cut at each header."""

    def __init__(self, text: str) -> None:
        headers = [match for match in _HEADER.finditer(text) if match[1]]
        cuts = [*(header.start() for header in headers), len(text)]
        self._sections = [_Section((), text[: cuts[0]])]
        self._within: dict[tuple[str, ...], list[_Section]] = defaultdict(list)
        for header, (start, end) in zip(headers, pairwise(cuts), strict=True):
            if names := _names(header[1]):
                self._add(_Section(names, text[start:end]))
            else:
                self._sections[-1].text += text[start:end]

    def __str__(self) -> str:
        return "".join(section.text for section in self._sections)

    def edit(self, keys: Sequence[Key], value: Any) -> None:
        names = tuple(key for key in keys if isinstance(key, str))
        within = self._within[names]
        index = keys[-1]
        found = within[index : index + 1] if isinstance(index, int) else within[:]
        top = self._sections[0]
        last = self._sections[-1]
        if isinstance(value, int):  # only a directive such as #:schema has to come before it
            top.text = re.sub(r"\A(#:.*\n)*", rf"\g<0>{keys[0]} = {value}\n", top.text)
        elif value is None and not found:
            top.text = re.sub(rf"(?m)^[ \t]*{keys[0]}[ \t]*=.*\n?", "", top.text, count=1)
        elif value is None:
            self._remove(found)
        elif found:
            self._remove(found[1:])
            found[0].replace(_format_table(keys, value))
        else:
            if last.text:  # leave an empty line before the new table
                last.text += "\n" if last.text.endswith("\n") else "\n\n"
            self._add(_Section(names, _format_table(keys, value)))

    def _add(self, section: _Section) -> None:
        self._sections.append(section)
        for names in section.prefixes():
            self._within[names].append(section)

    def _remove(self, sections: list[_Section]) -> None:
        for section in sections:
            for names in section.prefixes():
                self._within[names].remove(section)
            section.names = ()
            section.replace("")
        leaves_nothing = sections == self._sections[-1:] and not sections[0].text
        while len(self._sections) > 1 and not self._sections[-1].names:
            rest = self._sections.pop().text
            self._sections[-1].text += rest
        last = self._sections[-1]
        if leaves_nothing and last.text.endswith("\n\n"):
            last.text = last.text[:-1]  # the empty line that was set before it when it was added


def _format_table(keys: Sequence[Key], value: dict[str, Any]) -> str:
    import tomlkit

    table: Any = tomlkit.table()
    for key, inner in value.items():
        table[key] = tomlkit.inline_table() if isinstance(inner, dict) else inner
        if isinstance(inner, dict):
            table[key].update(inner)
    for outer in reversed(keys):
        table = [table] if isinstance(outer, int) else {outer: table}
    return tomlkit.dumps(table).strip("\n") + "\n"


def _names(header: str) -> tuple[str, ...]:
    """The names in a header. Empty for a row of an array that only looks like a header."""
    try:
        table: Any = tomllib.loads(header)
    except tomllib.TOMLDecodeError:
        return ()
    names = []
    while isinstance(table, dict) and table:
        ((name, table),) = table.items()
        names.append(name)
    return tuple(names)
