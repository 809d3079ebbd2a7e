"""Parses JSON with comments, and edits it in place: every byte outside the edited member stays."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*"?'  # an open one too, or each quote in it would start a search
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()

Key = str | int
Edit = tuple[tuple[Key, ...], Any]  # a value to set, or None to remove the member


def loads(text: str) -> Any:
    plain = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    return json.loads(plain) if plain.strip() else {}


def dumps(value: object, indent: str = "  ") -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def comments(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text)))


def edit(text: str, edits: Iterable[Edit]) -> str:
    """Apply the edits. Missing parent objects are created, and an index past the end appends."""
    code = _blank(_COMMENT, text)
    if not code.strip():
        return edit(f"{text}\n{{}}\n".lstrip("\n"), edits)
    first_indent = re.search(r'\n([ \t]+)"', code)
    start = len(code) - len(code.lstrip())
    end = len(code.rstrip())
    root = _Container(
        text[start:end], _indent(code[:start]), first_indent[1] if first_indent else "  "
    )
    for keys, value in edits:
        root.edit(keys, value)
    return f"{text[:start]}{root}{text[end:]}"


@dataclass(eq=False)
class _Member:
    label: str  # the key and the colon, in an object
    value: "str | _Container"  # taken apart only when an edit reaches into it
    indent: str  # of the line that it starts on


class _Container:
    """An object or an array, as its members and the gaps before, between and after them."""

    def __init__(self, text: str, indent: str, unit: str) -> None:
        self._brackets = text[0] + text[-1]
        self._indent = indent
        self._unit = unit
        self._members: list[_Member] = []
        self._named: dict[Key, _Member] = {}
        self._gaps: list[str] = []
        code = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
        previous = 0
        end = 1
        while code[start := _past_gap(code, end)] not in "]}":
            self._gaps.append(text[end:start])
            if "\n" in code[previous:start]:
                indent = _indent(code[previous:start])
            member = _Member("", "", indent)
            previous = start
            value = start
            if text[0] == "{":
                key, after = _DECODER.raw_decode(code, start)
                self._named[key] = member
                value = _past_gap(code, after)
            end = _DECODER.raw_decode(code, value)[1]
            member.label = text[start:value]
            member.value = text[value:end]
            self._members.append(member)
        self._gaps.append(text[end:start])

    def __str__(self) -> str:
        pairs = zip(self._members, self._gaps[1:], strict=True)
        inner = "".join(f"{member.label}{member.value}{gap}" for member, gap in pairs)
        return self._brackets[0] + self._gaps[0] + inner + self._brackets[1]

    def edit(self, keys: tuple[Key, ...], value: object) -> None:
        key = keys[0]
        below = keys[1:]
        is_listed = isinstance(key, int) and key < len(self._members)
        member = self._members[int(key)] if is_listed else self._named.get(key)
        if member is None:
            for inner in reversed(below):
                value = [value] if isinstance(inner, int) else {inner: value}
            self._append(key, value)
        elif below:
            if isinstance(member.value, str):
                member.value = _Container(member.value, member.indent, self._unit)
            member.value.edit(below, value)
        elif value is None:
            self._named.pop(key, None)
            self._remove(key if isinstance(key, int) else self._members.index(member))
        else:
            member.value = self._format(value, member.indent)

    def _append(self, key: Key, value: object) -> None:
        is_one_line = bool(self._members) and "\n" not in "".join(self._gaps)
        indent = self._indent + self._unit
        gap = self._gaps.pop()
        remarks = gap.rstrip()
        space = gap[len(remarks) :]
        trailing = "," if "," in _blank(_COMMENT, gap) else ""  # keep the file's style
        comma = "," if self._members and not trailing else ""
        if is_one_line:
            self._gaps += [f"{comma}{remarks} ", trailing + space]
            written = json.dumps(value, ensure_ascii=False)
        else:
            line_break = "" if "\n" in space else f"\n{self._indent}"
            self._gaps += [f"{comma}{remarks}\n{indent}", trailing + line_break + space]
            written = self._format(value, indent)
        member = _Member("", written, indent)
        self._members.append(member)
        if isinstance(key, str):
            self._named[key] = member
            member.label = f"{dumps(key)}: "

    def _remove(self, index: int) -> None:
        before, after = self._gaps[index : index + 2]
        # The line break after a // comment must stay, unless another follows the member.
        is_last_on_its_line = index == len(self._members) - 1 and "\n" not in before
        if is_last_on_its_line or re.match(r",?[ \t]*\r?\n", after):
            before = before.rstrip()
        if (rest := _without_comma(after)) == after:
            before = _without_comma(before)
        self._gaps[index : index + 2] = [before + rest]
        del self._members[index]

    def _format(self, value: object, indent: str) -> str:
        return dumps(value, self._unit).replace("\n", f"\n{indent}")


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match of the pattern's first group with spaces, keeping offsets."""
    return pattern.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def _past_gap(code: str, at: int) -> int:
    """The offset of the next character that is not a space, a comma or a colon."""
    return at + len(_GAP.match(code, at)[0])  # type: ignore[index]


def _without_comma(gap: str) -> str:
    at = _blank(_COMMENT, gap).find(",")
    return gap if at < 0 else gap[:at] + gap[at + 1 :]


def _indent(text: str) -> str:
    """The indent of the last line."""
    line = text.rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip(" \t"))]
