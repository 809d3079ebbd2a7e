"""Edits part of a user's file, and keeps the rest as they wrote it."""

import codecs
import json
import tomllib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from parley.core import jsonc, toml
from parley.core.errors import UsageError
from parley.core.files import decode


def parse_settings(path: str, text: str) -> dict[str, Any]:
    """Parse TOML, or JSON with comments, according to the path's suffix."""
    syntax = "TOML" if path.endswith(".toml") else "JSON"
    try:
        values = tomllib.loads(text) if syntax == "TOML" else jsonc.loads(text)
        json.dumps(values, ensure_ascii=False, default=str).encode()  # a lone surrogate fails
    except (ValueError, RecursionError) as cause:
        raise UsageError(f"{path} is not valid {syntax}: {cause}.") from cause
    if not isinstance(values, dict):
        raise UsageError(f"{path} does not hold a JSON object.")
    return values


class TextFile:
    """A file's text with LF line ends. `content` restores its byte-order mark and CRLFs."""

    def __init__(self, path: str, data: bytes | None) -> None:
        self.path = path
        data = data or b""
        self._bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        self._crlf = data.count(b"\r\n") == data.count(b"\n") > 0
        text = decode(data, path)
        self.text = text.replace("\r\n", "\n") if self._crlf else text

    @classmethod
    def of(cls, file: Path) -> Self:
        """Read a file. A missing one is empty."""
        return cls(str(file), file.read_bytes() if file.exists() else None)

    def content(self) -> bytes:
        return self._bom + (self.text.replace("\n", "\r\n") if self._crlf else self.text).encode()


class SettingsFile(TextFile):
    """A file of TOML, or of JSON with comments, whose values can be edited in place."""

    def __init__(self, path: str, data: bytes | None) -> None:
        super().__init__(path, data)
        self.values = parse_settings(path, self.text)
        self._syntax = toml if path.endswith(".toml") else jsonc
        self._edits: list[jsonc.Edit] = []
        self._is_plain_json = self._syntax is jsonc and self.text in (
            "",
            jsonc.dumps(self.values) + "\n",
        )

    def at(self, keys: Sequence[str]) -> Any:
        """The value under these nested keys, or None if there is none."""
        value: Any = self.values
        for depth, key in enumerate(keys):
            if not isinstance(value, dict):
                raise UsageError(f"{'.'.join(keys[:depth])} in {self.path} is not a table of keys.")
            if key not in value:
                return None
            value = value[key]
        return value

    def assign(self, keys: Sequence[str], value: Any) -> None:
        self._parent_table(keys)[keys[-1]] = value
        self._edits.append((tuple(keys), value))

    def append(self, keys: Sequence[str], value: Any) -> None:
        members = self._parent_table(keys).setdefault(keys[-1], [])
        self._edits.append(((*keys, len(members)), value))
        members.append(value)

    def delete(self, above: Sequence[str], key: jsonc.Key) -> None:
        del self.at(above)[key]
        self._edits.append(((*above, key), None))

    def content(self) -> bytes:
        if self._is_plain_json:  # nothing but data in it, so there is no layout to keep
            self.text = jsonc.dumps(self.values) + "\n"
        elif self._edits:
            self.text = self._edited()
        self._edits = []
        return super().content()

    def is_empty(self) -> bool:
        """Whether the file has no values and no comments left."""
        return not _pruned(self.values) and not self._syntax.comments(self.text)

    def _parent_table(self, keys: Sequence[str]) -> dict[str, Any]:
        table = self.values
        for key in keys[:-1]:
            table = table.setdefault(key, {})
        return table

    def _edited(self) -> str:
        """Apply the edits to the text, and check that it parses to the intended values."""
        syntax = self._syntax
        with suppress(ValueError, TypeError, LookupError, UsageError):
            text: str = syntax.edit(self.text, self._edits)
            # A comment inside an entry that has gone is still the user's.
            lost = Counter(syntax.comments(self.text)) - Counter(syntax.comments(text))
            text += "".join(f"\n{comment}\n" for comment in lost.elements())
            if _canonical_json(parse_settings(self.path, text)) == _canonical_json(self.values):
                return text
        raise UsageError("The file is laid out in a way that cannot be edited safely.")


def _canonical_json(values: dict[str, Any]) -> str:
    return json.dumps(_pruned(values), sort_keys=True, default=str)


def _pruned(value: Any) -> Any:
    """A value without its empty tables and lists."""
    if not isinstance(value, dict):
        return value
    pruned = {key: _pruned(inner) for key, inner in value.items()}
    return {key: inner for key, inner in pruned.items() if inner not in ({}, [])}
