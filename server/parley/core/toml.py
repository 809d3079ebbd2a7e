"""TOML, edited a table at a time: every byte outside the edited table stays.

tomlkit writes the tables. It is not left to place them, as it regroups dotted keys, and takes the
comments above one table for the end of the table before.
"""

import re
import tomllib
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from parley.core.jsonc import Key
from parley.core.text import split_lines

_STRING = r'"""(?:\\.|.)*?"""|' r"'''.*?'''|" r'"(?:[^"\\\n]|\\.)*"|' r"'[^'\n]*'"
_COMMENT = re.compile(rf"{_STRING}|(#[^\r\n]*)", re.DOTALL)
_NAME = r"""(?:[\w. \t-]|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')+"""
_HEADER = re.compile(
    rf"{_STRING}|#[^\n]*|^[ \t]*(\[\[?{_NAME}\]\]?)(?=[ \t]*(?:#|\r?$))",
    re.DOTALL | re.MULTILINE,
)
_IDLE_LINE = re.compile(r"[ \t]*(?:#.*)?\r?\n")


def comments(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text)))


def put(text: str, keys: Sequence[Key], value: Any) -> str:
    """Set a table, or add a top-level number. An index past the end appends to an array."""
    import tomlkit

    if isinstance(value, int):  # only a directive such as #:schema has to come before it
        return re.sub(r"\A(#:.*\n)*", rf"\g<0>{keys[0]} = {value}\n", text)
    if _is_inline(text, keys[0]):
        return _edit_inline(text, keys, value)
    table: Any = tomlkit.table()
    for key, inner in value.items():
        table[key] = tomlkit.inline_table() if isinstance(inner, dict) else inner
        if isinstance(inner, dict):
            table[key].update(inner)
    for outer in reversed(keys):
        table = [table] if isinstance(outer, int) else {outer: table}
    new = tomlkit.dumps(table).strip("\n") + "\n"
    return _replace(text, keys, new) or (text + "\n" * bool(text) * (2 - text.endswith("\n")) + new)


def remove(text: str, keys: Sequence[Key]) -> str:
    if _is_inline(text, keys[0]):
        return _edit_inline(text, keys, None)
    if (rest := _replace(text, keys, "")) is not None:
        was_last = text.startswith(rest) and rest.endswith("\n\n")
        return rest[:-1] if was_last else rest  # the empty line that `put` set before it
    return re.sub(rf"(?m)^[ \t]*{keys[0]}[ \t]*=.*\n?", "", text, count=1)


def _is_inline(text: str, key: Key) -> bool:
    return re.search(rf"(?m)^[ \t]*{key}[ \t]*=[ \t]*[{{\[]", text) is not None


def _edit_inline(text: str, keys: Sequence[Key], value: dict[str, Any] | None) -> str:
    import tomlkit

    document = tomlkit.parse(text)
    holder: Any = document[str(keys[0])]
    if value is None:
        del holder[keys[1]]
    else:
        (table := tomlkit.inline_table()).update(value)
        if isinstance(keys[1], int):
            holder.append(table)
        else:
            holder[keys[1]] = table
    return tomlkit.dumps(document)


def _replace(text: str, keys: Sequence[Key], new: str) -> str | None:
    """`new` in place of the table and those below it, or None if there is no such table."""
    headers = [match for match in _HEADER.finditer(text) if match[1]]
    ends = [*(match.start() for match in headers[1:]), len(text)]
    names = [key for key in keys if isinstance(key, str)]
    spans = [(h.start(), end) for h, end in zip(headers, ends, strict=False) if _opens(h[1], names)]
    if isinstance(index := keys[-1], int):
        spans = spans[index : index + 1]
    for start, end in reversed(spans):
        section = text[start:end]
        trailer = takewhile(_IDLE_LINE.fullmatch, reversed(split_lines(section)))
        cut = len(section) - sum(map(len, trailer))
        inner = "".join(f"{comment}\n" for comment in comments(section[:cut]))
        own = new if start == spans[0][0] else ""
        text = text[:start] + inner + own + text[start + cut :]
    return text if spans else None


def _opens(header: str, names: list[str]) -> bool:
    try:
        table: Any = tomllib.loads(header)
        for name in names:
            table = table[name]
    except (tomllib.TOMLDecodeError, KeyError, TypeError):
        return False
    return True
