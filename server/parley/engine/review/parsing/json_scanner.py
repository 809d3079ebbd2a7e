"""Finds the JSON objects in a reply as it arrives, among prose and despite damage.

The standard parser needs a whole, valid document, and trying it again at each brace or each new
piece takes quadratic time. This one reads each character once and never recurses.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MAX_DEPTH = 64
_MAX_WORD = 40

# An object with a quoted key, an array of objects, or what the next piece may make into one.
_OPENING = re.compile(r"""\{(?=[\s,]*+(?:["']|\Z))|\[(?=[\s,]*+(?:\{[\s,]*+(?:["'}]|\Z)|\Z))""")
# Commas are skipped: they add no information, and models leave them out or add one too many.
_TOKEN = re.compile(rf'[\s,]*+(?:([][{{}}:"])|([^][{{}}:",\s]{{1,{_MAX_WORD}}})|\Z)')
_STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_ESCAPE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_CONSTANTS = {"true": True, "false": False, "null": None, "NaN": None, "Infinity": None}
_MID_SENTENCE = re.compile(r"(?<!```jso)[^\W\d][ ,(`]+\Z")
_LEAD_CHARACTERS = 12
_DECODER = json.JSONDecoder(strict=False)  # allows raw newlines in strings


@dataclass(frozen=True)
class ParsedObject:
    """A complete JSON object. `keys` is its path from the outermost value, with None for arrays."""

    keys: tuple[str | None, ...]
    value: dict[str, Any]
    is_mid_sentence: bool  # the outermost value follows a word of prose


@dataclass(frozen=True)
class BrokenJson:
    """JSON that is malformed or cut off. `keys` are those of the objects that were still open."""

    keys: frozenset[str]
    cut_off: bool


@dataclass
class _OpenValue:
    """An object or array whose closing bracket has not come yet."""

    value: dict[str, Any] | list[Any]
    key: str | None = None  # the key whose value comes next
    colon: bool = False

    @property
    def wants_value(self) -> bool:
        return self.colon or isinstance(self.value, list)


class JsonScanner:
    """Parses JSON incrementally, and yields each object as soon as it is complete."""

    def __init__(self) -> None:
        self._open: list[_OpenValue] = []
        self._string: list[str] | None = None  # the pieces so far, while inside a string
        self._last_string = ""  # the last token, if it was a string
        self._unfinished = ""  # the start of a word or of an escape
        self._prose_before = ""  # the end of the prose before the outermost value
        self._events: list[ParsedObject | BrokenJson] = []

    def feed(self, piece: str) -> Iterator[ParsedObject | BrokenJson]:
        text = self._unfinished + piece
        self._unfinished = ""
        at = 0
        while at < len(text):
            if self._string is not None:
                at = self._read_string(self._string, text, at)
            elif self._open:
                at = self._read_token(text, at)
            elif opening := _OPENING.search(text, at):
                self._note_prose(text[at : opening.start()])
                self._push(opening[0])
                at = opening.end()
            else:
                self._note_prose(text[at:])
                break
            yield from self._events
            self._events.clear()

    def close(self) -> Iterator[BrokenJson]:
        """End the input, and report any JSON that is still open."""
        if self._open:
            yield BrokenJson(self._open_keys(), cut_off=True)

    def _note_prose(self, prose: str) -> None:
        self._prose_before = (self._prose_before + prose)[-_LEAD_CHARACTERS:]

    def _read_string(self, pieces: list[str], text: str, at: int) -> int:
        body = _STRING_BODY.match(text, at)
        assert body
        pieces.append(body[0])
        if not text.startswith('"', body.end()):
            self._unfinished = text[body.end() :]
            return len(text)
        self._string = None
        self._last_string = "".join(pieces)
        if self._open[-1].wants_value:
            self._add(_unescape(self._last_string))
        else:
            self._open[-1].key = _unescape(self._last_string)
        return body.end() + 1

    def _read_token(self, text: str, at: int) -> int:
        token = _TOKEN.match(text, at)
        assert token
        mark, word = token.groups()
        if word and token.end() == len(text) and len(word) < _MAX_WORD:
            self._unfinished = word
        elif mark or word:
            last_string = self._last_string
            self._last_string = ""
            if not (self._take_punctuation(mark) if mark else self._take_word(word)):
                self._recover(last_string, word or "")
                return token.end() - len(mark or word)
        return token.end()

    def _take_punctuation(self, mark: str) -> bool:
        """Consume a punctuation token. Returns False if it is not valid here."""
        top = self._open[-1]
        if len(self._open) == 1 and top.value == [] and mark != "{":
            return False  # brackets in prose
        if mark == '"' and (top.wants_value or top.key is None):
            self._string = []
        elif mark == ":" and top.key is not None and not top.colon:
            top.colon = True
        elif mark in "{[" and top.wants_value and len(self._open) < MAX_DEPTH:
            self._push(mark)
        elif mark == ("]" if isinstance(top.value, list) else "}") and top.key is None:
            self._pop()
        else:
            return False
        return True

    def _take_word(self, word: str) -> bool:
        """Consume a number or a constant. Returns False if it is not valid here."""
        top = self._open[-1]
        if not top.wants_value or (len(self._open) == 1 and top.value == []):
            return False
        if word in _CONSTANTS:
            self._add(_CONSTANTS[word])
        elif _NUMBER.fullmatch(word):
            self._add(int(word) if word.lstrip("-").isdigit() else float(word))
        else:
            return False
        return True

    def _push(self, mark: str) -> None:
        self._open.append(_OpenValue({} if mark == "{" else []))

    def _pop(self) -> None:
        value = self._open.pop().value
        if isinstance(value, dict):
            keys = tuple(outer.key for outer in self._open)
            self._events.append(
                ParsedObject(keys, value, bool(_MID_SENTENCE.search(self._prose_before)))
            )
        if self._open:
            self._add(value)
        else:
            self._prose_before = ""

    def _add(self, value: object) -> None:
        top = self._open[-1]
        if isinstance(top.value, list):
            top.value.append(value)
        else:
            top.value[top.key or ""] = value
            top.key = None
            top.colon = False

    def _recover(self, last_string: str, word: str) -> None:
        """Report the open values as broken, and go back to reading prose."""
        keys = self._open_keys()
        if word.startswith("'") and isinstance(self._open[-1].value, dict):
            keys |= {word.strip("'")}  # a Python dict
        self._events.append(BrokenJson(keys, cut_off=False))
        self._open.clear()
        self._prose_before = ""
        # A string that was never closed runs on to the first quote of the next line's object.
        before, brace, after = last_string.rpartition("{")
        if brace and not after.strip() and before.rstrip(" \t").endswith("\n"):
            self._push("{")
            self._string = []

    def _open_keys(self) -> frozenset[str]:
        keys = {outer.key for outer in self._open if outer.key}
        return frozenset(keys.union(*(o.value for o in self._open if isinstance(o.value, dict))))


def _unescape(body: str) -> str:
    """Decode the body of a JSON string. An invalid escape, as in a quoted regex, is kept."""
    if "\\" not in body:
        return body
    text: str = _DECODER.decode('"' + _ESCAPE.sub(lambda m: m[1] or "\\\\", body) + '"')
    return text.encode(errors="replace").decode()  # half a surrogate pair could not be stored
