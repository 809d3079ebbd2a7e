"""JSON with comments, edited in place: every byte outside the edited member stays."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*"?'  # an open one too, or each quote in it would start a search
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()

Key = str | int


class _Member(NamedTuple):
    key: Key
    start: int
    value: int
    end: int


def loads(text: str) -> Any:
    plain = _blank(_TRAILING_COMMA, _blank(_COMMENT, text))
    return json.loads(plain) if plain.strip() else {}


def dumps(value: object, indent: str = "  ") -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def comments(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text)))


def put(text: str, keys: Sequence[Key], value: object) -> str:
    """Set a member, making the objects on the way. An index past the end appends."""
    code = _blank(_COMMENT, text)
    if not code.strip():
        return put(f"{text}\n{{}}\n".lstrip("\n"), keys, value)
    first_indent = re.search(r'\n([ \t]+)"', code)
    unit = first_indent[1] if first_indent else "  "
    at = len(code) - len(code.lstrip())
    for depth, key in enumerate(keys):
        members, close = _members(code, at)
        found = {member.key: member for member in members}.get(key)
        if found is None:
            for inner in reversed(keys[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            outer = _indent(code, at)
            entry = ("" if isinstance(key, int) else f"{dumps(key)}: ") + dumps(value, unit)
            entry = f"\n{entry}".replace("\n", f"\n{outer}{unit}")
            end = len(text[:close].rstrip())
            tail = "" if "\n" in text[end:close] else f"\n{outer}"
            last = members[-1].end if members else end
            trailing = "," * ("," in code[last:close])  # a style to keep to
            comma = "," * bool(members and not trailing)
            return text[:last] + comma + text[last:end] + entry + trailing + tail + text[end:]
        at = found.value
    assert found
    new = dumps(value, unit).replace("\n", "\n" + _indent(code, found.start))
    return text[: found.value] + new + text[found.end :]


def remove(text: str, keys: Sequence[Key]) -> str:
    code = _blank(_COMMENT, text)
    at = len(code) - len(code.lstrip())
    for key in keys:
        members, close = _members(code, at)
        found = {member.key: member for member in members}[key]
        at = found.value
    # The line break after a // comment must stay, unless another follows the member.
    alone = re.compile(r",?[ \t]*\r?\n").match(text, found.end)
    start = len(text[: found.start].rstrip()) if alone else found.start
    following = re.compile(r"\s*,").match(code, found.end, close)
    if following:
        return text[:start] + text[found.end : following.end() - 1] + text[following.end() :]
    text = text[:start] + text[found.end :]
    comma = code.rfind(",", members[-2].end, found.start) if len(members) > 1 else -1
    return text if comma < 0 else text[:comma] + text[comma + 1 :]


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def _members(code: str, opener: int) -> tuple[list[_Member], int]:
    """The members of the object or array at `opener`, and where it closes."""
    plain, members = _blank(_TRAILING_COMMA, code), list[_Member]()

    def skip(at: int) -> int:
        return at + len(_GAP.match(plain, at)[0])  # type: ignore[index]

    at = skip(opener + 1)
    while plain[at] not in "]}":
        key, value = len(members), at
        if plain[opener] == "{":
            key, after = _DECODER.raw_decode(plain, at)
            value = skip(after)
        end = _DECODER.raw_decode(plain, value)[1]
        members.append(_Member(key, at, value, end))
        at = skip(end)
    return members, at


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
